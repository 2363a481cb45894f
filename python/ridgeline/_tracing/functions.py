"""Following Python functions: each runs as a copy whose globals and closure hold stand-ins.

The code is the function's own, so its frames, tracebacks and debuggers are as usual, and nothing
here depends on the bytecode of one Python version.
"""

import builtins
import functools
import types
from typing import Any, NoReturn

from ridgeline._tracing import bytecode, kinds
from ridgeline._tracing.captures import Captures
from ridgeline._tracing.guards import Load, Place
from ridgeline._tracing.symbols import MISSING, FollowedGlobals, assign_item

# Python reads or writes these straight in the dict of globals.
MODULE_DETAILS = ("__name__", "__package__", "__spec__", "__loader__", "__file__")
OWN_ENTRIES = (*MODULE_DETAILS, "__builtins__", "__import__", "__warningregistry__")


def _refuse_shared(name: str) -> NoReturn:
    """The real variable gets its new value only when the function has returned."""
    raise RuntimeError(
        f"a fused function cannot assign to {name} and also reach it through globals(), or through "
        "a method of an enum, a named tuple or an object that it makes; pass it as an argument"
    )


class Globals(FollowedGlobals):
    """A module's variables. It holds only those that the function has assigned, so Python asks
    `__missing__` for each other one."""

    def __init__(self, real: dict[str, Any], captures: Captures, built_in: dict[str, Any]) -> None:
        super().__init__({name: real[name] for name in MODULE_DETAILS if name in real})
        # A `class` statement calls `__missing__` of its builtins but not of its globals, so this
        # object is both.
        self.update(__builtins__=self, __import__=self._import)
        self._real = real
        self._is_seen_as_dict = False
        self._captures, self._built_in = captures, built_in

    def _place(self, name: str) -> Place:
        return self._captures.guards.global_variable(self._real, name)

    def variable(self, name: str) -> Any:
        """MISSING if the module has none of this name."""
        if name in self:
            return self[name]
        return self._captures.adopt(self._real.get(name, MISSING), self._place(name), name)

    def __missing__(self, name: str) -> Any:
        if (value := self.variable(name)) is not MISSING:
            return value
        return self._as_dict if name == "globals" else self._built_in[name]

    def _as_dict(self) -> Any:
        self._is_seen_as_dict = True
        return self._captures.adopt_fixed(self._real)

    def _import(self, *args: Any) -> Any:
        return self._captures.adopt_fixed(builtins.__import__(*args))

    def write_back(self) -> None:
        for name, value in self.items():
            if name in OWN_ENTRIES:
                continue
            place = self._place(name)
            if self._is_seen_as_dict or place.path in self._captures.unfollowed.variables:
                _refuse_shared(name)
            assign = functools.partial(assign_item, self._real, name)
            self._captures.store(self._real.get(name, MISSING), place, value, assign)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _fill(cell: types.CellType, value: Any) -> None:
    if value is MISSING:
        del cell.cell_contents
    else:
        cell.cell_contents = value


class Functions:
    def __init__(self, captures: Captures, replaced_builtins: dict[str, Any]) -> None:
        self.captures = captures
        self._built_in = vars(builtins) | replaced_builtins
        self._copies: dict[types.FunctionType, types.FunctionType] = {}
        self._attributes: dict[types.FunctionType, dict[str, Any]] = {}  # of each copy, at first
        self._globals: dict[int, Globals] = {}
        # By the real cell's id: that cell, its copy, and what the copy held at first.
        self._cells: dict[int, tuple[types.CellType, types.CellType, Any]] = {}

    def globals_for(self, real: dict[str, Any]) -> Globals:
        if id(real) not in self._globals:
            self._globals[id(real)] = Globals(real, self.captures, self._built_in)
        return self._globals[id(real)]

    def follow(self, function: types.FunctionType) -> types.FunctionType:
        if function in self._copies:
            return self._copies[function]
        cells = function.__closure__ or ()
        new_cells = [it for it in cells if id(it) not in self._cells]
        self._cells |= {id(it): (it, types.CellType(), MISSING) for it in new_cells}
        closure = tuple(self._cells[id(it)][1] for it in cells)
        variables = self.globals_for(function.__globals__)
        copy = types.FunctionType(function.__code__, variables, function.__name__, None, closure)
        copy.__qualname__, copy.__module__ = function.__qualname__, function.__module__
        # The copy is registered before the cells are filled, since one may hold this function.
        self._copies[function], self.captures.originals[copy] = copy, function
        if not kinds.DRAWING_METHODS.isdisjoint(bytecode.names_in(function.__code__)):
            self.captures.rewind_global_generators_on_failure()
        for cell in new_cells:
            name = function.__code__.co_freevars[[*map(id, cells)].index(id(cell))]
            stand_in = self.captures.adopt(_contents(cell), self.captures.guards.cell(cell), name)
            self._cells[id(cell)] = cell, self._cells[id(cell)][1], stand_in
            if stand_in is not MISSING:
                _fill(self._cells[id(cell)][1], stand_in)
        self._copy_attributes(function, copy)
        return copy

    def _copy_attributes(self, function: types.FunctionType, copy: types.FunctionType) -> None:
        place, adopt = self.captures.guards.constant(function), self.captures.adopt
        if function.__defaults__:
            copy.__defaults__ = adopt(
                function.__defaults__, place.reach(Load.ATTRIBUTE, "__defaults__")
            )
        if function.__kwdefaults__:
            keywords = place.reach(Load.ATTRIBUTE, "__kwdefaults__")
            copy.__kwdefaults__ = dict(adopt(function.__kwdefaults__, keywords))
        variables = place.reach(Load.ATTRIBUTE, "__dict__")
        for name, value in vars(function).items():
            item = variables.reach(Load.ITEM, name)
            vars(copy)[name] = value if name.startswith("__") else adopt(value, item)
        self._attributes[copy] = dict(vars(copy))

    def _users_code(self) -> list[types.CodeType]:
        return [it.__code__ for it in self._copies if kinds.home_of(it) is kinds.Home.USER]

    def names(self) -> set[str]:
        """The names of all the globals and attributes that the user's code mentions."""
        return {name for code in self._users_code() for name in bytecode.names_in(code)}

    def calls(self, name: str) -> bool:
        return any(bytecode.calls(code, name) for code in self._users_code())

    def has_instruction(self, *names: str) -> bool:
        return any(bytecode.has_instruction(code, *names) for code in self._users_code())

    def write_back(self) -> None:
        """Makes the assignments to globals, closures and functions' attributes in the real ones."""
        store = self.captures.store
        for variables in list(self._globals.values()):
            variables.write_back()
        for cell, copy, first in list(self._cells.values()):
            if _contents(copy) is not first:
                place = self.captures.guards.cell(cell)
                if place.path in self.captures.unfollowed.variables:
                    _refuse_shared("a nonlocal variable")
                store(_contents(cell), place, _contents(copy), functools.partial(_fill, cell))
        for function, followed in list(self._copies.items()):
            for name, value in vars(followed).items():
                if value is not self._attributes[followed].get(name, MISSING):
                    place = self.captures.guards.constant(function).reach(Load.ATTRIBUTE, name)
                    assign = functools.partial(assign_item, vars(function), name)
                    store(vars(function).get(name, MISSING), place, value, assign)

    def close(self) -> None:
        for held in (self._copies, self._attributes, self._globals, self._cells):
            held.clear()
