"""What a trace depends on, in a form that any release and any Python can read from a pickle."""

import enum
from collections.abc import Hashable
from typing import Any, TypeAlias

from ridgeline import _C

Signature: TypeAlias = tuple[Hashable, ...]


def is_variable(argument: object) -> bool:
    """Whether the kernel takes this argument. The others are built into it."""
    return _C.kind_names(argument) in (["tensor"], ["int"], ["float"])


def is_numpy_scalar(value: object) -> bool:
    return any(
        (base.__module__, base.__name__) == ("numpy", "generic") for base in type(value).__mro__
    )


def _cannot_change(argument: object) -> bool:
    if type(argument) is tuple:
        return all(item is None or type(item) in (int, str) for item in argument)
    return isinstance(argument, enum.Enum) or _C.kind_names(argument) not in ([], ["list"])


def _of_argument(name: str, argument: Any) -> Hashable:
    if family := _C.family_of(argument):
        device = str(getattr(argument, "device", "cpu"))
        return family, str(argument.dtype), argument.ndim, *([] if device == "cpu" else [device])
    if is_variable(argument):
        return "number", str(argument.dtype) if is_numpy_scalar(argument) else _kind(argument)
    if not _cannot_change(argument):
        raise TypeError(
            f"{name}: a fused function cannot take this {type(argument).__name__}; it takes arrays "
            "one by one, numbers, None, bools, strings, dtypes, enums and tuples of ints"
        )
    return "fixed", type(argument).__name__, argument


def _kind(argument: object) -> str:
    return _C.kind_names(argument)[0]


def of_call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Signature:
    return tuple(kwargs), *(_of_argument(name, it) for it in (*args, *kwargs.values()))
