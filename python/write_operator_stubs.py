"""Writes the stub of `ridgeline._ops` from the operator table: write_operator_stubs.py FILE."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ridgeline import _C

Description = dict[str, Any]

HEADER = """\
# Written by the build, from the operator table.
# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc"

import builtins
from collections.abc import Sequence
from typing import NamedTuple, Generic, TypeVar, overload

from ridgeline._C import Tensor
from ridgeline._typing import Array, DeviceLike, DTypeLike, MemoryFormatLike

_A = TypeVar("_A", bound=Array)
"""

# Operators such as `slice` and `max` hide the built-ins of their names.
TYPES = {
    "bool": "builtins.bool",
    "int": "builtins.int",
    "float": "builtins.float",
    "str": "builtins.str",
    "dtype": "DTypeLike",
    "device": "DeviceLike",
    "memory_format": "MemoryFormatLike",
    "none": "None",
}
OTHER_ITEMS = {"Indices": "Array | None", "Numbers": TYPES["float"]}


def holds_arrays(parameter: Description) -> bool:
    return "tensor" in parameter["accepts"] or "Tensor" in parameter["type"]


def annotation(parameter: Description, array: str | None) -> str:
    """With `array` for the arrays that it takes, if it is to take any."""
    items = array if holds_arrays(parameter) else TYPES["int"]
    if parameter["type"] in OTHER_ITEMS:
        items = OTHER_ITEMS[parameter["type"]]
    types = {**TYPES, "tensor": array, "list": items and f"Sequence[{items}]"}
    return " | ".join(filter(None, (types[kind] for kind in parameter["accepts"])))


def annotations(overload: Description) -> Iterator[tuple[list[str], str]]:
    """The parameters' types and the result's array type, for each place of the first array."""
    parameters = overload["parameters"]
    types = [annotation(parameter, "Array") for parameter in parameters]
    for i, parameter in enumerate(parameters):
        if not holds_arrays(parameter):
            continue
        types[i] = "_A" if "tensor" in parameter["accepts"] else "Sequence[_A]"
        yield list(types), "_A"
        types[i] = annotation(parameter, None)
        if not types[i]:
            return
    yield types, "Tensor"


def result_type(name: str, overload: Description, array: str) -> str:
    if overload["result_names"]:
        return f"_{name}_result[{array}]"
    if overload["gives_pair"]:
        return f"builtins.tuple[{array}, {array}]"
    return f"builtins.tuple[{array}, ...]" if overload["gives_list"] else array


def declaration(overload: Description, types: list[str]) -> list[str]:
    declared = [
        f"{parameter['name']}: {type_}"
        + (f" = {parameter['default']!r}" if "default" in parameter else "")
        for parameter, type_ in zip(overload["parameters"], types, strict=True)
    ]
    keywords = (
        declared[len(overload["positional"]) :]
        + ["out: Array | None = None"] * overload["takes_out"]
    )
    return [declared[i] for i in overload["positional"]] + ["*"] * bool(keywords) + keywords


def function_forms(name: str) -> Iterator[tuple[list[str], str, str]]:
    for overload in _C.overloads(name, False):
        for types, array in annotations(overload):
            yield (
                declaration(overload, types),
                result_type(name, overload, array),
                overload["summary"],
            )


def method_forms(name: str) -> Iterator[tuple[list[str], str, str]]:
    for overload in _C.overloads(name, True):
        types = [annotation(parameter, "Array") for parameter in overload["parameters"]]
        _, *others = declaration(overload, types)
        result = result_type(name, overload, "Tensor")
        yield ["self", *others], result, overload["summary"]
        if overload["takes_loose_ints"]:
            ints = f"*{others[0].partition(':')[0]}: builtins.int"
            yield ["self", ints, *others[2:]], result, overload["summary"]


def definitions(name: str, forms: list[tuple[list[str], str, str]]) -> Iterator[str]:
    for parameters, result, summary in forms:
        if len(forms) > 1:
            yield "@overload"
        yield f"def {name}({', '.join(parameters)}) -> {result}:"
        yield f"    {summary!r}"


def named_results(name: str) -> Iterator[str]:
    for fields in {tuple(overload["result_names"]) for overload in _C.overloads(name, False)} - {
        ()
    }:
        yield f"class _{name}_result(NamedTuple, Generic[_A]):"
        yield from (f"    {field}: _A" for field in fields)


def syntax() -> Iterator[str]:
    stems = [prefix + stem for stem, _ in _C.binary_syntax for prefix in ("", "r", "i")]
    for stem in stems + [stem for stem, _ in _C.comparison_syntax]:
        yield f"def __{stem}__(self, other: Array | builtins.float, /) -> Tensor: ..."
    for stem, _ in _C.unary_syntax:
        yield f"def __{stem}__(self) -> Tensor: ..."


def lines() -> Iterator[str]:
    yield HEADER
    yield f"__all__ = {list(_C.functions)}"
    methods = list(syntax())
    for name in _C.functions:
        yield from named_results(name)
        yield from definitions(name, list(function_forms(name)))
        methods += definitions(name, list(method_forms(name)))
    yield "class TensorOperators:"
    yield from (f"    {line}" for line in methods)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(lines()) + "\n")
