"""Proxies: objects that hand every operation on them to a View."""

import collections.abc
import dataclasses
import dis
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from ridgeline._tracing.symbols import MISSING, Proxy, View, view_of
from ridgeline._tracing.tracer import current

# The proxy's own class answers these. It forwards every other special method of the real class.
OWN_METHODS = {
    *("__new__", "__init__", "__del__", "__init_subclass__", "__subclasshook__"),
    *("__getattribute__", "__getattr__", "__setattr__", "__delattr__"),
    *("__class__", "__class_getitem__", "__prepare__", "__get__", "__set__", "__delete__"),
}
COMPARISONS = ("eq", "lt", "le", "gt", "ge")

_classes: weakref.WeakKeyDictionary[type, type] = weakref.WeakKeyDictionary()


def _needs_real_class(frame: FrameType) -> bool:
    """Whether the code that reads `__class__` needs the real class, and not its proxy. `isinstance`
    and `match` do, and so do the comparisons that a dataclass generates."""
    code = frame.f_code
    if code.co_filename == "<string>" and code.co_name.strip("_") in COMPARISONS:
        return True
    return dis.opname[code.co_code[frame.f_lasti]] not in ("LOAD_ATTR", "LOAD_METHOD")


def _get_attribute(proxy: Proxy, name: str) -> Any:
    view: View = object.__getattribute__(proxy, "_view")
    if name == "__class__" and _needs_real_class(sys._getframe(1)):
        return type(view.real)
    return view.attribute(name)


def _store(proxy: Proxy, name: str, value: Any = MISSING) -> None:
    object.__getattribute__(proxy, "_view").store(name, value)


def _names(proxy: Proxy) -> list[str]:
    current().serve_once("it lists an object's attributes")
    return dir(real_of(proxy))


def _forward(name: str) -> Callable[..., Any]:
    return lambda proxy, /, *args, **kwargs: view_of(proxy).special(name)(*args, **kwargs)  # type: ignore[union-attr]


def _class_for(real: type) -> type:
    """The proxy class has only `real`'s special methods, so tests such as `callable` are right."""
    if real not in _classes:
        members: dict[str, Any] = {
            name: member and _forward(name)
            for base in reversed(real.__mro__[:-1])
            for name, member in vars(base).items()
            if name.startswith("__") and name not in OWN_METHODS
            if callable(member) or name == "__hash__"
        }
        if dataclasses.is_dataclass(real):
            members["__dataclass_fields__"] = real.__dataclass_fields__
        if real is list:
            members["__radd__"] = lambda proxy, other: other + list(proxy)
        members.setdefault("__hash__", object.__hash__)
        members.setdefault("__repr__", lambda proxy: object.__repr__(view_of(proxy).real))  # type: ignore[union-attr]
        members |= {"__getattribute__": _get_attribute, "__dir__": _names, "__slots__": ()}
        members["__setattr__"] = members["__delattr__"] = _store
        made = _classes[real] = type(real.__name__, (Proxy,), members)
        # `match` recognises sequences and mappings by these registrations.
        for protocol in (collections.abc.Sequence, collections.abc.Mapping):
            if issubclass(real, protocol):
                protocol.register(made)
    return _classes[real]


def proxy_for(view: View) -> Any:
    proxy: Proxy = object.__new__(_class_for(type(view.real)))
    object.__setattr__(proxy, "_view", view)
    return proxy


def real_of(value: Any) -> Any:
    view = view_of(value)
    return value if view is None else view.real
