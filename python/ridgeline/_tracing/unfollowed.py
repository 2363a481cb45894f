"""Guards for the methods that run as they are, with no stand-ins for their globals.

Those are the methods of enums and named tuples, and of objects that the function makes itself.
All that such a method could reach is found from the names in its code, and must be constant.
"""

import dataclasses
import enum
import functools
import types
from collections.abc import Collection, Hashable, Iterator
from typing import Any

from ridgeline import _C
from ridgeline._tracing import bytecode, kinds, settings
from ridgeline._tracing.guards import TRUSTED, Check, Guards, Load, Place
from ridgeline._tracing.kinds import Home
from ridgeline._tracing.symbols import leaves_of

# Code that uses one of these names can reach objects that it does not name.
REVEALING_NAMES = {
    *("globals", "eval", "exec", "open", "input", "id", "__import__"),
    "random",  # NumPy loads this module only when it is asked for.
}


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


def _functions_in(member: Any) -> list[types.FunctionType] | None:
    """None unless a class's member is a method or a property."""
    functions: list[Any]
    if isinstance(member, property | enum.property):
        functions = [it for it in (member.fget, member.fset) if it is not None]
    else:
        functions = [getattr(member, "__func__", member)]
    return functions if all(isinstance(it, types.FunctionType) for it in functions) else None


def _defaults_of(kind: type) -> list[Any]:
    """What a record's generated constructor can reach, besides the class's attributes."""
    fields = vars(kind).get("__dataclass_fields__", {}).values()
    factories = (it.default_factory for it in fields)
    defaults = getattr(getattr(vars(kind).get("__new__"), "__func__", None), "__defaults__", None)
    return [*(it for it in factories if it is not dataclasses.MISSING), *(defaults or ())]


def _items_of(value: Any) -> tuple[Any, ...] | None:
    """All that a list, a dict or a dataclass's instance holds. None for anything else."""
    if type(value) is list:
        return tuple(value)
    if dataclasses.is_dataclass(type(value)):
        value = getattr(value, "__dict__", None)
    return tuple(value.items()) if type(value) is dict else None


def _members_named(module: Any, names: Collection[str]) -> list[Any]:
    """Those of a module's functions, classes and submodules that code with these names can use."""
    members = vars(module) if isinstance(module, types.ModuleType) else {}
    named = (members.get(it) for it in names)
    return [it for it in named if callable(it) or isinstance(it, types.ModuleType)]


class Unfollowed:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self.variables: set[Hashable] = set()  # the paths of the globals and cells that they use
        self._values = Guards()  # a copy of the guards on values
        self._verdicts: dict[Any, bool] = {}

    def guard(self, definition: type | types.FunctionType) -> bool:
        """Guards all that a class or a function can reach. False if some of that could change."""
        if definition not in self._verdicts:
            self._verdicts[definition] = True  # assumed meanwhile, in case it refers to itself
            reached = (
                self._in_class(definition)
                if isinstance(definition, type)
                else self._in_function(definition)
            )
            # All of it is visited, even after a failure, so that `variables` is complete.
            verdicts = [self._guard_value(*it) for it in reached]
            self._verdicts[definition] = all(verdicts)
        return self._verdicts[definition]

    def has_changed_a_value(self) -> bool:
        """Whether a number, or another value that the methods can reach, is no longer as it was."""
        return _C.captured_now(self._values.entries, ()) is None

    def _check_value(self, place: Place, expected: Any) -> None:
        place.check(Check.EQUAL, expected)
        if place.guards is not None:
            self._values.add(place, Check.EQUAL, expected)

    def _guard_value(self, value: Any, place: Place) -> bool:
        if kinds.is_constant(value):
            self._check_value(place, value)
            return self.guard(type(value))
        place.check(Check.IDENTICAL, value)
        if isinstance(value, types.ModuleType):
            return kinds.home_of_module(value.__name__) in (Home.LIBRARY, Home.REPORTER)
        if isinstance(value, type | types.FunctionType) and kinds.home_of(value) is Home.USER:
            return self.guard(value)
        if (items := _items_of(value)) is not None and kinds.is_constant(items):
            self._check_value(self._guards.constant(value).reach(Load.APPLY, _items_of), items)
            return all(self.guard(type(it)) for it in (value, *leaves_of(items)))
        if not kinds.is_definition(value) or kinds.is_setting(value):
            return False
        if kinds.module_of(value).partition(".")[0] == "torch":
            settings.guard_torchs_defaults(self._guards)
        return kinds.home_of_call(value) in (Home.LIBRARY, Home.REPORTER)

    def _in_class(self, kind: type) -> Iterator[tuple[Any, Place]]:
        constant = self._guards.constant
        metaclass: type = type(kind)
        for base in (*kind.__mro__, *metaclass.__mro__):
            if kinds.home_of(base) is not Home.USER:
                continue
            yield from ((it, TRUSTED) for it in _defaults_of(base))
            for name, member in vars(base).items():
                place = constant(base).reach(Load.CLASS_ATTRIBUTE, name)
                if (functions := _functions_in(member)) is None:
                    if not (_is_bookkeeping(name, member) or type(member) is base):
                        yield member, place
                elif own := [it for it in functions if not _is_generated(it, base)]:
                    place.check(Check.IDENTICAL, member)
                    yield from ((it, TRUSTED) for it in own)
        if issubclass(kind, enum.Enum) and kinds.home_of(kind) is Home.USER:
            yield from self._in_members(kind)

    def _in_members(self, kind: type[enum.Enum]) -> Iterator[tuple[Any, Place]]:
        for member in kind.__members__.values():
            yield member.value, TRUSTED
            for name, value in vars(member).items():
                if not _is_bookkeeping(name, value):
                    yield value, self._guards.constant(member).reach(Load.ATTRIBUTE, name)

    def _in_function(self, function: types.FunctionType) -> Iterator[tuple[Any, Place]]:
        variables = function.__globals__
        names = dict.fromkeys(bytecode.names_in(function.__code__))
        place_of = functools.partial(self._guards.global_variable, variables)
        used = [(variables[it], place_of(it)) for it in names if it in variables]
        used += [(it.cell_contents, self._guards.cell(it)) for it in function.__closure__ or ()]
        self.variables |= {place.path for _, place in used}
        yield from used
        for value, _ in used:
            yield from ((it, TRUSTED) for it in _members_named(value, names))
        is_revealing = any(it in REVEALING_NAMES and it not in variables for it in names)
        if is_revealing or bytecode.has_instruction(function.__code__, "IMPORT_NAME"):
            yield variables, TRUSTED  # No guard covers a whole module's variables.
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            yield default, TRUSTED
