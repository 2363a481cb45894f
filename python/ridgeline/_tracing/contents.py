"""Captured arrays whose elements Python, or their library, has read or written while tracing."""

import functools
import math
import sys
from typing import Any

from ridgeline import _C
from ridgeline._tracing import kinds
from ridgeline._tracing.guards import Check, Load, Place

# Code with one of these names can ask an array where its memory is, or what has happened to it.
NAMES_OF_STORAGE = {
    *("shares_memory", "may_share_memory", "byte_bounds", "ctypes", "__array_interface__"),
    *("data_ptr", "storage", "untyped_storage", "storage_offset", "is_set_to", "is_shared"),
    "_version",
}
# With these it can reach the elements around a view.
NAMES_OF_BASES = {"base", "_base", "as_strided"}


def is_part(array: Any) -> bool:
    """Whether it is a view of something that has other elements too."""
    base = getattr(array, "_base" if _C.family_of(array) == "torch" else "base", None)
    return base is not None and getattr(base, "nbytes", None) != array.nbytes


def is_swapped(array: Any) -> bool:
    return _C.family_of(array) == "numpy" and not array.dtype.isnative


def needs_copy(array: Any) -> bool:
    """Whether kernels read a copy of this input, since no tensor can share its memory."""
    try:
        if _C.family_of(array) == "numpy":
            _C.from_dlpack(array)
    except ValueError:
        return True
    return False


def describe(array: Any) -> tuple[Any, ...]:
    """Equal for two arrays that Python could not tell apart by reading them."""
    return DESCRIBERS[_C.family_of(array) or ""](array)


def gradient_of(array: Any) -> Any:
    return array.grad if _C.family_of(array) == "torch" and array.is_leaf else None


def leads_elsewhere(array: Any) -> bool:
    """Whether a tensor has autograd's graph, or other objects, hung on it."""
    if _C.family_of(array) != "torch":
        return False
    return not array.is_leaf or not all(map(kinds.is_constant, vars(array).values()))


def _of_ndarray(array: Any) -> tuple[Any, ...]:
    layout = array.dtype, array.shape, array.strides, array.flags.writeable
    return *layout, is_part(array), array.tobytes()


def _of_ours(tensor: Any) -> tuple[Any, ...]:
    return tensor.dtype, tensor.device, tensor.shape, tensor.stride(), _C.write_elements(tensor)


def _of_torchs(tensor: Any) -> tuple[Any, ...]:
    torch = sys.modules["torch"]
    dense = tensor.detach().clone(memory_format=torch.contiguous_format)
    layout = tensor.dtype, tensor.device, tensor.shape, tensor.stride(), is_part(tensor)
    autograd = tensor.requires_grad, tensor.is_leaf, gradient_of(tensor) is None
    own = tuple(it if kinds.is_constant(it) else it[0] for it in vars(tensor).items())
    return *layout, *autograd, own, _C.write_elements(dense.view(-1).view(torch.uint8))


DESCRIBERS = {"numpy": _of_ndarray, "ridgeline": _of_ours, "torch": _of_torchs}


def can_guard(array: Any) -> bool:
    """Whether the array's bytes are all that it holds."""
    if _C.family_of(array) == "torch":
        is_dense = array.layout == sys.modules["torch"].strided
        return is_dense and not (array.is_meta or array.is_quantized or array.is_nested)
    return not getattr(array.dtype, "hasobject", False)


def bytes_of(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


def extent(array: Any) -> tuple[int, int]:
    """The addresses of its first byte, and of the one after its last."""
    if _C.family_of(array) == "numpy":
        return sys.modules["numpy"].lib.array_utils.byte_bounds(array)  # type: ignore[no-any-return]
    start, item = array.data_ptr(), array.element_size()
    reaches = [(n - 1) * it * item for n, it in zip(array.shape, array.stride(), strict=True)]
    before, after = sum(min(it, 0) for it in reaches), sum(max(it, 0) for it in reaches)
    return start + before, start + after + item


def overlap(a: Any, b: Any) -> bool:
    (a_start, a_end), (b_start, b_end) = extent(a), extent(b)
    return 0 not in (*a.shape, *b.shape) and a_start < b_end and b_start < a_end


class Contents:
    """Guards the trace with all of an array's bytes, which each call then reads once more."""

    def __init__(self, array: Any, place: Place) -> None:
        self.array = array
        self._place = place
        self._family = _C.family_of(array) or ""
        self._description = describe(array)
        self._gradient = gradient_of(array)
        # A write to one of our tensors is an operator, which the tracer records or refuses.
        copy = {"numpy": "copy", "torch": "clone"}.get(self._family)
        self._before = copy and getattr(self._writable(), copy)()
        place.check(Check.TYPE, type(array))
        place.reach(Load.APPLY, describe).check(Check.EQUAL, self._description)

    def _writable(self) -> Any:
        return self.array.detach() if self._family == "torch" else self.array

    def has_changed(self) -> bool:
        has_new_gradient = gradient_of(self.array) is not self._gradient
        return has_new_gradient or describe(self.array) != self._description

    def is_enough_for(self, names: set[str]) -> bool:
        """Whether the guard covers all that code with these names could ask of the array."""
        return not (names & NAMES_OF_STORAGE or (names & NAMES_OF_BASES and is_part(self.array)))

    def restore(self) -> None:
        if gradient_of(self.array) is not self._gradient:
            self.array.grad = self._gradient
        if self.has_changed():
            self._writable()[...] = self._before

    def keep_apart_from(self, other: Any, place: Place) -> None:
        """Python uses this array before the kernel runs, so a write to either one would be seen
        out of order if they shared memory."""
        if overlap(self.array, other):
            raise RuntimeError(
                "a fused function cannot write to an array that shares memory with a captured one "
                "whose elements Python reads"
            )
        self._place.check(Check.IDENTICAL, self.array)
        place.reach(Load.APPLY, functools.partial(overlap, self.array)).check(Check.EQUAL, False)
