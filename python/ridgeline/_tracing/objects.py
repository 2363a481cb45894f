"""Captured instances and classes. Attributes are looked up as Python does, with guards."""

import functools
import types
from typing import Any

from ridgeline import _C
from ridgeline._tracing import kinds
from ridgeline._tracing.functions import Functions
from ridgeline._tracing.guards import TRUSTED, Check, Load, Place
from ridgeline._tracing.kinds import Home
from ridgeline._tracing.proxies import real_of
from ridgeline._tracing.symbols import MISSING, View, expose, read, symbols_in


def _find(classes: tuple[type, ...], name: str) -> Any:
    return next((vars(it)[name] for it in classes if name in vars(it)), MISSING)


def _is_descriptor(member: Any) -> bool:
    return hasattr(type(member), "__get__")


class ObjectView(View):
    """What instances and classes share: the members of `kind`, which is the class either way."""

    def __init__(self, real: Any, kind: type, functions: Functions) -> None:
        super().__init__(real)
        self._kind = kind
        self._functions, self._captures = functions, functions.captures

    def _place_in(self, kind: type, name: str) -> Place:
        if kinds.home_of(kind) is not Home.USER:
            return TRUSTED
        return self._captures.guards.constant(kind).reach(Load.CLASS_ATTRIBUTE, name)

    def _bind(self, member: Any, place: Place, name: str) -> Any:
        """What the class's member gives when it is read through this object."""
        captures = self._captures
        if not _is_descriptor(member):
            return captures.adopt(member, place)
        place.check(Check.IDENTICAL, member)
        if isinstance(member, staticmethod):
            return captures.adopt_fixed(member.__func__)
        if isinstance(member, classmethod):
            function = self._function(member.__func__)
            return types.MethodType(function, captures.adopt_fixed(self._kind))
        return self._bind_descriptor(member, name)

    def _bind_descriptor(self, member: Any, name: str) -> Any:
        raise NotImplementedError

    def _function(self, member: Any) -> Any:
        """Methods are followed whoever wrote them, since they are given a proxy for `self`."""
        if isinstance(member, types.FunctionType):
            return self._functions.follow(member)
        return self._captures.adopt_fixed(member)

    def inherited(self, after: type, name: str) -> Any:
        """What `super(after, self).name` gives."""
        classes = self._kind.__mro__[self._kind.__mro__.index(after) + 1 :]
        owner = next((it for it in classes if name in vars(it)), None)
        if owner is None:
            raise AttributeError(f"'super' object has no attribute {name!r}")
        return self._bind(vars(owner)[name], self._place_in(owner, name), name)

    def _assign(self, name: str, value: Any) -> None:
        if value is MISSING:
            delattr(self.real, name)
        else:
            setattr(self.real, name, value)


class InstanceView(ObjectView):
    """Its guards check the class and not the identity, so one trace serves all instances alike."""

    def __init__(self, real: Any, place: Place, functions: Functions) -> None:
        super().__init__(real, type(real), functions)
        self._place = place

    def _proxy(self) -> Any:
        return self._captures.adopt(self.real, self._place)

    def special(self, name: str) -> Any:
        return self._bind(_find(self._kind.__mro__, name), self._place_in(self._kind, name), name)

    def attribute(self, name: str) -> Any:
        is_custom = isinstance(_find(self._kind.__mro__, "__getattribute__"), types.FunctionType)
        try:
            return (self.special("__getattribute__") if is_custom else self._look_up)(name)
        except AttributeError:
            if _find(self._kind.__mro__, "__getattr__") is MISSING:
                raise
        return self.special("__getattr__")(name)

    def _look_up(self, name: str) -> Any:
        """As `object.__getattribute__` does."""
        if name == "__class__":
            return self._captures.adopt_fixed(self._kind)
        member, place = _find(self._kind.__mro__, name), self._place_in(self._kind, name)
        if hasattr(type(member), "__set__"):
            return self._bind(member, place, name)
        if (variables := getattr(self.real, "__dict__", None)) is not None:
            own = self._place.reach(Load.ATTRIBUTE, "__dict__").reach(Load.ITEM, name)
            if (value := self._captures.adopt(variables.get(name, MISSING), own)) is not MISSING:
                return value
        if member is not MISSING:
            return self._bind(member, place, name)
        place.check(Check.MISSING)
        raise AttributeError(f"{self._kind.__name__!r} object has no attribute {name!r}")

    def _bind_descriptor(self, member: Any, name: str) -> Any:
        if isinstance(member, _C.Dispatcher) and not member._is_method:  # type: ignore[attr-defined]
            return self._captures.adopt_fixed(member)
        is_function = isinstance(member, types.FunctionType | _C.Dispatcher)
        if is_function or kinds.is_cached_function(member):
            return types.MethodType(self._function(member), self._proxy())
        if isinstance(member, property) and member.fget is not None:
            return self._function(member.fget)(self._proxy())
        if member is object.__getattribute__:
            return self._look_up
        if member in (object.__setattr__, object.__delattr__):
            return lambda name, value=MISSING: self.store(name, value)
        if isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType):
            place = self._place.reach(Load.ATTRIBUTE, name)
            self._captures.adopt(getattr(self.real, name, MISSING), place)
            return self._captures.adopt(getattr(self.real, name), place)
        reason = f"it uses {self._kind.__name__}.{name}, which cannot be followed"
        self._captures.opaque(None, reason)
        return member.__get__(self.real, self._kind)

    def store(self, name: str, value: Any) -> None:
        member = _find(self._kind.__mro__, name)
        if isinstance(member, property) and member.fset is not None and value is not MISSING:
            self._function(member.fset)(self._proxy(), value)
            return
        hook = _find(self._kind.__mro__, "__delattr__" if value is MISSING else "__setattr__")
        if kinds.home_of(getattr(type(member), "__set__", hook)) is Home.USER:
            self._captures.opaque(None, f"it assigns to {self._kind.__name__}.{name}")
            self._assign(name, self._captures.release(value))
            return
        place = self._place.reach(Load.ATTRIBUTE, name)
        old = getattr(self.real, name, MISSING)
        self._captures.store(old, place, value, functools.partial(self._assign, name))


class ClassView(ObjectView):
    def __init__(self, real: type, functions: Functions) -> None:
        super().__init__(real, real, functions)

    def special(self, name: str) -> Any:
        if name == "__call__":
            return self._make_instance
        # A class's other special methods compare classes, so they are given the real ones.
        method = getattr(type(self.real), name)
        self._captures.guard_methods(type(self.real))
        if name == "__instancecheck__":
            return functools.partial(method, self.real)
        return lambda *args: method(self.real, *map(real_of, args))

    def _make_instance(self, /, *args: Any, **kwargs: Any) -> Any:
        if kinds.is_python_class(self.real) and kinds.home_of(self.real) is Home.USER:
            self._captures.guard_methods(self.real)
            return self.real(*args, **kwargs)
        args, kwargs = read(expose((args, kwargs)))
        if kinds.home_of(self.real) is Home.LIBRARY:
            for array in symbols_in((args, kwargs)):
                array._read()
        else:
            self._captures.opaque(self.real, f"it makes a {self.real.__name__}")
        return self.real(*args, **kwargs)

    def attribute(self, name: str) -> Any:
        if name == "__class__":
            return type(self.real)
        if name in ("__name__", "__qualname__", "__module__", "__mro__", "__bases__"):
            return getattr(self.real, name)
        member, place = _find(self.real.__mro__, name), self._place_in(self.real, name)
        if member is MISSING and not hasattr(self.real, name):
            place.check(Check.MISSING)
        elif member is not MISSING and kinds.home_of(self.real) is Home.USER:
            return self._bind(member, place, name)
        else:
            self._captures.opaque(None, f"it uses {self.real.__name__}.{name}")
        return getattr(self.real, name)

    def _bind_descriptor(self, member: Any, name: str) -> Any:
        if isinstance(member, types.ClassMethodDescriptorType):
            return self._captures.opaque(member.__get__(None, self.real), f"it calls {name}")
        if callable(member):
            return self._function(member)
        reason = f"it uses {self.real.__name__}.{name}"
        return self._captures.opaque(getattr(self.real, name), reason)

    def store(self, name: str, value: Any) -> None:
        old, place = vars(self.real).get(name, MISSING), self._place_in(self.real, name)
        self._captures.store(old, place, value, functools.partial(self._assign, name))
