"""NumPy's functions that make an array, copy one, or fill one with values of another dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline._tracing import factories
from ridgeline._tracing.factories import loose
from ridgeline._tracing.numpy_types import (
    as_array,
    as_placeholder,
    astype,
    checked,
    convert,
    copy_in,
    emit,
    in_byte_order,
    is_fortran,
    is_scalar,
    like_input,
    require_target,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.numpy_ufuncs import write_where
from ridgeline._tracing.symbols import as_number, family_of, is_array, is_symbol, read

WIDE_DTYPES = tuple(map(np.dtype, (np.int32, np.int64, np.float32, np.float64)))


def _fitted(scalar: Any, dtype: Any) -> Any:
    """A scalar in a signed dtype, by way of a Python int. One that does not fit is an error."""
    if not is_array(scalar):
        return convert(scalar.item(), dtype, to_array=True)
    if type_of(scalar).kind == "i" and as_number(scalar) is not scalar:
        return convert(as_number(scalar), dtype, to_array=True)
    result = convert(scalar, dtype)
    if type_of(scalar).kind == "f":
        whole, least = emit("trunc", convert(scalar, np.dtype(float))), float(np.iinfo(dtype).min)
        return checked(
            result, emit("logical_and", emit("ge", whole, least), emit("lt", whole, -least))
        )
    is_same = emit("eq", convert(result, type_of(scalar)), scalar)
    if type_of(scalar).kind == "u":
        is_same = emit("logical_and", is_same, emit("ge", result, 0))
    return checked(result, is_same)


def assigned(value: Any, dtype: Any, *, checks_scalars: bool = False) -> Any:
    """An array with the elements that an assignment of `value` stores in `dtype`."""
    if isinstance(value, list | tuple | range):
        value = np.array(read(value), dtype.newbyteorder("="))
    kind = type_of(value)
    is_narrowed = isinstance(kind, np.dtype) and dtype.kind == "i" and not np.can_cast(kind, dtype)
    if checks_scalars and is_narrowed and is_scalar(value):
        return _fitted(value if is_array(value) else kind.type(value), dtype)
    # As a 0-dim array, a number that is too large becomes infinity, as it does in NumPy.
    return convert(convert(value, dtype), dtype, to_array=True)


def cast(value: Any, dtype: Any, casting: Any) -> Any:
    """An array of what `copyto` stores. A Python number of a fitting kind takes `dtype` at once."""
    value = to_operand(value)
    kind = type_of(value)
    if not isinstance(kind, np.dtype):
        if casting not in ("same_kind", "unsafe"):
            raise unsupported(f"casting of a number by the rule {casting!r}")
        kind = np.result_type(dtype, kind())
    if not np.can_cast(kind, dtype, casting):
        raise TypeError(f"cannot cast {kind} to {dtype} by the rule {casting!r}")
    return convert(convert(value, kind, to_array=True), dtype)


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    require_target(dst)
    if family_of(dst) != "numpy":
        raise TypeError("the destination must be one of NumPy's arrays")
    value = cast(src, type_of(dst), casting)
    while value.ndim > dst.ndim and value.shape[0] == 1:
        value = emit("select", value, 0, 0)
    write_where(dst, value, where)


def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    """NumPy repeats the values and the mask in row-major order, and does not broadcast them."""
    require_target(a)
    mask, values = as_array(mask, bool), to_operand(values)
    is_one_value = is_scalar(values) or values.ndim == 0
    if mask.shape != a.shape or not (is_one_value or values.shape == a.shape):
        raise unsupported("putmask with a mask or values of another shape")
    is_typed = isinstance(type_of(values), np.dtype)
    copyto(a, values if is_typed else assigned(values, type_of(a)), "safe", mask)


def fill(a: Any, value: Any, /) -> None:
    require_target(a)
    if not is_scalar(to_operand(value)):
        raise unsupported("ndarray.fill with an array")
    write_where(a, assigned(value, type_of(a), checks_scalars=True), True)


def _require_cpu(device: Any) -> None:
    if device not in (None, "cpu"):
        raise ValueError(f'the device must be "cpu", not {device!r}')


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    _require_cpu(device)
    if order not in ("C", "F"):
        raise unsupported(f"order {order!r} for a new array")
    fill_value, sizes = to_operand(fill_value), loose((shape,))
    dtype = np.dtype(type_of(fill_value) if dtype is None else dtype)
    result = factories.full("numpy", sizes if order == "C" else sizes[::-1], 0, dtype, None)
    result = in_byte_order(result if order == "C" else result.T, dtype)
    copyto(result, fill_value, "unsafe")
    return result


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    _require_cpu(device)
    a = as_placeholder(a)
    dtype = type_of(a) if dtype is None else np.dtype(dtype)
    if order == "K" and shape is None:
        result = astype(a, dtype)
        copyto(result, fill_value, "unsafe")
        return result
    shape = a.shape if shape is None else loose((shape,))
    if order == "K" and len(shape) != a.ndim:
        order = "C"
    elif order == "A" or (order == "K" and (a.ndim < 2 or a.is_contiguous() or is_fortran(a))):
        order = "F" if is_fortran(a) else "C"
    return full(shape, fill_value, dtype, order)


def _filled_with(value: int) -> Callable[..., Any]:
    return lambda shape, dtype=float, order="C", *, device=None: full(
        shape, value, np.dtype(dtype), order, device=device
    )


def _filled_like(value: int) -> Callable[..., Any]:
    return lambda a, /, dtype=None, order="K", subok=True, shape=None, *, device=None: full_like(
        a, value, dtype, order, subok, shape, device=device
    )


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    if any(type_of(it) is not int for it in bounds) or np.dtype(dtype or int) not in WIDE_DTYPES:
        raise unsupported("arange with these dtypes")
    return factories.arange("numpy", bounds, dtype and np.dtype(dtype), None)


def _asarray(a: Any, dtype: Any = None, *, copy: Any = None, device: Any = None) -> Any:
    _require_cpu(device)
    if not is_symbol(a) or family_of(a) != "numpy":
        raise unsupported("conversion to an array")
    array = as_array(a, dtype)
    if array is not a and copy is not None and not copy:
        raise ValueError("the conversion needs a copy")
    return astype(array, array.dtype) if copy and array is a else array


def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    array = _asarray(a, dtype)
    array = array if array.is_contiguous() else copy_in("C", array)
    return array if array.ndim > 0 else emit("unsqueeze", array, 0)


def copy_method(a: Any, /, order: Any = "C") -> Any:
    return like_input(a, copy_in(order, a))


def astype_method(a: Any, /, dtype: Any, *, copy: Any = True) -> Any:
    if not copy and np.dtype(dtype) == a.dtype:
        return a
    return like_input(a, astype(a, np.dtype(dtype)))


def _astype(x: Any, dtype: Any, /, *, copy: Any = True, device: Any = None) -> Any:
    _require_cpu(device)
    if not is_symbol(x) or not is_array(x):
        raise unsupported("astype of anything but an array")
    return astype_method(x, dtype, copy=copy)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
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
    np.ascontiguousarray: _ascontiguousarray,
    np.array: lambda object, dtype=None, *, copy=True: _asarray(object, dtype, copy=copy),
    np.copy: lambda a, order="K": copy_in(order, _asarray(a)),
    np.astype: _astype,
    np.copyto: copyto,
    np.putmask: _putmask,
}
