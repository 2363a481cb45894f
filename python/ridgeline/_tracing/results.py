"""A function's result as a flat list of outputs, and back. Pickles hold the structure."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

# None, a kind of leaf, or the container's type, a dict's keys, and its items' structures. A
# constant has None for the type, and itself for the only key.
Structure: TypeAlias = "str | tuple[type | None, tuple[Any, ...], tuple[Structure, ...]] | None"
Rebuild: TypeAlias = Callable[[Any], Any]

ARRAY, SCALAR, NUMBER = "output", "scalar", "number"
# A kernel gives NumPy's scalars and Python's numbers as arrays with no dimensions.
CONVERSIONS: dict[str, Rebuild] = {
    ARRAY: lambda output: output,
    SCALAR: operator.itemgetter(()),
    NUMBER: operator.methodcaller("item"),
}


def constant(value: Any) -> Structure:
    return None if value is None else (None, (value,), ())


def flatten(result: Any, leaf: Callable[[Any], Structure]) -> Structure:
    """Calls `leaf` for each item that is no tuple, list or dict, in order."""
    if type(result) is dict:
        return dict, tuple(result), tuple(flatten(item, leaf) for item in result.values())
    if type(result) is list or issubclass(type(result), tuple):
        return result.__class__, (), tuple(flatten(item, leaf) for item in result)
    return leaf(result)


def _build(structure: Structure, outputs: Iterator[Any]) -> Any:
    if not isinstance(structure, tuple):
        return structure and CONVERSIONS[structure](next(outputs))
    container, keys, parts = structure
    if container is None:
        return keys[0]
    items = [_build(part, outputs) for part in parts]
    if container is dict:
        return dict(zip(keys, items, strict=True))
    return getattr(container, "_make", container)(items)


def rebuilder(structure: Structure) -> Rebuild | None:
    """What turns a kernel's result into the function's, or None if they are the same."""
    if not isinstance(structure, tuple):
        return None if structure in (None, ARRAY) else CONVERSIONS[structure]  # type: ignore[index]
    container, _, parts = structure
    if container is tuple and len(parts) > 1 and all(part == ARRAY for part in parts):
        return None
    return lambda result: _build(structure, iter(result if type(result) is tuple else (result,)))
