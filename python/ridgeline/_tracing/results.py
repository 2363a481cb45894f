"""A function's result as a flat list of outputs, and back. Pickles hold the structure."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

# "output", None, or the container's type, a dict's keys, and its items' structures.
Structure: TypeAlias = "str | tuple[type, tuple[Any, ...], tuple[Structure, ...]] | None"
Rebuild: TypeAlias = Callable[[Any], Any]

OUTPUT = "output"


def flatten(result: Any, outputs: list[Any]) -> Structure:
    """Appends the result's leaves to `outputs`."""
    if result is None:
        return None
    if type(result) is dict:
        return dict, tuple(result), tuple(flatten(item, outputs) for item in result.values())
    if type(result) in (tuple, list) or (isinstance(result, tuple) and hasattr(result, "_make")):
        return type(result), (), tuple(flatten(item, outputs) for item in result)
    outputs.append(result)
    return OUTPUT


def _build(structure: Structure, outputs: Iterator[Any]) -> Any:
    if not isinstance(structure, tuple):
        return structure and next(outputs)
    container, keys, parts = structure
    items = [_build(part, outputs) for part in parts]
    if container is dict:
        return dict(zip(keys, items, strict=True))
    return getattr(container, "_make", container)(items)


def rebuilder(structure: Structure) -> Rebuild | None:
    """What turns a kernel's result into the function's, or None if they are the same."""
    if not isinstance(structure, tuple):
        return None
    container, _, parts = structure
    if container is tuple and len(parts) > 1 and all(part == OUTPUT for part in parts):
        return None
    return lambda result: _build(structure, iter(result if type(result) is tuple else (result,)))
