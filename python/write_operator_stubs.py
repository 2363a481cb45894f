"""Writes the stub of `ridgeline._ops` from the operator table: write_operator_stubs.py FILE."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ridgeline import _C

Row = dict[str, Any]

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


def holds_arrays(parameter: Row) -> bool:
    return "tensor" in parameter["accepts"] or "Tensor" in parameter["type"]


def annotation(parameter: Row, array: str | None) -> str:
    """With `array` for the arrays that it takes, if it is to take any."""
    items = array if holds_arrays(parameter) else TYPES["int"]
    types = {**TYPES, "tensor": array, "list": items and f"Sequence[{items}]"}
    return " | ".join(filter(None, (types[kind] for kind in parameter["accepts"])))


def annotations(row: Row) -> Iterator[tuple[list[str], str]]:
    """The parameters' types and the result's array type, for each place of the first array."""
    parameters = row["parameters"]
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


def result_type(name: str, row: Row, array: str) -> str:
    if row["result_names"]:
        return f"_{name}_result[{array}]"
    if row["gives_pair"]:
        return f"builtins.tuple[{array}, {array}]"
    return f"builtins.tuple[{array}, ...]" if row["gives_list"] else array


def declaration(row: Row, types: list[str]) -> list[str]:
    declared = [
        f"{parameter['name']}: {type_}"
        + (f" = {parameter['default']!r}" if "default" in parameter else "")
        for parameter, type_ in zip(row["parameters"], types, strict=True)
    ]
    keywords = declared[len(row["positional"]) :] + ["out: Array | None = None"] * row["takes_out"]
    return [declared[i] for i in row["positional"]] + ["*"] * bool(keywords) + keywords


def function_forms(name: str) -> Iterator[tuple[list[str], str, str]]:
    for row in _C.overloads(name, False):
        for types, array in annotations(row):
            yield declaration(row, types), result_type(name, row, array), row["summary"]


def method_forms(name: str) -> Iterator[tuple[list[str], str, str]]:
    for row in _C.overloads(name, True):
        types = [annotation(parameter, "Array") for parameter in row["parameters"]]
        _, *others = declaration(row, types)
        result = result_type(name, row, "Tensor")
        yield ["self", *others], result, row["summary"]
        if row["takes_loose_ints"]:
            ints = f"*{others[0].partition(':')[0]}: builtins.int"
            yield ["self", ints, *others[2:]], result, row["summary"]


def definitions(name: str, forms: list[tuple[list[str], str, str]]) -> Iterator[str]:
    for parameters, result, summary in forms:
        if len(forms) > 1:
            yield "@overload"
        yield f"def {name}({', '.join(parameters)}) -> {result}:"
        yield f"    {summary!r}"


def named_results(name: str) -> Iterator[str]:
    for fields in {tuple(row["result_names"]) for row in _C.overloads(name, False)} - {()}:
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
