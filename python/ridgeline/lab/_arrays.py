"""Finding arrays in Python values, and passing them between libraries."""

import copy
import gc
import sys
import types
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


def reachable_arrays(root: object) -> Iterator[Any]:
    """The arrays in containers, attributes, closures and the globals that a function names.

    It does not look inside modules and classes, through which everything can be reached.
    """
    seen: set[int] = set()
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, type | types.ModuleType):
            continue
        seen.add(id(value))
        if is_array(value):
            yield value
        elif isinstance(value, types.FunctionType):
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
            waiting += map(value.__globals__.get, value.__code__.co_names)
        else:
            waiting += gc.get_referents(value)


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
    """Whether anything but this list leads to the array at `position`, or to its memory."""
    # Each count includes the reference that is passed to the function which counts.
    if sys.getrefcount(arrays[position]) > 2:
        return True
    array = arrays[position]
    if (torch := _host.loaded_torch()) and isinstance(array, torch.Tensor):
        storage = array.untyped_storage()  # A view's base is one more user, so it counts as held.
        return bool(torch._C._storage_Use_Count(storage._cdata) > 2)
    while getattr(array, "base", None) is not None:
        if sys.getrefcount(array.base) > 2:
            return True
        array = array.base
    return False
