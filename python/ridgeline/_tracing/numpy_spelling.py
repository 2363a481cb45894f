"""NumPy's functions and array methods on placeholders: each has NumPy's meaning, or is refused."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline import _C
from ridgeline._tracing.numpy_ufuncs import as_result, convert, type_of, unsupported
from ridgeline._tracing.placeholders import Placeholder, family_among, record


def to_scalar(number: Any, dtype: Any) -> Any:
    """A Number as one of NumPy's scalars, whose dtype counts in promotion."""
    return as_result(convert(number, dtype, to_array=True), "scalar", dtype)


def _loose(items: tuple[Any, ...]) -> Any:
    return items[0] if len(items) == 1 and isinstance(items[0], tuple | list | None) else items


def reshape(a: Any, shape: Any) -> Any:
    return record("reshape", a, _loose((shape,)))


def transpose(a: Any, axes: Any = None) -> Any:
    return record("permute", a, tuple(range(a.ndim))[::-1] if axes in (None, ()) else axes)


def where(condition: Any, x: Any, y: Any) -> Any:
    dtype = np.result_type(
        *(it if isinstance(it, np.dtype) else it() for it in map(type_of, (x, y)))
    )
    choices = (convert(it, dtype, to_array=True) for it in (x, y))
    mask = convert(condition, np.dtype(bool), to_array=True)
    return record("where", mask, *choices, family=family_among((condition, x, y)) or "numpy")


def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if a_min is None and a_max is None:
        return record("clone", a)
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _reduce(function: Any, name: str, a: Any, axis: Any, keepdims: Any, **options: Any) -> Any:
    if isinstance(axis, tuple) and not axis:
        raise unsupported(f"{function.__name__} over no axis")
    dtype = function(np.ones(1, type_of(a))).dtype
    dims = tuple(range(a.ndim)) if axis is None else _loose((axis,))
    result = record(name, convert(a, dtype), dims, keepdim=keepdims, **options)
    return as_result(result, function.__name__, dtype)


def _reduction(function: Any, name: str) -> Callable[..., Any]:
    return lambda a, axis=None, *, keepdims=False: _reduce(function, name, a, axis, keepdims)


def _spread(function: Any, name: str) -> Callable[..., Any]:
    return lambda a, axis=None, *, ddof=0, keepdims=False: _reduce(
        function, name, a, axis, keepdims, correction=ddof
    )


FUNCTIONS: dict[Any, Callable[..., Any]] = {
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
}


def _call(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise unsupported(f"{name} with these arguments ({error})") from None
    return function(*args, **kwargs)


def intercept(function: Any, args: Any, kwargs: Any) -> Any:
    if function not in FUNCTIONS:
        raise unsupported(function.__name__)
    return _call(function.__name__, FUNCTIONS[function], *args, **kwargs)


METHODS: dict[str, Callable[..., Any]] = {
    "astype": lambda a, dtype: record("to", a, np.dtype(dtype), copy=True),
    "copy": lambda a: record("clone", a, memory_format=_C.contiguous_format),
    "reshape": lambda a, *shape: reshape(a, _loose(shape)),
    "transpose": lambda a, *axes: transpose(a, _loose(axes)),
    "clip": lambda a, min=None, max=None: clip(a, min, max),
    **{name: FUNCTIONS[getattr(np, name)] for name in ("sum", "mean", "max", "min", "var", "std")},
}


class NumpyPlaceholder(Placeholder):
    """Our methods remain where NumPy's arrays have none of that name."""

    dtype = property(type_of)
    size = property(Placeholder.numel)
    device = "cpu"

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return functools.partial(_call, f"ndarray.{name}", METHODS[name], self)
        if hasattr(np.ndarray, name):
            raise AttributeError(*unsupported(f"ndarray.{name}").args)
        return super().__getattr__(name)

    def __getitem__(self, index: Any) -> Any:
        view = self._view_at(index)
        items = index if type(index) is tuple else (index,)
        if view.ndim > 0 or any(item is ... for item in items):
            return view
        return as_result(record("clone", view), "indexing", view.dtype)  # An element is a copy.

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, convert(value, self.dtype))
