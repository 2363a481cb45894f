"""`fuse`. Pickles name this module."""

import functools
import pickle
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ridgeline import _C, _pickle
from ridgeline._tracing import results, signature, trace

Result = TypeVar("Result")


class Fused(_C.Dispatcher, Generic[Result]):
    """A function that runs as one kernel. `fuse` makes it."""

    __name__: str
    __wrapped__: Callable[..., Result]
    _traces: dict[signature.Signature, tuple[_C.Kernel, results.Structure]]
    # For one that was unpickled: the Python that pickled its function, and that pickle.
    _pickled_function: tuple[str, bytes] | None = None

    def __init__(self, function: Callable[..., Result]) -> None:
        if not callable(function):
            raise TypeError(f"fuse: needs a function, but was given {type(function).__name__}")
        self.__name__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._traces = {}

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Result: ...

    def explain(self, /, *args: Any, assembly: bool = False, **kwargs: Any) -> str:
        """The fusion groups and loop plans that these arguments get. Runs nothing."""
        kernel, _ = self._kernel_for(*args, **kwargs)
        variable = filter(signature.is_variable, (*args, *kwargs.values()))
        return kernel.explain(*variable, assembly=assembly)

    def _kernel_for(self, /, *args: Any, **kwargs: Any) -> tuple[_C.Kernel, results.Rebuild | None]:
        """Called by the base class for kinds of argument that it has not met."""
        if isinstance(kwargs.get("generator"), _C.Generator):
            del kwargs["generator"]
        key = signature.of_call(self.__name__, args, kwargs)
        if key not in self._traces:
            self._traces[key] = trace.trace(self.__wrapped__, args, kwargs)
        kernel, structure = self._traces[key]
        return kernel, results.rebuilder(structure)

    def __repr__(self) -> str:
        return f"<fused function {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # type: ignore[import-untyped]

        python, function = self._pickled_function or (
            sys.implementation.cache_tag,
            cloudpickle.dumps(self.__wrapped__),
        )
        traces = dict(self._traces)
        state = {"name": self.__name__, "traces": traces, "python": python, "function": function}
        return load_fused, (_pickle.VERSION, state)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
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


def load_fused(version: int, state: dict[str, Any]) -> Fused[Any]:
    """Pickles name this function."""
    _pickle.check_version(version)
    fused: Fused[Any] = Fused.__new__(Fused)
    fused.__name__ = state["name"]
    fused._traces = state["traces"]
    fused._pickled_function = state["python"], state["function"]
    return fused


def fuse(function: Callable[..., Result]) -> Fused[Result]:
    """Makes a function of arrays and numbers run as one kernel, with the same bits.

    The function is traced once for each combination of its arguments' kinds, dtypes and ranks.
    New sizes, ints and floats need no new trace, so it cannot branch on them, nor on data. It may
    branch on the other arguments: None, bools, strings, dtypes, enums and tuples of ints.
    """
    return Fused(function)
