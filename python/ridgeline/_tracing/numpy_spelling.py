"""NumPy's functions and array methods on placeholders: each has NumPy's meaning, or is refused."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ridgeline import _C
from ridgeline._tracing import factories, numpy_indexing, numpy_ufuncs
from ridgeline._tracing.factories import loose
from ridgeline._tracing.numpy_types import (
    as_array,
    as_result,
    astype,
    common_type,
    convert,
    family_of_result,
    in_byte_order,
    in_order,
    is_scalar,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.placeholders import Placeholder
from ridgeline._tracing.symbols import as_number, map_leaves
from ridgeline._tracing.tracer import Spelling, attempt, call_library, current, record

WIDE_DTYPES = tuple(map(np.dtype, (np.int32, np.int64, np.float32, np.float64)))


def to_scalar(number: Any, dtype: Any, source: Hashable) -> Any:
    """A Number as one of NumPy's scalars, whose dtype counts in promotion."""
    if source in current().hints.needs_data or not _is_supported(dtype):
        return dtype.type(number._read())
    scalar = as_result(convert(number, dtype, to_array=True), "scalar", dtype)
    scalar._number, scalar._memory.sources = number, frozenset([source])
    return scalar


def _is_supported(dtype: Any) -> bool:
    return isinstance(getattr(_C, dtype.name, None), _C.dtype)


def _like_input(a: Any, result: Any) -> Any:
    """A scalar's methods give a scalar wherever they can."""
    return as_result(result, "method", result.dtype) if is_scalar(a) else result


def _ints(items: Any) -> Any:
    return map_leaves(as_number, items)


def reshape(a: Any, shape: Any) -> Any:
    array = as_array(a)
    result = record("reshape", array, _ints(loose((shape,))), family=family_of_result((a,)))
    if isinstance(array, Placeholder):
        result._memory = array._memory  # A copy in this call may be a view in the next.
    return _like_input(a, result)


def transpose(a: Any, axes: Any = None) -> Any:
    array = as_array(a)
    order = tuple(range(array.ndim))[::-1] if axes is None or len(axes) == 0 else _ints(axes)
    return _like_input(a, record("permute", array, order, family=family_of_result((a,))))


def where(condition: Any, x: Any, y: Any) -> Any:
    operands = condition, x, y = tuple(map(to_operand, (condition, x, y)))
    choices = (convert(it, common_type(x, y), to_array=True) for it in (x, y))
    mask = convert(condition, np.dtype(bool), to_array=True)
    result = record("where", mask, *choices, family="numpy")
    return in_order(result, operands)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = as_array(a)
    low = to_operand(min if a_min is None else a_min)
    high = to_operand(max if a_max is None else a_max)
    if type_of(a).kind in "iu":
        # A Python int beyond the dtype's range bounds nothing, and takes no part in promotion.
        limits = np.iinfo(type_of(a))
        low = None if low.__class__ is int and low <= limits.min else low
        high = None if high.__class__ is int and high >= limits.max else high
    if low is None and high is None:
        return numpy_ufuncs.apply(np.positive, (a,))
    if low is None:
        return numpy_ufuncs.apply(np.minimum, (a, high))
    if high is None:
        return numpy_ufuncs.apply(np.maximum, (a, low))
    dtype = common_type(a, low, high)
    values, low_values, high_values = (convert(it, dtype, to_array=True) for it in (a, low, high))
    above = record("maximum", values, low_values)
    result = record("minimum", above, high_values, family=family_of_result((a, low, high)))
    return as_result(in_order(result, (a, low, high)), "clip", dtype)


def _reduce(function: Any, name: str, a: Any, axis: Any, keepdims: Any, **options: Any) -> Any:
    if isinstance(axis, tuple) and not axis:
        raise unsupported(f"{function.__name__} over no axis")
    a = as_array(a)
    dtype = function(np.ones(1, type_of(a))).dtype
    if not _is_supported(dtype):
        raise unsupported(f"{function.__name__} with a result of dtype {dtype}")
    if name == "sum":
        options["dtype"] = dtype
    dims = tuple(range(a.ndim)) if axis is None else _ints(loose((axis,)))
    result = in_order(record(name, convert(a, dtype), dims, keepdim=True, **options), (a,))
    result = result if keepdims else record("squeeze", result, dims)
    return as_result(result, function.__name__, dtype)


def _reduction(function: Any, name: str) -> Callable[..., Any]:
    return lambda a, axis=None, *, keepdims=False: _reduce(function, name, a, axis, keepdims)


def _spread(function: Any, name: str) -> Callable[..., Any]:
    return lambda a, axis=None, *, ddof=0, keepdims=False: _reduce(
        function, name, a, axis, keepdims, correction=as_number(ddof)
    )


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    dtype = common_type(fill_value) if dtype is None else np.dtype(dtype)
    result = in_byte_order(factories.full("numpy", loose((shape,)), 0, dtype, None), dtype)
    result[...] = fill_value
    return result


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    a = as_array(a)
    result = astype(a, type_of(a) if dtype is None else np.dtype(dtype), "numpy")
    result[...] = fill_value
    return result


def _filled_with(value: int) -> Callable[..., Any]:
    return lambda shape, dtype=float: full(shape, value, np.dtype(dtype))


def _filled_like(value: int) -> Callable[..., Any]:
    return lambda a, dtype=None: full_like(a, value, dtype)


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    if any(type_of(it) is not int for it in bounds) or np.dtype(dtype or int) not in WIDE_DTYPES:
        raise unsupported("arange with these dtypes")
    return factories.arange("numpy", bounds, dtype and np.dtype(dtype), None)


def _asarray(a: Any, dtype: Any = None, *, copy: Any = None) -> Any:
    if not isinstance(a, NumpyPlaceholder) or copy is False:
        raise unsupported("conversion to an array")
    array = as_array(a, dtype)
    return astype(array, array.dtype) if copy and array is a else array


def _copy(a: Any) -> Any:
    copy = record("clone", a, memory_format=_C.contiguous_format)
    return _like_input(a, in_byte_order(copy, a.dtype))


def _astype(a: Any, dtype: Any, *, copy: Any = True) -> Any:
    if not copy and np.dtype(dtype) == a.dtype:
        return a
    return _like_input(a, astype(a, np.dtype(dtype)))


def _view(a: Any, dtype: Any) -> Any:
    if not (a.dtype.isnative and np.dtype(dtype).isnative):
        raise unsupported("view of swapped bytes")
    return _like_input(a, record("view", a, np.dtype(dtype)))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **numpy_indexing.FUNCTIONS,
    np.reshape: reshape,
    np.transpose: transpose,
    np.where: where,
    np.clip: clip,
    np.sum: _reduction(np.sum, "sum"),
    np.mean: _reduction(np.mean, "mean"),
    np.max: _reduction(np.max, "amax"),
    np.amax: _reduction(np.max, "amax"),
    np.min: _reduction(np.min, "amin"),
    np.amin: _reduction(np.min, "amin"),
    np.var: _spread(np.var, "var"),
    np.std: _spread(np.std, "std"),
    np.zeros: _filled_with(0),
    np.empty: _filled_with(0),
    np.ones: _filled_with(1),
    np.full: full,
    np.zeros_like: _filled_like(0),
    np.empty_like: _filled_like(0),
    np.ones_like: _filled_like(1),
    np.full_like: full_like,
    np.arange: _arange,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.array: lambda object, dtype=None, *, copy=True: _asarray(object, dtype, copy=copy),
    np.copy: lambda a: _asarray(a, copy=True),
    np.ndim: lambda a: as_array(a).ndim,
    np.shape: lambda a: as_array(a).shape,
    np.size: lambda a: as_array(a).size,
    np.result_type: lambda *items: np.result_type(*map(_example_of_type, items)),
}


def _example_of_type(item: Any) -> Any:
    if isinstance(item, Placeholder):
        return type_of(item)
    return item.__class__() if item.__class__ in (int, float) else item


def _call(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise unsupported(f"{name} with these arguments ({error})") from None
    return function(*args, **kwargs)


def _refuse(name: str, /, *args: Any, **kwargs: Any) -> Any:
    raise unsupported(name)


def translate(function: Any) -> Callable[..., Any] | None:
    """What to record in place of a call of NumPy's function."""
    if isinstance(function, np.ufunc):
        return None
    ours = FUNCTIONS.get(function)
    return ours and functools.partial(_call, function.__name__, ours)


def intercept(function: Any, args: Any, kwargs: Any) -> Any:
    ours = translate(function) or functools.partial(_refuse, function.__name__)
    return call_library(function, ours, args, kwargs)


METHODS: dict[str, Callable[..., Any]] = {
    "astype": _astype,
    "copy": _copy,
    "reshape": lambda a, *shape: reshape(a, loose(shape)),
    "transpose": lambda a, *axes: transpose(a, loose(axes)),
    "clip": lambda a, min=None, max=None: clip(a, min, max),
    "view": _view,
    **{name: FUNCTIONS[getattr(np, name)] for name in ("sum", "mean", "max", "min", "var", "std")},
    **{name: FUNCTIONS[getattr(np, name)] for name in ("take", "cumsum", "cumprod")},
}


class NumpyPlaceholder(Placeholder):
    """Our methods remain where NumPy's arrays have none of that name."""

    _family = "numpy"
    dtype = property(type_of)
    size = property(Placeholder.numel)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    T = property(transpose)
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

    def __deepcopy__(self, memo: Any = None) -> Any:
        return _astype(self, self.dtype)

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
        value = convert(to_operand(value), self.dtype)
        # As a 0-dim array, a number that is too large becomes infinity, as it does in NumPy.
        value = convert(value, self.dtype, to_array=True)
        if numpy_indexing.has_arrays(index):
            numpy_indexing.set_item(self, index, value)
        else:
            super()._set(index, value)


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
