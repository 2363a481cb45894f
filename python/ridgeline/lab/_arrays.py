"""Finding arrays in Python values, and passing them between libraries."""

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any, Literal

from ridgeline import Tensor, _lab
from ridgeline._lab import Family
from ridgeline.lab import _host

ArrayName = Literal["ridgeline", "torch", "numpy"]


def family_named(name: str) -> Family:
    if name not in Family.__members__:
        raise ValueError(f'array must be "ridgeline", "torch" or "numpy", not {name!r}')
    return Family[name]


def is_array(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def arrays_in(value: object) -> Iterator[Any]:
    """`value` itself, or the arrays in its lists, tuples and dicts."""
    if is_array(value):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)


def copied(value: Any) -> Any:
    """`value` with a copy in place of each array of Ridgeline, PyTorch or NumPy.

    The copies have the arrays' strides, alignment and overlaps.
    """
    ours = {
        id(it): (it, family)
        for it in arrays_in(value)
        if (family := _lab.family_of(it)) is not None
    }
    memories = _lab.copies([memory_of(array) for array, _ in ours.values()])
    copies = {
        key: _dressed_as(array, _lab.to_family(memory, family))
        for (key, (array, family)), memory in zip(ours.items(), memories, strict=True)
    }
    return _map_arrays(lambda array: copies.get(id(array), array), value)


def _dressed_as(original: Any, array: Any) -> Any:
    """Gives the copy of a PyTorch tensor what else a call may depend on."""
    torch = _host.loaded_torch()
    if not torch or not isinstance(original, torch.Tensor):
        return array
    if array.numel() == 0:
        array = torch.empty_like(array)  # As an `out`, it must be able to grow.
    if isinstance(original, torch.nn.Parameter):
        array = torch.nn.Parameter(array, requires_grad=False)
    array.requires_grad_(original.requires_grad)
    if original.is_leaf and original.grad is not None:
        array.grad = original.grad.clone()
    return array


def _map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with each of `arrays_in(value)` replaced. Containers keep their types."""
    if is_array(value):
        return function(value)
    if not any(True for _ in arrays_in(value)):
        return value
    if isinstance(value, tuple):
        items = [_map_arrays(function, item) for item in value]
        return getattr(value, "_make", type(value))(items)
    mapped = copy.copy(value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        mapped[key] = _map_arrays(function, item)
    return mapped


def memory_of(array: Any) -> Tensor:
    """A tensor that shares the array's memory, whether or not it requires grad."""
    return _lab.share(array.detach() if getattr(array, "requires_grad", False) else array)


def is_held_elsewhere(arrays: list[Any], position: int) -> bool:
    """False only if this list provably has the one way to the memory of the array at `position`."""
    # Each count includes the reference that is passed to the function which counts.
    return sys.getrefcount(arrays[position]) > 2 or not _owns_memory_alone(arrays[position])


def _owns_memory_alone(array: Any) -> bool:
    """Memory that another library has lent may have any number of other users."""
    try:
        family = _lab.family_of(array)
    except TypeError:  # A subclass, as the base of a plain array
        return False
    if family is Family.ridgeline:
        return _lab.owns_memory_alone(array)
    if family is Family.numpy:
        if array.base is None:
            return bool(array.flags.owndata)
        return sys.getrefcount(array.base) <= 2 and _owns_memory_alone(array.base)
    if family is Family.torch:
        storage = array.untyped_storage()
        return bool(
            storage.resizable()  # PyTorch can resize only what its own allocator gave.
            and array._use_count() == 1
            and sys.getrefcount(storage) <= _references_to_a_new_storage()
            # The users are the tensor and `storage`. A view's base is one more.
            and _host.loaded_torch()._C._storage_Use_Count(storage._cdata) <= 2
        )
    return False


def _references_to_a_new_storage() -> int:
    """Whether a storage refers to its own Python object depends on PyTorch's version."""
    tensor = _host.loaded_torch().empty(0, device="cpu")
    storage = tensor.untyped_storage()
    return sys.getrefcount(storage)
