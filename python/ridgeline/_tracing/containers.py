"""Captured lists, dicts and sets. Guards cover the one item that is read, or else them all."""

import collections
import copy
import functools
from typing import Any

from ridgeline._tracing import kinds
from ridgeline._tracing.captures import Captures
from ridgeline._tracing.guards import Check, Load, Place
from ridgeline._tracing.symbols import MISSING, View, assign_item, expose, read

CHANGE = "it changes a list, a dict or a set outside it"
CHANGING_METHODS = {
    *("__setitem__", "__delitem__", "__iadd__", "__imul__", "__ior__", "__iand__", "__isub__"),
    *("__ixor__", "append", "extend", "insert", "pop", "popitem", "remove", "clear", "sort"),
    *("reverse", "update", "setdefault", "move_to_end", "add", "discard"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
}


class ContainerView(View):
    def __init__(self, real: Any, place: Place, captures: Captures) -> None:
        super().__init__(real)
        self._place = place
        self._captures = captures
        self._is_read = False
        self._is_appended_to = False
        self._copy: Any = None  # what the methods that read all the items are called on

    def attribute(self, name: str) -> Any:
        if name == "__class__":
            return type(self.real)
        if not callable(member := getattr(self.real, name)):
            return self._captures.adopt(member, self._place.reach(Load.ATTRIBUTE, name))
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name == "append":
            return self._append(*args)
        self._note_read()
        if name == "__len__":
            self._place.check(Check.LENGTH, len(self.real))
            return len(self.real)
        if name in ("__getitem__", "__setitem__", "__contains__", "get") and args:
            args = (read(args[0]), *args[1:])
            if (result := self._call_on_item(name, *args)) is not MISSING:
                return result
        makes_default = name == "__getitem__" and isinstance(self.real, collections.defaultdict)
        if name in CHANGING_METHODS or makes_default:
            return self._change(name, *args, **kwargs)
        if name == "__iter__" and type(self.real) is set:
            return iter(self._keys())  # Another set of the same items may have another order.
        if self._copy is None:
            self._copy = self.exposed()
        else:
            self._refresh_copy()
        return getattr(self._copy, name)(*map(_expose_container, args), **kwargs)

    def _refresh_copy(self) -> None:
        """Iterators and a dict's views may still hold the copy, and must see each change."""
        if self._copy is None:
            return
        old, new = self._copy, self.exposed()
        if type(new) is list:
            old[:] = new
            return
        if list(old) != list(new):
            old.clear()
        old.update(new)

    def _call_on_item(self, name: str, key: Any, *rest: Any) -> Any:
        """MISSING if the call needs more than the one item."""
        real = self.real
        if isinstance(real, dict) and kinds.is_constant(key):
            value, place = real.get(key, MISSING), self._place.reach(Load.ITEM, key)
        elif type(real) is list and type(key) is int and 0 <= key < len(real):
            value, place = real[key], self._place.reach(Load.ELEMENT, key)
        else:
            return MISSING
        if name == "__setitem__":
            self._captures.store(value, place, rest[0], functools.partial(assign_item, real, key))
            self._refresh_copy()
            return None
        if name == "__contains__":
            if type(real) is list:
                return MISSING
            place.check(Check.MISSING if value is MISSING else Check.PRESENT)
            return value is not MISSING
        item = self._captures.adopt(value, place)
        return (*rest, None)[0] if name == "get" and item is MISSING else item

    def _append(self, item: Any) -> None:
        """A captured list that only has constants appended is a log, which gets its entries once
        for each trace, as `print` does. If anything depends on it, Python runs on every call."""
        self._is_appended_to = True
        real = self._captures.release(item)
        matters = self._is_read or self._place.is_argument or not kinds.is_constant(real)
        reason = CHANGE if matters else None
        self._captures.change(reason, self.real.pop, real)
        self.real.append(real)
        self._refresh_copy()

    def _note_read(self) -> None:
        self._is_read = True
        if self._is_appended_to:
            self._captures.tracer.serve_once(CHANGE)

    def _change(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        real, before = self.real, copy.copy(self.real)
        if name in ("extend", "__iadd__"):
            args = (list(*args),)

        def undo() -> None:
            real.clear()
            (real.extend if type(real) is list else real.update)(before)

        args, kwargs = self._captures.release((args, kwargs))
        self._captures.change(CHANGE, undo, real)
        result = getattr(real, name)(*args, **kwargs)
        self._refresh_copy()
        return self._captures.adopt_fixed(result)

    def _keys(self) -> list[Any]:
        self._place.reach(Load.APPLY, tuple).check(Check.EQUAL, tuple(self.real))
        return [it if kinds.is_constant(it) else self._captures.adopt_fixed(it) for it in self.real]

    def exposed(self) -> Any:
        """A copy that holds the items' stand-ins. A set that needs none is given as it is."""
        self._note_read()
        real, place, captures = self.real, self._place, self._captures
        if type(real) is list:
            place.check(Check.LENGTH, len(real))
            return [captures.adopt(it, place.reach(Load.ELEMENT, i)) for i, it in enumerate(real)]
        keys = self._keys()
        if type(real) is set:
            return real if all(map(kinds.is_constant, real)) else set(keys)
        values = [captures.adopt(it, place.reach(Load.ITEM, key)) for key, it in real.items()]
        kind = collections.OrderedDict if type(real) is collections.OrderedDict else dict
        return kind(zip(keys, values, strict=True))


def _expose_container(value: Any) -> Any:
    return expose(value) if isinstance(value, list | dict | set) else value
