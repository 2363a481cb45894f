"""`fuse`. Pickles name this module."""

import copy
import functools
import pickle
import sys
import traceback
import types
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ridgeline import _C, _dynamo, _pickle, _stored_traces
from ridgeline._tracing import kinds, trace
from ridgeline._tracing.symbols import as_written
from ridgeline._tracing.tracer import Hints

Result = TypeVar("Result")

PICKLE_VERSION = 2
# A lower count warns of a function that only has many modes. A higher one hides a slow one longer.
TRACES_BEFORE_WARNING = 32


def _levels_to_caller() -> int:
    """The `stacklevel` at which a warning blames the line that called the fused function."""
    names = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe(1))]
    return names.index("_trace") + 2


@_dynamo.run_while_tracing
def _prepare_dynamo() -> bool:
    """Whether Dynamo is tracing this call."""
    dynamo = sys.modules.get("torch._dynamo")
    is_tracing = dynamo is not None and sys.modules["torch"]._guards.TracingContext.try_get()
    if is_tracing:
        from ridgeline._unfused import running

        running.teach_dynamo()
    return bool(is_tracing)


class Fused(_C.Dispatcher, Generic[Result]):
    """A function that runs as one kernel. `fuse` makes it."""

    __name__: str
    __wrapped__: Callable[..., Result]
    _is_method = False  # whether it binds to an instance, as a class's attribute
    # For one that was unpickled: the Python that pickled its function, that pickle, and its traces.
    _pickled_function: tuple[str, bytes] | None = None
    _stored: list[_stored_traces.Stored]

    def __init__(self, function: Callable[..., Result]) -> None:
        if not callable(function):
            raise TypeError(f"fuse: needs a function, but was given {type(function).__name__}")
        self._begin(type(function).__name__, [])
        functools.update_wrapper(self, function, updated=())
        self._is_method = isinstance(function, types.FunctionType) or (
            isinstance(function, Fused) and function._is_method
        )
        if type(self) is Fused and not self._is_method:
            self.__class__ = FusedObject

    def _begin(self, name: str, stored: list[_stored_traces.Stored]) -> None:
        self.__name__ = name
        self._stored = stored
        self._hints = Hints()
        self._trace_counts: dict[Any, int] = {}
        self._has_warned = False

    # The interpreter goes straight to the base class's forms of these two. Dynamo reads these.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if not _prepare_dynamo() or "generator" in kwargs:
            return _C.Dispatcher.__call__(self, *args, **kwargs)  # type: ignore[no-any-return]
        return as_written(self.__wrapped__)(*args, **kwargs)  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = self._is_method and instance is not None
        return functools.partial(self, instance) if binds else self

    def __init_subclass__(cls) -> None:
        if cls.__call__ is Fused.__call__:
            _C.use_compiled_slots(cls)

    @functools.cached_property
    def _as_function(self) -> Callable[..., Result]:
        """What binds to a `torch.nn.Module`, since PyTorch needs a real function in its methods."""

        def function(*args: Any, **kwargs: Any) -> Result:
            return self(*args, **kwargs)

        # Dynamo counts compilations for each code object, and gives up after a few.
        function.__code__ = function.__code__.replace(co_name=self.__name__)
        function.explain = self.explain  # type: ignore[attr-defined]
        return functools.update_wrapper(function, self.__wrapped__)

    def explain(
        self, /, *args: Any, assembly: bool = False, ir: bool = False, **kwargs: Any
    ) -> str:
        """Describes the loops that a call with these arguments would run, and runs none of them.

        `ir` adds each stage of the compiler, and why loops were not fused further. `assembly` adds
        the machine code.
        """
        if (traced := _stored_traces.find(self._stored, args, kwargs)) is None:
            traced = trace.trace(self.__wrapped__, args, kwargs, self._hints, is_rehearsal=True)
        inputs = *filter(_C.is_input, (*args, *kwargs.values())), *traced.captured
        detached = (it.detach() if hasattr(it, "detach") else it for it in inputs)
        return traced.trace.kernel.explain(*detached, assembly=assembly, ir=ir)

    def _must_run_unfused(self) -> bool:
        """The base class asks this of a call that it cannot serve."""
        if sys.modules.get("torch") is None:
            return False
        from ridgeline._unfused import modes

        return modes.must_see_operators()

    def _run_unfused(self, /, *args: Any, **kwargs: Any) -> Result:
        from ridgeline._unfused import running

        return running.run(self.__wrapped__, args, kwargs)  # type: ignore[no-any-return]

    def _trace(self, /, *args: Any, **kwargs: Any) -> trace.Traced:
        """The base class calls this when none of its traces serves a call."""
        if "torch._dynamo" not in sys.modules:
            return self._find_or_make_trace(args, kwargs)
        # Inside `torch.compile`, Dynamo would otherwise try to compile the tracer itself.
        uncompiled = sys.modules["torch"].compiler.disable(Fused._find_or_make_trace)
        return uncompiled(self, args, kwargs)  # type: ignore[no-any-return]

    def _find_or_make_trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> trace.Traced:
        if (found := _stored_traces.find(self._stored, args, kwargs)) is not None:
            return found
        traced = trace.trace(self.__wrapped__, args, kwargs, self._hints)
        self._count(traced, (*args, *kwargs.values()))
        if traced.inputs:
            from ridgeline import _autograd

            return _autograd.with_gradients(traced, self.__name__, Fused)
        if not traced.is_storable:
            return traced
        description = _stored_traces.describe(traced, args, kwargs)
        return traced._replace(trace=traced.trace._replace(description=description))

    def _count(self, traced: trace.Traced, values: tuple[Any, ...]) -> None:
        """Warns of repeated tracing. Each set of dtypes and ranks has its own count."""
        if self._has_warned:
            return
        key = tuple((str(it.dtype), it.ndim) if kinds.is_plain_array(it) else None for it in values)
        count = self._trace_counts[key] = self._trace_counts.get(key, 0) + 1
        if count == TRACES_BEFORE_WARNING:
            self._has_warned = True
            cause = traced.cause or "its other arguments, or what it captures, keep changing"
            warnings.warn(
                f"{self.__name__} has been traced {count} times, which is slow, because {cause}",
                RuntimeWarning,
                stacklevel=_levels_to_caller(),
            )

    def __repr__(self) -> str:
        return f"<fused function {self.__name__}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Fused[Result]":
        """Copies the function too, so that a copied module's fused method uses the new module."""
        if self._pickled_function is not None:
            return self
        twin: Fused[Result] = Fused.__new__(Fused)
        memo[id(self)] = twin
        twin.__init__(copy.deepcopy(self.__wrapped__, memo))  # type: ignore[misc]
        return twin

    def _is_part_of_an_object(self) -> bool:
        """Whether it wraps an object or its method, and must share that object's pickle."""
        receiver = getattr(self.__wrapped__, "__self__", self.__wrapped__)
        if not kinds.has_followed_instances(type(receiver)):
            return False
        holds_this = any(it is self for it in getattr(receiver, "__dict__", {}).values())
        return holds_this or "<locals>" not in type(receiver).__qualname__

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # type: ignore[import-untyped]

        if self._pickled_function is None and self._is_part_of_an_object():
            function = self.__wrapped__
            if not isinstance(function, types.MethodType):
                return load_fused_object, (PICKLE_VERSION, function, None)
            return load_fused_object, (PICKLE_VERSION, function.__self__, function.__name__)
        python, pickled = self._pickled_function or (
            sys.implementation.cache_tag,
            cloudpickle.dumps(self.__wrapped__),
        )
        traces = [*self._stored, *filter(None, map(_stored_traces.store, self._kept_traces()))]
        state = {"name": self.__name__, "traces": traces, "python": python, "function": pickled}
        return load_fused, (PICKLE_VERSION, state | {"is_method": self._is_method})

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name == "__code__":  # `torch.export` asks a module's `forward` for it.
                return getattr(self.__wrapped__, "forward", self.__wrapped__).__code__
            # The graphs open in any Python, but the function's bytecode in only one.
            if name != "__wrapped__" or self._pickled_function is None:
                raise AttributeError(f"a fused function has no attribute {name!r}")
            python, function = self._pickled_function
            if python != sys.implementation.cache_tag:
                raise RuntimeError(
                    f"{self.__name__} was pickled by {python}, so here it takes only the kinds of "
                    "argument that it had been called with"
                )
            self.__wrapped__ = pickle.loads(function)
            return self.__wrapped__


class FusedObject(Fused[Result]):
    """A fused module or bound method. It has no `__get__` in Python, which the Dynamo of PyTorch
    2.10 would call even for an instance's own attribute, as after `self.f = fuse(self.f)`."""

    __get__ = _C.Dispatcher.__get__  # type: ignore[attr-defined]


_C.use_compiled_slots(Fused)


def load_fused(version: int, state: dict[str, Any]) -> Fused[Any]:
    """Pickles name this function."""
    _pickle.check_version(version, PICKLE_VERSION)
    fused: Fused[Any] = Fused.__new__(Fused)
    traces = state["traces"]
    fused._begin(state["name"], _stored_traces.from_version_1(traces) if version == 1 else traces)
    fused._is_method = version > 1 and state["is_method"]
    fused._pickled_function = state["python"], state["function"]
    return fused


def load_fused_object(version: int, receiver: Any, method: str | None) -> Fused[Any]:
    """Pickles name this function. The receiver may not have its attributes yet."""
    _pickle.check_version(version, PICKLE_VERSION)
    if method is None:
        return Fused(receiver)
    return Fused(types.MethodType(getattr(type(receiver), method), receiver))


def fuse(function: Callable[..., Result]) -> Fused[Result]:
    """Makes a function, a method or a module run as one kernel.

    It takes the arrays of NumPy, PyTorch or Ridgeline. A call does what it would do undecorated, or
    is refused with the line and the reason. PyTorch's tensors get their gradients.

    Python runs once for each trace, on placeholders. A later call reuses the trace if all that
    Python looked at is still the same: dtypes, ranks, the sizes and numbers that it read, globals
    and attributes. It cannot branch on the data of its arguments.
    """
    return Fused(function)
