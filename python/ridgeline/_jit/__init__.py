"""`jit`. Pickles name this module.

The deferring itself is compiled code, in python/src/jit. That asks `support` about NumPy and about
Python code, and has `translation` turn each call of NumPy into a graph. `report` words `explain`.
Those import NumPy, so they load on first use.
"""

import copy
import functools
import inspect
import io
import pickle
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from ridgeline import _C, _pickle

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PICKLE_VERSION = 1
# Such a function's body runs after its call has returned.
RUNS_LATER = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _python_function_of(target: Any) -> types.FunctionType | None:
    """The Python function that a call of `target` runs, if the call runs no other code."""
    if type(target) is functools.partial:
        return _python_function_of(target.func)
    if isinstance(target, types.MethodType):
        return _python_function_of(target.__func__)
    if not isinstance(target, types.FunctionType):
        target = inspect.getattr_static(type(target), "__call__", None)
    is_function = isinstance(target, types.FunctionType)
    return target if is_function and not target.__code__.co_flags & RUNS_LATER else None


def _is_importable(target: Any) -> bool:
    """Whether another process finds it by its module and its name."""
    name = getattr(target, "__module__", None)
    found = sys.modules.get(name) if name and name != "__main__" else None
    for part in getattr(target, "__qualname__", "<locals>").split("."):
        found = getattr(found, part, None)
    return found is target


class Jitted(_C.Jitted, Generic[Arguments, Result]):
    """A function whose operations on NumPy's arrays are deferred and fused. `jit` makes it."""

    __qualname__: str
    __wrapped__: Callable[Arguments, Result]

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        if not callable(function):
            raise TypeError(f"jit: needs a function, but was given {type(function).__name__}")
        function = function.__wrapped__ if isinstance(function, Jitted) else function
        self.__name__ = type(function).__name__
        is_function = isinstance(function, types.FunctionType)
        functools.update_wrapper(self, function, updated=("__dict__",) if is_function else ())
        # The base class reads these.
        self._is_method = is_function
        self._function = _python_function_of(function)

    if TYPE_CHECKING:

        def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Which lines fuse, where NumPy takes over and why, and the bytes saved. The function runs
        once, on copies of the arrays among these arguments."""
        from ridgeline._jit import report

        return report.explain(self, args, kwargs)

    def __repr__(self) -> str:
        return f"<jitted function {self.__name__}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Jitted[Arguments, Result]":
        """Copies the function too, so that a copied object's jitted method uses the new object."""
        twin: Jitted[Arguments, Result] = Jitted.__new__(Jitted)
        memo[id(self)] = twin
        twin.__init__(copy.deepcopy(self.__wrapped__, memo))  # type: ignore[misc]
        return twin

    def __reduce__(self) -> str | tuple[Any, ...]:
        function = self.__wrapped__
        if _is_importable(self):
            return self.__qualname__
        if _is_importable(function) or not isinstance(function, types.FunctionType):
            return load_jitted, (PICKLE_VERSION, function)
        return load_jitted_code, (PICKLE_VERSION, sys.implementation.cache_tag, _code_of(function))


def _code_of(function: types.FunctionType) -> bytes:
    """A pickle of the function itself. The jitted functions that it names are in the same pickle,
    since they may name it in turn."""
    import cloudpickle  # type: ignore[import-untyped]

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Jitted) and not _is_importable(value):
                return load_jitted, (PICKLE_VERSION, value.__wrapped__)
            return super().reducer_override(value)

    Pickler(file := io.BytesIO()).dump(function)
    return file.getvalue()


def load_jitted(version: int, function: Callable[..., Any]) -> Jitted[..., Any]:
    """Pickles name this function."""
    _pickle.check_version(version, PICKLE_VERSION)
    return Jitted(function)


def load_jitted_code(version: int, python: str, code: bytes) -> Jitted[..., Any]:
    """Pickles name this function."""
    _pickle.check_version(version, PICKLE_VERSION)
    if python != sys.implementation.cache_tag:
        raise RuntimeError(
            f"the jitted function was pickled with its bytecode, which runs only in {python}; "
            "define it in a module that can be imported, so that it is pickled by name"
        )
    return Jitted(pickle.loads(code))


def jit(function: Callable[Arguments, Result]) -> Jitted[Arguments, Result]:
    """Makes a NumPy function faster, and leaves what it does as it is.

    Python runs on every call. Operations on large arrays are deferred until their data are needed,
    and then run as fused kernels. NumPy does all the rest.
    """
    return Jitted(function)
