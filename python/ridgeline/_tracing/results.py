"""A function's result as a flat list of outputs, and back. Pickles hold the structure."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ridgeline._tracing import kinds
from ridgeline._tracing.symbols import read

# The form of a result: None, a kind of leaf, the position of a repeated output, or a Container.
Structure: TypeAlias = "str | int | Container | None"
# The type, a dict's keys, and the items' structures. A constant has None for the type, and itself
# for the only key.
Container: TypeAlias = tuple[type | None, tuple[Any, ...], tuple[Structure, ...]]
Rebuild: TypeAlias = Callable[..., Any]

# The kinds of leaf. A new array's is the name of its library, and a returned input's is INPUT.
FAMILIES = ("ridgeline", "numpy", "torch")
INPUT, SCALAR, NUMBER = "output", "scalar", "number"
SWAPPED = "swapped"  # a new NumPy array in the other byte order
ARRAYS = (INPUT, *FAMILIES)
OBJECT = "object"  # one that existed before the call, which is no output of the kernel
# A kernel gives NumPy's scalars and Python's numbers as arrays with no dimensions.
CONVERSIONS: dict[str, Rebuild] = {
    **dict.fromkeys(ARRAYS, lambda output: output),
    SWAPPED: lambda output: output.astype(output.dtype.newbyteorder()),
    SCALAR: operator.itemgetter(()),
    NUMBER: operator.methodcaller("item"),
}


def constant(value: Any) -> Structure:
    return None if value is None else (None, (value,), ())


def flatten(result: Any, leaf: Callable[[Any], Structure]) -> Structure:
    """Calls `leaf` for each item that is no tuple, list or dict, in order."""
    if type(result) is dict:
        keys = read(tuple(result))
        if not kinds.is_constant(keys):
            raise TypeError("a fused function cannot return a dict whose keys are objects")
        return dict, keys, tuple(flatten(item, leaf) for item in result.values())
    if type(result) is list or issubclass(type(result), tuple):
        return result.__class__, (), tuple(flatten(item, leaf) for item in result)
    return leaf(result)


def families(structure: Structure) -> list[str | None]:
    """For each output, the library of the new array that the kernel must give, if it matters."""
    if isinstance(structure, tuple):
        return [family for part in structure[2] for family in families(part)]
    if structure in (SCALAR, SWAPPED):
        return ["numpy"]
    if structure in (INPUT, NUMBER):
        return [None]
    return [str(structure)] if structure in FAMILIES else []


def _build(
    structure: Structure, outputs: tuple[Any, ...], objects: Iterator[Any], done: list[Any]
) -> Any:
    """`done` has the outputs that have been converted so far."""
    if structure is None:
        return None
    if structure == OBJECT:
        return next(objects)
    if isinstance(structure, int):
        return done[structure]
    if isinstance(structure, str):
        done.append(CONVERSIONS[structure](outputs[len(done)]))
        return done[-1]
    container, keys, parts = structure
    if container is None:
        return keys[0]
    items = [_build(part, outputs, objects, done) for part in parts]
    if container is dict:
        return dict(zip(keys, items, strict=True))
    return getattr(container, "_make", container)(items)


def rebuilder(structure: Structure) -> Rebuild | None:
    """What turns a kernel's result, and any objects, into the function's result. None if the two
    results are the same."""
    if structure in (None, *ARRAYS):
        return None
    if structure in (SCALAR, NUMBER):
        return CONVERSIONS[str(structure)]
    if isinstance(structure, tuple):
        container, _, parts = structure
        if container is tuple and len(parts) > 1 and all(part in ARRAYS for part in parts):
            return None
    return lambda result, *objects: _build(
        structure, result if type(result) is tuple else (result,), iter(objects), []
    )
