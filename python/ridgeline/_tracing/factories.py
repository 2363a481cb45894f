"""Arrays that the graph makes, so that their sizes can be Numbers and each call has its own.

Each function in `BY_NAME` takes a family and its default dtype, and then PyTorch's arguments.
"""

from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing.symbols import as_number, map_leaves, symbols_in
from ridgeline._tracing.tracer import record


def loose(items: tuple[Any, ...]) -> Any:
    """Sizes or axes, given either one by one or as one sequence."""
    return items[0] if len(items) == 1 and isinstance(items[0], tuple | list | None) else items


def full(family: str, size: Any, value: Any, dtype: Any, device: Any) -> Any:
    size, value = map_leaves(as_number, (size, value))
    return record(
        "full", size, value, dtype, None, device, None, style=Style.internal, family=family
    )


def arange(family: str, bounds: tuple[Any, ...], dtype: Any, device: Any) -> Any:
    """Raises unless the bounds are ints that may change. The libraries round floats differently,
    and a range that is constant is better made once, by the library itself."""
    bounds = map_leaves(as_number, bounds)
    if not symbols_in(bounds) or not all(isinstance(it, int) for it in bounds):
        raise TypeError("inside fuse, arange takes only ints")
    counts = record(
        "arange", *bounds, None, None, device, None, style=Style.internal, family=family
    )
    return counts if dtype is None else record("to", counts, dtype)


def _filled_with(value: int) -> Callable[..., Any]:
    return lambda family, default, *size, dtype=None, device=None: full(
        family, loose(size), value, dtype or default, device
    )


def _full(
    family: str, default: Any, size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None
) -> Any:
    is_float = isinstance(as_number(fill_value), float) or _C.kind_names(fill_value) == ["float"]
    return full(family, size, fill_value, dtype or (default if is_float else None), device)


BY_NAME: dict[str, Callable[..., Any]] = {
    "zeros": _filled_with(0),
    "empty": _filled_with(0),
    "ones": _filled_with(1),
    "full": _full,
    "arange": lambda family, default, *bounds, dtype=None, device=None: arange(
        family, bounds, dtype, device
    ),
}
