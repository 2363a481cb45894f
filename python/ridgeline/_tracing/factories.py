"""Arrays that the graph makes, so that their sizes can be Numbers and each call has its own.

Each function in `BY_NAME` takes a family and its default dtype, and then PyTorch's arguments.
"""

import math
from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing.symbols import as_number, map_leaves, symbols_in
from ridgeline._tracing.tracer import current, record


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


def draw_for_torch(name: str, count: Any, dtype: Any, draw: Callable[..., Any]) -> Any:
    """`count` values that follow PyTorch's generator, from `draw(name, dtype=, seed=, offset=)`.

    Our `randn` calls the C library for each element, to keep its seeded bits. These values have
    none to keep, so they are Box and Muller's transform in our vector functions.
    """
    if not name.startswith("randn") or "float" not in str(dtype) or current().has_generator:
        return draw(name, dtype=dtype, **current().torch_stream(count))
    wide = _C.float64 if str(dtype).endswith("float64") else _C.float32
    uniform = name.replace("randn", "rand")
    first, second = (draw_for_torch(uniform, count, wide, draw) for _ in range(2))
    return ((-2 * (1 - first).log()).sqrt() * (2 * math.pi * second).cos()).to(dtype)


def _draw(name: str, family: str, bounds: Any, size: Any, dtype: Any, device: Any) -> Any:
    bounds, size = map_leaves(as_number, (bounds, tuple(size)))

    def draw(name: str, **options: Any) -> Any:
        options["device"] = device
        return record(name, *bounds, size, **options, style=Style.internal, family=family)

    if family == "torch":
        return draw_for_torch(name, math.prod(size), dtype, draw)
    return draw(name, dtype=dtype)


def _real_values(name: str) -> Callable[..., Any]:
    return lambda family, default, *size, dtype=None, device=None: _draw(
        name, family, (), loose(size), dtype or default, device
    )


def _randint(
    family: str, default: Any, *bounds: Any, size: Any = None, dtype: Any = None, device: Any = None
) -> Any:
    bounds, size = (bounds[:-1], bounds[-1]) if size is None else (bounds, size)
    return _draw("randint", family, bounds, size, dtype, device)


BY_NAME: dict[str, Callable[..., Any]] = {
    "zeros": _filled_with(0),
    "empty": _filled_with(0),
    "ones": _filled_with(1),
    "full": _full,
    "rand": _real_values("rand"),
    "randn": _real_values("randn"),
    "randint": _randint,
    "arange": lambda family, default, *bounds, dtype=None, device=None: arange(
        family, bounds, dtype, device
    ),
}
