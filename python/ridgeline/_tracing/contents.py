"""Captured arrays whose elements Python, or their library, has read or written while tracing."""

import functools
import math
import sys
from typing import Any

from ridgeline import _C
from ridgeline._tracing.guards import Check, Load, Place


def _of_ndarray(array: Any) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, array.tobytes()


def _of_ours(tensor: Any) -> tuple[Any, ...]:
    return tensor.dtype, tensor.device, tensor.shape, tensor.stride(), _C.write_elements(tensor)


def _of_torchs(tensor: Any) -> tuple[Any, ...]:
    torch = sys.modules["torch"]
    dense = tensor.detach().clone(memory_format=torch.contiguous_format)
    layout = tensor.dtype, tensor.device, tensor.shape, tensor.stride(), tensor.requires_grad
    return *layout, _C.write_elements(dense.view(-1).view(torch.uint8))


DESCRIBERS = {"numpy": _of_ndarray, "ridgeline": _of_ours, "torch": _of_torchs}


def can_guard(array: Any) -> bool:
    """Whether the array's bytes are all that it holds."""
    if _C.family_of(array) == "torch":
        is_dense = array.layout == sys.modules["torch"].strided
        return is_dense and not (array.is_meta or array.is_quantized or array.is_nested)
    return not getattr(array.dtype, "hasobject", False)


def bytes_of(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


def _extent(array: Any) -> tuple[int, int]:
    """The addresses of its first byte, and of the one after its last."""
    if _C.family_of(array) == "numpy":
        return sys.modules["numpy"].lib.array_utils.byte_bounds(array)  # type: ignore[no-any-return]
    start, item = array.data_ptr(), array.element_size()
    reaches = [(n - 1) * step * item for n, step in zip(array.shape, array.stride(), strict=True)]
    return start + sum(min(it, 0) for it in reaches), start + sum(
        max(it, 0) for it in reaches
    ) + item


def overlap(a: Any, b: Any) -> bool:
    (a_start, a_end), (b_start, b_end) = _extent(a), _extent(b)
    return 0 not in (*a.shape, *b.shape) and a_start < b_end and b_start < a_end


class Contents:
    """Guards the trace with all of an array's bytes, which each call then reads once more."""

    def __init__(self, array: Any, place: Place) -> None:
        self.array = array
        self._place = place
        self._family = _C.family_of(array) or ""
        self._describe = DESCRIBERS[self._family]
        self._description = self._describe(array)
        # A write to one of our tensors is an operator, which the tracer records or refuses.
        copy = {"numpy": "copy", "torch": "clone"}.get(self._family)
        self._before = copy and getattr(self._writable(), copy)()
        place.check(Check.TYPE, type(array))
        place.reach(Load.APPLY, self._describe).check(Check.EQUAL, self._description)

    def _writable(self) -> Any:
        return self.array.detach() if self._family == "torch" else self.array

    def has_changed(self) -> bool:
        return self._describe(self.array) != self._description

    def restore(self) -> None:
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
