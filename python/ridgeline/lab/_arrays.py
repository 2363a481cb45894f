"""Finding arrays in Python values, and passing them between libraries."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from ridgeline import Tensor, _lab
from ridgeline._lab import Family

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


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with each of `arrays_in(value)` replaced, in that order."""
    if is_array(value):
        return function(value)
    if type(value) is dict:
        return {key: map_arrays(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_arrays(function, item) for item in value)
    if any(True for _ in arrays_in(value)):
        raise TypeError(f"cannot copy the arrays in a {type(value).__name__}")
    return value


def memory_of(array: Any) -> Tensor:
    """A tensor that shares the array's memory, whether or not it requires grad."""
    return _lab.share(array.detach() if getattr(array, "requires_grad", False) else array)
