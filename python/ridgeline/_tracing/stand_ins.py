"""Choosing the stand-in for each sort of captured object, apart from arrays and constants."""

import collections
import dataclasses
import enum
import functools
import sys
import types
from typing import Any

from ridgeline import _C
from ridgeline._tracing import kinds, settings
from ridgeline._tracing.builtin_functions import replacements
from ridgeline._tracing.captures import Captures
from ridgeline._tracing.containers import ContainerView
from ridgeline._tracing.functions import Functions
from ridgeline._tracing.guards import Check, Load, Place
from ridgeline._tracing.kinds import Home
from ridgeline._tracing.libraries import CompiledFunctionView, ModuleView
from ridgeline._tracing.objects import ClassView, InstanceView
from ridgeline._tracing.proxies import proxy_for, real_of
from ridgeline._tracing.symbols import GraphFunction
from ridgeline._tracing.tracer import Tracer

CONTAINERS = (list, dict, set, collections.OrderedDict, collections.defaultdict)


class StandIns:
    def __init__(self, tracer: Tracer) -> None:
        self.captures = Captures(tracer, self._stand_in)
        self._functions = Functions(self.captures, replacements(self.captures))
        self._library_classes: list[type] = []

    def _stand_in(self, value: Any, place: Place) -> Any:
        kind = type(value)
        is_named_tuple = issubclass(kind, tuple) and hasattr(kind, "_make")
        if kind is tuple or (is_named_tuple and not getattr(value, "__dict__", None)):
            return self.captures.adopt_tuple(value, place)
        if kind in CONTAINERS:
            place.check(Check.TYPE, kind)
            return proxy_for(ContainerView(value, place, self.captures))
        if callable(value) and (made := self._stand_in_for_callable(value, place)) is not None:
            return made
        if issubclass(kind, types.ModuleType):
            place.check(Check.IDENTICAL, value)
            return proxy_for(ModuleView(value, self._functions))
        if kinds.has_followed_instances(kind):
            place.check(Check.INSTANCE, kind)
            return proxy_for(InstanceView(value, place, self._functions))
        if kinds.home_of(kind) is Home.REPORTER:
            place.check(Check.IDENTICAL, value)
            settings.guard_level(value, place)
            return value
        return self.captures.opaque(
            value, f"it uses a {kind.__name__}, whose changes cannot be seen"
        )

    def _stand_in_for_callable(self, value: Any, place: Place) -> Any:
        def part(name: str) -> Any:
            place.check(Check.TYPE, type(value))
            return self.captures.adopt(getattr(value, name), place.reach(Load.ATTRIBUTE, name))

        if isinstance(value, functools.partial):
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if isinstance(value, types.MethodType) and isinstance(value.__func__, types.FunctionType):
            receiver = part("__self__")
            place.reach(Load.ATTRIBUTE, "__func__").check(Check.IDENTICAL, value.__func__)
            if real_of(receiver) is receiver:
                return value
            return types.MethodType(self._functions.follow(value.__func__), receiver)
        receiver = getattr(value, "__self__", None) if kinds.is_compiled_function(value) else None
        if receiver is not None and not kinds.is_namespace(receiver):
            place.reach(Load.ATTRIBUTE, "__name__").check(Check.EQUAL, value.__name__)
            return getattr(part("__self__"), value.__name__)
        if isinstance(value, GraphFunction):
            place.check(Check.IDENTICAL, value)
            return value
        if isinstance(value, _C.Dispatcher):
            place.check(Check.IDENTICAL, value)
            return self.captures.adopt_fixed(value.__wrapped__)  # type: ignore[attr-defined]
        if isinstance(value, type):
            place.check(Check.IDENTICAL, value)
            return (
                value
                if self._can_be_itself(value)
                else proxy_for(ClassView(value, self._functions))
            )
        if isinstance(value, types.FunctionType) or kinds.is_compiled_function(value):
            place.check(Check.IDENTICAL, value)
            if kinds.home_of(value) is Home.USER:
                return self._functions.follow(value)
            return proxy_for(CompiledFunctionView(value, self.captures))
        return None

    def _can_be_itself(self, kind: type) -> bool:
        """`except` and `match` take no proxy, so records and exceptions stay real classes."""
        home = kinds.home_of(kind)
        if (kind.__module__, kind.__name__) == ("torch.autograd.variable", "Variable"):
            return False  # It cannot rewrap a placeholder, so its proxy asks for the real tensor.
        if home is Home.LIBRARY:
            self._guard_library_class(kind)
        if home in (Home.LIBRARY, Home.REPORTER):
            return True
        if dataclasses.is_dataclass(kind):
            return self.captures.unfollowed.guard(kind)
        if is_record := issubclass(kind, enum.Enum | tuple | BaseException):
            self.captures.guard_methods(kind)
        return is_record

    def _guard_library_class(self, kind: type) -> None:
        """A library's class has no proxy to see its calls, so they are found in the bytecode."""
        self._library_classes.append(kind)
        self._check_calls_of(kind)
        if kind.__module__ == "torch.autograd.grad_mode":
            self.captures.guards.setting(sys.modules["torch"].is_grad_enabled)
        elif kind.__module__.partition(".")[0] == "torch":
            settings.guard_torchs_defaults(self.captures.guards)

    def _check_calls_of(self, kind: type) -> None:
        name, functions = kind.__name__, self._functions
        is_impure = kinds.home_of_call(kind) is Home.OPAQUE
        is_tensor = kinds.is_tensor_type(kind) or (kind.__module__, name) == ("torch", "Tensor")
        if not (is_impure or is_tensor):
            return
        # A class that the code never names may be called under an alias.
        is_called = functions.calls(name) or (name != "Tensor" and name not in functions.names())
        if is_impure and is_called:
            self.captures.tracer.serve_once(f"it uses {name}")
        # The tensor classes take a real torch.Size as a shape, and any other tuple as elements.
        if is_tensor and (is_called or functions.calls("Tensor")):
            self.captures.tracer.show_real_sizes()

    def commit(self) -> None:
        """Call when the function has returned."""
        self.captures.loans.check()
        for kind in self._library_classes:  # More code has been followed since each was found.
            self._check_calls_of(kind)
        if self._functions.has_instruction("IS_OP", "CONTAINS_OP"):
            self.captures.constants.guard_identities()
        self._functions.write_back()
        self.captures.commit(self._functions.names)

    def may_compare_identities(self) -> bool:
        """Whether the user's code could tell one array from another with the same elements."""
        functions = self._functions
        return functions.has_instruction("IS_OP", "CONTAINS_OP") or bool(
            functions.names() & {"id", "is_", "is_not"}
        )

    def close(self, *, keeps_changes: bool) -> None:
        self.captures.close(keeps_changes=keeps_changes)
        self._functions.close()
