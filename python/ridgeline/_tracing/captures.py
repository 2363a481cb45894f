"""The objects that existed before the call: arguments, globals, and all that those lead to.

The function gets a stand-in for each, and guards make sure that a later call would find the same.
What cannot be guarded is handed over as it is, and the trace then serves only this call.
"""

import sys
import types
from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._tracing import contents, kinds, settings
from ridgeline._tracing.constants import Constants
from ridgeline._tracing.guards import TRUSTED, Check, Load, Place
from ridgeline._tracing.loans import Loans
from ridgeline._tracing.proxies import real_of
from ridgeline._tracing.symbols import MISSING, is_symbol, map_leaves
from ridgeline._tracing.tracer import Tracer, refuse
from ridgeline._tracing.unfollowed import Unfollowed

ARRAY_OUTLIVES_CALL = (
    "a fused function cannot keep an array in an object that outlives the call; return it, or "
    "write it into an array with x[...] = y"
)


class Captures:
    def __init__(self, tracer: Tracer, make_stand_in: Callable[[Any, Place], Any]) -> None:
        self.tracer, self._make_stand_in = tracer, make_stand_in
        self.guards = tracer.guards
        self.unfollowed = Unfollowed(self.guards)
        self.constants = Constants(tracer)
        self.loans = Loans()
        tracer.adopt = self.adopt
        self._is_over = False
        # By each object's id: the object (held so the id is not reused), its place, its stand-in.
        self._known: dict[int, tuple[Any, Place, Any]] = {}
        self._array_places: set[Any] = set()
        self._inputs: dict[int, Any] = {}  # by the array's id
        self._contents: list[contents.Contents] = []
        self._placeholders: list[Any] = []
        self.originals: dict[Any, Any] = {}  # of the followed functions, by their copies
        self._stored: list[Any] = []
        self._saved_generators: set[Any] = set()
        self._undo: list[Callable[[], Any]] = []

    def adopt(self, value: Any, place: Place, name: str = "captured") -> Any:
        """The stand-in for `value`, which later calls will look for at `place`."""
        if self._is_over:
            return value
        if value is MISSING:
            place.check(Check.MISSING)
            return value
        if kinds.is_plain_array(value):
            return self._adopt_array(value, place, name)
        if kinds.is_constant(value):
            return self._adopt_constant(value, place, name)
        if id(value) not in self._known:
            self.remember(value, place, self._make_stand_in(value, place))
        _, first, stand_in = self._known[id(value)]
        if first.path != place.path and place.guards is not None:
            if first.guards is None:
                place.check(Check.IDENTICAL, value)
            else:
                place.check(Check.SAME_AS_GUARD, self.guards.index_of(first))
        return stand_in

    def adopt_fixed(self, value: Any) -> Any:
        """Adopts an object that needs no place, since a guard on another fixes its identity."""
        return self.adopt(value, self.guards.constant(value))

    def remember(self, value: Any, place: Place, stand_in: Any) -> None:
        self._known[id(value)] = value, place, stand_in

    def opaque(self, value: Any, reason: str) -> Any:
        """Hands over what no guard can follow. Unless its effects can be taken back or repeated,
        the trace can no longer begin again."""
        self.tracer.serve_once(reason)
        if rewind := settings.rewinder(value):
            self._undo.append(rewind)
        elif kinds.is_repeatable(value):
            self.rewind_global_generators_on_failure()
        else:
            self.tracer.forbid_restart(reason)
        return value

    def rewind_global_generators_on_failure(self) -> None:
        """Only the first state of each is saved, since a failure goes back to that one."""
        unsaved = set(settings.global_generators()) - self._saved_generators
        self._saved_generators |= unsaved
        self._undo += filter(None, map(settings.rewinder, unsaved))

    def _adopt_constant(self, value: Any, place: Place, name: str) -> Any:
        is_tuple = type(value) is tuple or hasattr(type(value), "_make")
        if is_tuple and not all(type(it) in (int, str, types.NoneType) for it in value):
            return self.adopt_tuple(value, place)
        stand_in = self.constants.adopt(value, place, name)
        self.guard_methods(type(value))
        return stand_in

    def adopt_tuple(self, value: tuple[Any, ...], place: Place) -> Any:
        place.check(Check.TYPE, type(value))
        place.check(Check.LENGTH, len(value))
        self.guard_methods(type(value))
        items = [self.adopt(it, place.reach(Load.ELEMENT, i)) for i, it in enumerate(value)]
        return getattr(type(value), "_make", tuple)(items)

    def _adopt_array(self, array: Any, place: Place, name: str) -> Any:
        """Each place gets its own input. The dispatcher checks which places hold the same array."""
        known = self._known.get(id(array))
        if known is not None and (known[1] is TRUSTED or place.path in self._array_places):
            return known[2]
        self._array_places.add(place.path)
        placeholder = self._add_input(array, place, name)
        if known is None:
            is_real = placeholder is None or place.path in self.tracer.hints.needs_data
            self.remember(array, place, array if is_real else placeholder)
            self._inputs[id(array)] = placeholder
        stand_in = self._known[id(array)][2]
        if stand_in is array:
            self._guard_contents(array, place)
        return stand_in

    def _add_input(self, array: Any, place: Place, name: str) -> Any:
        """The array's placeholder, or None if no kernel can take it, so that it must stay real."""
        sources = None if place.is_argument else frozenset([place.path])
        if not contents.can_guard(array):
            return None
        try:
            placeholder = self.tracer.add_input(name, array, place, sources)
        except TypeError:
            return None
        self._placeholders.append(placeholder)
        return placeholder

    def _guard_contents(self, array: Any, place: Place) -> None:
        if not contents.can_guard(array):
            self.opaque(None, "it uses an array that is not dense, or holds objects")
            return
        if contents.leads_elsewhere(array):
            self.opaque(None, "Python reads a tensor that has a graph or objects attached")
        if (gradient := contents.gradient_of(array)) is not None:
            self._guard_contents(gradient, place.reach(Load.ATTRIBUTE, "grad"))
        if _C.family_of(array) == "torch":
            # What PyTorch computes from it depends on these.
            settings.default_dtype(self.guards)
            self.guards.setting(sys.modules["torch"].is_grad_enabled)
            self.guards.setting(sys.modules["torch"].is_autocast_enabled, array.device.type)
        self._contents.append(guarded := contents.Contents(array, place))
        self._undo.append(guarded.restore)
        self.tracer.held_bytes += contents.bytes_of(array)

    def input_for(self, array: Any) -> Any:
        """The placeholder of a real array that was captured, or None for one made in this call."""
        return self._inputs.get(id(array))

    def guard_that_finds(self, real: Any) -> int:
        """The index of the guard that loads an adopted object in each call."""
        place = self._known[id(real)][1]
        return self.guards.index_of(place if place.guards else self.guards.constant(real))

    def real_arrays(self) -> list[Any]:
        return [it.array for it in self._contents]

    def guard_methods(self, kind: type) -> None:
        """Guards what a class's methods can reach, since its real instances run them unfollowed."""
        if not self.unfollowed.guard(kind):
            self.opaque(None, f"the methods of {kind.__name__} read what may change")

    def release(self, value: Any) -> Any:
        """The real objects in place of their stand-ins, for what outlives the call."""
        return map_leaves(self._release_leaf, value)

    def original(self, value: Any) -> Any:
        return self.originals.get(value, value) if type(value) is types.FunctionType else value

    def _release_leaf(self, leaf: Any) -> Any:
        if not is_symbol(leaf):
            return self.original(real_of(leaf))
        if not leaf._is_array:
            return leaf._read()
        if leaf._example is None:
            refuse(RuntimeError, ARRAY_OUTLIVES_CALL, leaf)
        return leaf._example

    def store(self, old: Any, place: Place, new: Any, assign: Callable[[Any], Any]) -> None:
        """Replaces `old` at `place` by calling `assign`, which deletes when given MISSING."""
        if self._is_over:
            assign(new)
            return
        real = self.release(new)
        if real is old or (kinds.is_constant(old) and repr(real) == repr(old)):
            # Nothing changes, now or in any later call that finds the same there.
            if kinds.is_constant(old):
                place.check(Check.EQUAL, old)
            else:
                self.adopt(old, place)
            return
        self.change("it assigns to something outside it", lambda: assign(old), real)
        assign(real)

    def change(self, reason: str | None, undo: Callable[[], Any], added: Any) -> None:
        """Notes a change to an object outside, which the caller then makes."""
        if reason is not None:
            self.tracer.serve_once(reason)
        self._undo.append(undo)
        self._stored.append(added)
        # If the function reads `added` back, it must get the object itself, and not a proxy.
        if id(added) not in self._known and added is not MISSING and not kinds.is_constant(added):
            self.remember(added, TRUSTED, added)

    def commit(self, names_in_code: Callable[[], set[str]]) -> None:
        """Checks what the function did to real arrays, and what it left in objects outside it."""
        names = names_in_code() if self._contents else set()
        for guarded in self._contents:
            if has_changed := guarded.has_changed():
                self.tracer.serve_once("Python writes to a captured array")
            if not guarded.is_enough_for(names):
                self.tracer.serve_once("Python may ask where a captured array's memory is")
            if has_changed or self.tracer.has_writes:
                for other in self._placeholders:
                    if self._known[id(other._example)][2] is not other._example:
                        guarded.keep_apart_from(other._example, other._place)
        for value in self._stored:
            if self.release(value) is not value:
                raise RuntimeError(
                    "a fused function cannot keep its sizes or arrays in an object that outlives it"
                )

    def close(self, *, keeps_changes: bool) -> None:
        """Drops the call's arrays, which the stand-ins' reference cycles would keep alive."""
        self._is_over = True
        while self._undo and not keeps_changes:
            self._undo.pop()()
        for placeholder in self._placeholders:
            placeholder._example = placeholder._place = None
        for held in (self._known, self._inputs, self._contents, self._stored, self._undo):
            held.clear()
        self.loans = Loans()
        self.originals.clear()
        self.tracer.captured.clear()
        self.tracer.inputs.clear()
