"""NumPy's functions and array methods on placeholders: each has NumPy's meaning, or is refused."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ridgeline._tracing import (
    numpy_creation,
    numpy_einsum,
    numpy_formulas,
    numpy_indexing,
    numpy_joins,
    numpy_reductions,
    numpy_statistics,
    numpy_ufuncs,
    numpy_views,
)
from ridgeline._tracing.factories import loose
from ridgeline._tracing.guards import TRUSTED
from ridgeline._tracing.numpy_types import (
    as_array,
    as_result,
    convert,
    is_supported,
    type_of,
    unsupported,
)
from ridgeline._tracing.placeholders import Placeholder
from ridgeline._tracing.symbols import family_of, is_array
from ridgeline._tracing.tracer import Spelling, attempt, call_library, current, record


def to_scalar(number: Any, dtype: Any, source: Hashable) -> Any:
    """A Number as one of NumPy's scalars, whose dtype counts in promotion."""
    if source in current().hints.needs_data or not is_supported(dtype):
        return dtype.type(number._read())
    scalar = as_result(convert(number, dtype, to_array=True), "scalar", dtype)
    scalar._number, scalar._memory.sources = number, frozenset([source])
    return scalar


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **numpy_views.FUNCTIONS,
    **numpy_joins.FUNCTIONS,
    **numpy_indexing.FUNCTIONS,
    **numpy_reductions.FUNCTIONS,
    **numpy_creation.FUNCTIONS,
    **numpy_formulas.FUNCTIONS,
    **numpy_statistics.FUNCTIONS,
    np.einsum: numpy_einsum.einsum,
    np.iscomplexobj: lambda x: type_of(as_array(x)).kind == "c",
    np.isrealobj: lambda x: type_of(as_array(x)).kind != "c",
    np.ndim: lambda a: as_array(a).ndim,
    np.shape: lambda a: as_array(a).shape,
    np.size: lambda a: as_array(a).size,
    np.result_type: lambda *items: np.result_type(*map(_example_of_type, items)),
}


def _example_of_type(item: Any) -> Any:
    if isinstance(item, Placeholder):
        return type_of(item)
    return item.__class__() if item.__class__ in (int, float) else item


# NumPy leaves these to the first argument's own method, which for a tensor has another meaning.
DELEGATED = frozenset(
    {np.all, np.any, np.argmax, np.argmin, np.around, np.imag, np.moveaxis, np.prod, np.real}
    | {np.repeat, np.round, np.squeeze, np.swapaxes, np.astype, np.trapezoid}
)
_signature_of = functools.cache(inspect.signature)


def _call(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        _signature_of(function).bind(*args, **kwargs)
    except TypeError as error:
        raise unsupported(f"{name} with these arguments ({error})") from None
    return function(*args, **kwargs)


def _call_function(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function in DELEGATED and {*map(family_of, (*args, *kwargs.values()))} - {None, "numpy"}:
        raise unsupported(f"{function.__name__} of a tensor")
    return _call(function.__name__, FUNCTIONS[function], *args, **kwargs)


def _refuse(name: str, /, *args: Any, **kwargs: Any) -> Any:
    raise unsupported(name)


def translate(function: Any) -> Callable[..., Any] | None:
    """What to record in place of a call of NumPy's function."""
    return functools.partial(_call_function, function) if function in FUNCTIONS else None


def intercept(function: Any, args: Any, kwargs: Any) -> Any:
    ours = translate(function) or functools.partial(_refuse, function.__name__)
    return call_library(function, ours, args, kwargs)


def _reshape(a: Any, first: Any, /, *rest: Any, order: Any = "C") -> Any:
    return numpy_views.reshape(a, loose((first, *rest)), order)


def _truth_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its second positional argument is not the function's."""
    return lambda a, /, axis=None, *, out=None, keepdims=False: function(a, axis, out, keepdims)


def _spread_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """It lacks the function's `correction`."""
    return lambda a, /, axis=None, dtype=None, out=None, ddof=0, keepdims=False: function(
        a, axis, dtype, out, ddof, keepdims
    )


SAME_AS_FUNCTIONS = (
    "argmax argmin cumprod cumsum max mean min prod ravel repeat round squeeze sum take"
)
METHODS: dict[str, Callable[..., Any]] = {
    **{name: FUNCTIONS[getattr(np, name)] for name in SAME_AS_FUNCTIONS.split()},
    **{it.__name__: _truth_method(FUNCTIONS[it]) for it in (np.any, np.all)},
    **{it.__name__: _spread_method(FUNCTIONS[it]) for it in (np.var, np.std)},
    **dict.fromkeys(("conj", "conjugate"), lambda a, /: a),
    "astype": numpy_creation.astype_method,
    "clip": lambda a, /, min=None, max=None, out=None: numpy_formulas.clip(a, min, max, out),
    "copy": numpy_creation.copy_method,
    "fill": numpy_creation.fill,
    "flatten": numpy_views.flatten,
    "reshape": _reshape,
    "swapaxes": lambda a, first, second, /: numpy_views.swapaxes(a, first, second),
    "transpose": lambda a, /, *axes: numpy_views.transpose(a, loose(axes) if axes else None),
    "view": numpy_views.view,
}


class NumpyPlaceholder(Placeholder):
    """Our methods remain where NumPy's arrays have none of that name."""

    _family = "numpy"
    dtype = property(type_of)
    size = property(Placeholder.numel)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    T = property(numpy_views.transpose)
    mT = property(lambda self: attempt(numpy_views.matrix_transpose, self))
    real = property(lambda self: self)
    imag = property(lambda self: attempt(numpy_views.imag, self))
    device = "cpu"
    __hash__ = None  # type: ignore[assignment]
    __contains__ = Placeholder._read

    def _real_type(self) -> type:
        return np.ndarray if self._example is None else type(self._example)

    def _as_scalar(self) -> Placeholder:
        kind = IntegerScalar if self.dtype.kind in "iu" else Scalar
        return kind(self._traced, self._memory)

    def _unsupported(self, name: str) -> str:
        return str(unsupported(f"ndarray.{name}"))

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return functools.partial(attempt, _call, f"ndarray.{name}", METHODS[name], self)
        return self._missing(name) if hasattr(np.ndarray, name) else super().__getattr__(name)

    def __array_namespace__(self, /, *, api_version: Any = None) -> Any:
        """The module as the function would see it through a global, so that it makes arrays that
        the graph can write."""
        return current().adopt(np.empty(0).__array_namespace__(api_version=api_version), TRUSTED)

    def __deepcopy__(self, memo: Any = None) -> Any:
        return numpy_creation.astype_method(self, self.dtype)

    __copy__ = __deepcopy__

    def _get(self, index: Any) -> Any:
        if numpy_indexing.has_arrays(index):
            return numpy_indexing.get_item(self, index)
        view = as_array(self)._view_at(index)
        items = index if type(index) is tuple else (index,)
        if view.ndim > 0 or any(item is ... for item in items):
            return view
        return record("clone", view)._as_scalar()  # An element is a copy.

    def _set(self, index: Any, value: Any) -> None:
        if numpy_indexing.has_arrays(index):
            numpy_indexing.set_item(self, index, numpy_creation.assigned(value, self.dtype))
            return
        array = numpy_creation.assigned(value, self.dtype, checks_scalars=True)
        items = index if type(index) is tuple else (index,)
        is_element = len(items) == self.ndim and all(map(numpy_indexing.is_position, items))
        # Only an array that is assigned to a view may have extra dimensions of size 1.
        if (
            (is_element or not is_array(value))
            and array.ndim > 0
            and array.ndim > self._view_at(index).ndim
        ):
            raise ValueError("the value has more dimensions than what it is assigned to")
        super()._set(index, array)


class Scalar(NumpyPlaceholder):
    """One of NumPy's scalars. `isinstance` judges `Iterable` and its kin by the special methods of
    this class too, so it disowns those that the real one lacks."""

    _is_scalar = True
    __hash__ = Placeholder._read  # type: ignore[assignment]
    __iter__ = __len__ = __contains__ = __index__ = None  # type: ignore[assignment]

    def _real_type(self) -> type:
        return self.dtype.type  # type: ignore[no-any-return]

    def _set(self, index: Any, value: Any) -> None:
        raise TypeError(f"'{self._real_type().__name__}' object does not support assignment")


class IntegerScalar(Scalar):
    __index__ = Placeholder._read  # type: ignore[assignment]


SPELLING = Spelling(
    NumpyPlaceholder,
    numpy_ufuncs.apply_syntax,
    translate,
    intercept,
    numpy_ufuncs.intercept,
    to_scalar,
)
