"""Guards for the methods that run as they are, with no stand-ins for their globals.

Those are the methods of enums and named tuples, and of objects that the function makes itself.
All that such a method could reach is found from the names in its code, and must be constant.
"""

import dataclasses
import enum
import types
from collections.abc import Iterator
from typing import Any

from ridgeline._tracing import bytecode, kinds
from ridgeline._tracing.guards import Check, Guards, Load, Place
from ridgeline._tracing.kinds import Home

# Through one of these names, code can reach more than its other names tell.
REVEALING_NAMES = {
    *("globals", "eval", "exec", "open", "input", "id", "__import__"),
    *("random", "load", "loadtxt", "fromfile", "genfromtxt"),
}


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from bytecode.names_in(code)
    if bytecode.has_instruction(code, "IMPORT_NAME"):
        yield "__import__"


def _is_generated(function: types.FunctionType, kind: type) -> bool:
    """The methods that Python, dataclasses and named tuples write use only the instance."""
    is_record = dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    is_special = function.__name__.startswith("__") or function.__name__ == "<lambda>"
    module = function.__globals__.get("__name__", "")
    if function.__name__ == "__annotate__":
        return True
    return kinds.home_of_module(module) is not Home.USER or (
        is_record and is_special and function.__code__.co_filename == "<string>"
    )


def _is_bookkeeping(name: str, member: Any) -> bool:
    """Whether Python or its library put this in the class: a field, or a table of its own."""
    is_field = type(member).__name__ in ("member_descriptor", "_tuplegetter")
    is_reserved = name.startswith("_") and name.endswith("_")
    return is_field or is_reserved or name in ("_abc_impl", "_field_defaults")


class Unfollowed:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._verdicts: dict[Any, bool] = {}

    def guard(self, definition: type | types.FunctionType) -> bool:
        """Guards all that a class or a function can reach. False if some of that could change."""
        if definition not in self._verdicts:
            self._verdicts[definition] = True  # It may lead back to itself.
            reached = (
                self._in_class(definition)
                if isinstance(definition, type)
                else self._in_function(definition)
            )
            self._verdicts[definition] = all(self._guard_value(*it) for it in reached)
        return self._verdicts[definition]

    def _guard_value(self, value: Any, place: Place) -> bool:
        if kinds.is_constant(value):
            place.check(Check.EQUAL, value)
            return self.guard(type(value))
        place.check(Check.IDENTICAL, value)
        if isinstance(value, types.ModuleType):
            return kinds.home_of_module(value.__name__) in (Home.LIBRARY, Home.REPORTER)
        if isinstance(value, type | types.FunctionType) and kinds.home_of(value) is Home.USER:
            return self.guard(value)
        is_definition = isinstance(value, type) or kinds.is_compiled_function(value)
        is_definition |= isinstance(value, types.FunctionType)
        return is_definition and kinds.home_of_call(value) in (Home.LIBRARY, Home.REPORTER)

    def _in_class(self, kind: type) -> Iterator[tuple[Any, Place]]:
        constant = self._guards.constant
        for base in kind.__mro__:
            for name, member in vars(base).items() if kinds.home_of(base) is Home.USER else ():
                functions: list[Any]
                if isinstance(member, property | enum.property):
                    functions = [it for it in (member.fget, member.fset) if it is not None]
                else:
                    functions = [getattr(member, "__func__", member)]
                if all(isinstance(it, types.FunctionType) for it in functions):
                    yield from (
                        (it, constant(it)) for it in functions if not _is_generated(it, base)
                    )
                elif not (_is_bookkeeping(name, member) or type(member) is base):
                    yield member, constant(base).reach(Load.CLASS_ATTRIBUTE, name)

    def _in_function(self, function: types.FunctionType) -> Iterator[tuple[Any, Place]]:
        constant, variables = self._guards.constant, function.__globals__
        for name in dict.fromkeys(_names_in(function.__code__)):
            if name in variables:
                yield variables[name], self._guards.global_variable(variables, name)
            elif name in REVEALING_NAMES:
                yield variables, constant(variables)
        for cell in function.__closure__ or ():
            yield cell.cell_contents, self._guards.cell(cell)
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            yield default, constant(default)
