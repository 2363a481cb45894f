"""Captured modules, and calls of the functions that are not followed."""

import types
from typing import Any

from ridgeline import _C
from ridgeline._tracing import factories, kinds, settings
from ridgeline._tracing.captures import Captures
from ridgeline._tracing.functions import Functions
from ridgeline._tracing.guards import TRUSTED, Load
from ridgeline._tracing.kinds import Home
from ridgeline._tracing.symbols import MISSING, View, expose, has_arrays, read, symbols_in
from ridgeline._tracing.tracer import attempt, call_library

# These look at their arguments' types alone, so a Number need not be read.
TYPE_TESTS = ("isscalar", "is_tensor", "iterable")


class ModuleView(View):
    def __init__(self, real: types.ModuleType, functions: Functions) -> None:
        super().__init__(real)
        self._functions = functions

    def special(self, name: str) -> Any:
        return getattr(self.real, name)

    def attribute(self, name: str) -> Any:
        captures, real = self._functions.captures, self.real
        if name == "__class__":
            return type(real)
        if kinds.home_of_module(real.__name__) is Home.LIBRARY:
            value = getattr(real, name)
            is_fixed = callable(value) or isinstance(value, types.ModuleType)
            if is_fixed or (name in vars(real) and kinds.is_constant(value)):
                return captures.adopt(value, TRUSTED)
        elif (value := self._functions.globals_for(vars(real)).variable(name)) is not MISSING:
            return value
        place = captures.guards.constant(real).reach(Load.ATTRIBUTE, name)
        value = captures.adopt(getattr(real, name, MISSING), place)
        return getattr(real, name) if value is MISSING else value

    def store(self, name: str, value: Any) -> None:
        self._functions.globals_for(vars(self.real))[name] = value


class CompiledFunctionView(View):
    """A function that is compiled, or is a library's."""

    def __init__(self, real: Any, captures: Captures) -> None:
        super().__init__(real)
        self._captures = captures
        self._name = getattr(real, "__name__", type(real).__name__)
        self._package = kinds.module_of(real).partition(".")[0]
        self._home = kinds.home_of_call(real)
        self._is_our_operator = real is _C.functions.get(self._name)

    def special(self, name: str) -> Any:
        if name == "__call__":
            return self._call
        return lambda *args: getattr(self.real, name)(*self._captures.release(args))

    def attribute(self, name: str) -> Any:
        if name == "__wrapped__":
            return self._captures.adopt_fixed(self.real.__wrapped__)
        if self._home is Home.OPAQUE and not name.startswith("__"):
            self._captures.opaque(None, f"it uses {self._name}.{name}")
        return getattr(self.real, name)

    def exposed(self) -> Any:
        return self.real if self._home is Home.LIBRARY else MISSING

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        # The function may start a thread, whose calls are no part of the trace.
        if self._home is Home.REPORTER or _C.current_tracer() is not self._captures.tracer:
            return self.real(*args, **kwargs)
        # Our own operators call the tracer themselves.
        if self._home is Home.LIBRARY and self._is_our_operator:
            return self.real(*args, **kwargs)
        if kinds.is_cached_function(self.real):
            return self._call_cached(args, kwargs)
        given = args, kwargs
        args, kwargs = expose(given)
        if kinds.is_setting(self.real) and not kwargs and kinds.is_constant(args):
            return self._setting(args)
        if self._home is Home.OPAQUE:
            if (ours := self._translated(args, kwargs)) is not None:
                return call_library(self._call_opaque, ours, args, kwargs)
            self._captures.opaque(self.real, f"it calls {self._name}")
            args, kwargs = read((args, kwargs))
        elif self._package in kinds.ARRAY_LIBRARIES:
            return self._call_array_library(args, kwargs)
        self._captures.loans.add(self._name, given, (args, kwargs))
        return self._call_as_given(args, kwargs)

    def _call_as_given(self, args: Any, kwargs: dict[str, Any]) -> Any:
        if has_arrays((args, kwargs)):
            return attempt(self.real, *args, **kwargs)
        return self.real(*args, **kwargs)

    def _call_opaque(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._captures.opaque(self.real, f"it calls {self._name}")(*args, **kwargs)

    def _translated(self, args: Any, kwargs: dict[str, Any]) -> Any:
        """What to record in place of the call, if it makes an array or is given a placeholder."""
        is_recorded = self._name in factories.BY_NAME or symbols_in((args, kwargs))
        if self._package not in kinds.ARRAY_LIBRARIES or not is_recorded:
            return None
        return self._captures.tracer.spelling_of(self._package).translate(self.real)

    def _call_array_library(self, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._package == "torch" and not symbols_in((args, kwargs)):
            settings.guard_torchs_defaults(self._captures.guards)
        if (ours := self._translated(args, kwargs)) is not None:
            return call_library(self.real, ours, args, kwargs)
        if type(self.real).__name__ != "ufunc" and self._name not in TYPE_TESTS:
            args, kwargs = read((args, kwargs))
        return self._call_as_given(args, kwargs)

    def _setting(self, args: tuple[Any, ...]) -> Any:
        value = self._captures.guards.setting(self.real, *args)
        if kinds.is_constant(value):
            return value
        return self._captures.opaque(value, f"it calls {self._name}")

    def _call_cached(self, args: Any, kwargs: dict[str, Any]) -> Any:
        """Guards a `functools.cache` function by calling it again in each call, which is cheap."""
        captures = self._captures
        if has_arrays((args, kwargs)):
            return captures.adopt_fixed(self.real.__wrapped__)(*args, **kwargs)
        args, kwargs = captures.release((args, kwargs))
        if kwargs or not kinds.is_constant(args):
            captures.opaque(None, f"it calls {self._name}")
        with captures.tracer.paused():
            value = self.real(*args, **kwargs)
        return captures.adopt(value, captures.guards.result_of(self.real, *args))
