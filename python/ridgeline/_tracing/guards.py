"""Where a trace found each of Python's objects, and what it assumed about them.

The result is a list of guards, which `python/src/tracing/guards.cpp` runs on each call.
"""

import enum
import functools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple


class Load(enum.IntEnum):
    CONSTANT = 0  # the key itself
    ARGUMENT = 1  # the call's argument at position `key`
    AGAIN = 2  # the source, for a second check
    ITEM = 3  # source[key], of a dict
    ELEMENT = 4  # source[key], of a list or a tuple
    ATTRIBUTE = 5  # getattr(source, key)
    CLASS_ATTRIBUTE = 6  # what the class `source` or its bases hold under `key`, unbound
    CALL = 7  # key()
    APPLY = 8  # key(source)
    GLOBAL = 9  # key[0][key[1]], of a dict
    CELL = 10  # what the cell `key` holds


class Check(enum.IntEnum):
    NOTHING = 0
    MISSING = 1  # the load finds nothing
    PRESENT = 2
    IDENTICAL = 3
    EQUAL = 4  # and of the same type
    TYPE = 5
    INSTANCE = 6  # of this very class, and none of its instances that earlier guards checked
    LENGTH = 7
    SAME_AS_GUARD = 8  # the very object that an earlier guard loaded
    INPUT = 9  # of this type, dtype and rank; the kernel takes it as its next argument


class Guard(NamedTuple):
    """Loads an object and checks it. The C++ reads the fields by position."""

    load: Load
    source: int  # the index of the earlier guard whose object the load starts from
    key: Any
    check: Check
    expected: Any


def path_of(guards: Sequence[Guard], index: int) -> str:
    """How a guard reaches its object, in Python's syntax where that has one."""
    load, source, key, _, _ = guards[index]
    if load in (Load.ITEM, Load.ELEMENT):
        return f"{path_of(guards, source)}[{key!r}]"
    if load in (Load.ATTRIBUTE, Load.CLASS_ATTRIBUTE):
        return f"{path_of(guards, source)}.{key}"
    if load in (Load.AGAIN, Load.APPLY):
        return path_of(guards, source)
    named = {Load.ARGUMENT: "argument {}", Load.GLOBAL: "{[1]}", Load.CELL: "a closure's variable"}
    if load in named:
        return named[load].format(key)
    return getattr(key, "__name__", f"<{type(key).__name__}>")


class Place(NamedTuple):
    """A way to reach an object. It adds no guard until it is checked."""

    guards: "Guards | None"  # None for a place that is trusted not to change
    parent: "Place | None"
    load: Load
    key: Any
    path: Hashable  # names the same place in any trace of the function
    is_argument: bool = False  # or an item of a tuple, list or dict that is one

    def reach(self, load: Load, key: Any) -> "Place":
        is_argument = self.is_argument and load in (Load.ITEM, Load.ELEMENT)
        return Place(self.guards, self, load, key, (self.path, load, key), is_argument)

    def check(self, check: Check, expected: Any = None) -> None:
        if self.guards is not None:
            self.guards.add(self, check, expected)


TRUSTED = Place(None, None, Load.CONSTANT, None, None)


class Guards:
    def __init__(self) -> None:
        self.entries: list[Guard] = []
        self._loaded: dict[Hashable, int] = {}
        self._checked: set[tuple[Hashable, Check]] = set()
        self._settings: dict[Hashable, Callable[[], Any]] = {}

    def constant(self, value: Any) -> Place:
        return Place(self, None, Load.CONSTANT, value, (Load.CONSTANT, id(value)))

    def global_variable(self, variables: dict[str, Any], name: str) -> Place:
        return Place(self, None, Load.GLOBAL, (variables, name), (id(variables), name))

    def cell(self, cell: types.CellType) -> Place:
        return Place(self, None, Load.CELL, cell, (Load.CELL, id(cell)))

    def argument(self, position: int) -> Place:
        return Place(self, None, Load.ARGUMENT, position, (Load.ARGUMENT, position), True)

    def result_of(self, function: Callable[..., Any], *args: Hashable) -> Place:
        call = functools.partial(function, *args) if args else function
        return Place(self, None, Load.CALL, call, (Load.CALL, id(function), args))

    def setting(self, getter: Callable[..., Any], *args: Hashable) -> Any:
        """Reads a library's setting, and guards the value that it has outside the function."""
        place = self.result_of(getter, *args)
        self._settings[place.path] = lambda: place.check(Check.EQUAL, getter(*args))
        return getter(*args)

    def finish(self) -> None:
        """Call once the function has returned, and so has restored the settings that it changed."""
        for guard in self._settings.values():
            guard()

    def index_of(self, place: Place) -> int:
        if place.path not in self._loaded:
            self.add(place, Check.NOTHING, None)
        return self._loaded[place.path]

    def add(self, place: Place, check: Check, expected: Any) -> None:
        is_certain = place.load is Load.CONSTANT and check in (Check.IDENTICAL, Check.EQUAL)
        if is_certain or ((place.path, check) in self._checked and check is not Check.INPUT):
            return
        self._checked.add((place.path, check))
        if place.path in self._loaded:
            self.entries.append(Guard(Load.AGAIN, self._loaded[place.path], None, check, expected))
            return
        source = 0 if place.parent is None else self.index_of(place.parent)
        self._loaded[place.path] = len(self.entries)
        self.entries.append(Guard(place.load, source, place.key, check, expected))
