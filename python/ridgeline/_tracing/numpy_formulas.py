"""NumPy's functions that compute each element by a short formula. Each takes NumPy's own steps, so
that dtypes and rounding agree."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline._tracing.numpy_creation import cast, full_like
from ridgeline._tracing.numpy_types import (
    as_array,
    as_native,
    as_placeholder,
    as_result,
    axis_tuple,
    common_type,
    convert,
    copy_in,
    deliver,
    emit,
    family_of_result,
    in_order,
    is_fortran,
    is_scalar,
    known,
    require_target,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.numpy_ufuncs import apply, call, write_where
from ridgeline._tracing.numpy_views import reshape
from ridgeline._tracing.symbols import MISSING, is_array
from ridgeline._tracing.tracer import record

FLOAT64 = np.dtype(np.float64)
# Up to here a power of ten is exact, so it does not matter how NumPy computes it.
MAX_DECIMALS = 22
# Each coefficient adds two operators. A higher limit fuses more, and compiles for longer.
MAX_COEFFICIENTS = 64


def where(condition: Any, x: Any, y: Any, /) -> Any:
    operands = condition, x, y = tuple(map(to_operand, (condition, x, y)))
    choices = (convert(it, common_type(x, y), to_array=True) for it in (x, y))
    mask = convert(condition, np.dtype(bool), to_array=True)
    return in_order(emit("where", mask, *choices), operands)


def clip(a: Any, low: Any, high: Any, out: Any) -> Any:
    a, low, high = as_array(a), to_operand(low), to_operand(high)
    if type_of(a).kind in "iu":
        # A Python int beyond the dtype's range bounds nothing, and takes no part in promotion.
        limits = np.iinfo(type_of(a))
        low = None if low.__class__ is int and low <= limits.min else low
        high = None if high.__class__ is int and high >= limits.max else high
    if low is None and high is None:
        return apply(np.positive, (a,), out)
    if low is None:
        return apply(np.minimum, (a, high), out)
    if high is None:
        return apply(np.maximum, (a, low), out)
    dtype = common_type(a, low, high)
    values, low_values, high_values = (convert(it, dtype, to_array=True) for it in (a, low, high))
    above = record("maximum", values, low_values)
    result = record("minimum", above, high_values, family=family_of_result((a, low, high)))
    if out is None:
        return as_result(in_order(result, (a, low, high)), "clip", dtype)
    require_target(out)
    write_where(out, cast(result, type_of(out), "same_kind"), True)
    return out


def _clip(a: Any, a_min: Any = MISSING, a_max: Any = MISSING, out: Any = None, **named: Any) -> Any:
    if a_min is MISSING and a_max is MISSING:
        a_min, a_max = named.pop("min", None), named.pop("max", None)
    if named or a_min is MISSING or a_max is MISSING:
        raise unsupported("clip with these arguments")
    return clip(a, a_min, a_max, out)


def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    a, decimals = as_native(a), operator.index(known(decimals))
    dtype = type_of(a)
    if dtype.kind == "b" or abs(decimals) > MAX_DECIMALS:
        raise unsupported(f"round of {dtype} to {decimals} decimals")
    if dtype.kind != "f" and decimals >= 0:
        # Earlier versions of NumPy give the array itself.
        result = a if (probe := np.ones(1, int)).round() is probe else copy_in("K", a)
    elif decimals == 0:
        result = call(np.rint, a)
    elif dtype.kind != "f" and out is not None:
        raise unsupported("round of integers to tens with an out")
    else:
        there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
        scale = float(10 ** abs(decimals))
        result = call(back, call(np.rint, call(there, a, scale)), scale)
        result = copy_in("F" if is_fortran(a) else "C", convert(result, dtype))
    return deliver(as_result(result, "round", dtype), out, "round")


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if not all(isinstance(it, list | tuple) and it for it in (condlist, choicelist)):
        raise unsupported("select from anything but lists or tuples of arrays")
    dtype = common_type(*map(to_operand, (*choicelist, default)))
    # NumPy makes arrays of Python's numbers once it has the dtype, so they may wrap around.
    result = cast(as_array(default), dtype, "unsafe")
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        if type_of(mask := as_array(condition)).kind != "b":
            raise TypeError("each condition must be an array of bools")
        result = emit("where", mask, cast(as_array(choice), dtype, "same_kind"), result)
    return copy_in("C", result)


def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not isinstance(copy, bool) or (not copy and is_scalar(to_operand(x))):
        raise unsupported("nan_to_num with this copy")
    x = copy_in("K", as_native(x)) if copy else as_native(x)
    if (dtype := type_of(x)).kind == "f":
        largest, result = np.finfo(dtype).max, x
        posinf, neginf = (
            largest if posinf is None else posinf,
            -largest if neginf is None else neginf,
        )
        for test, value in (("isnan", nan), ("isposinf", posinf), ("isneginf", neginf)):
            if not is_scalar(to_operand(value)):
                raise unsupported("nan_to_num with an array as a replacement")
            result = emit("where", emit(test, x), cast(value, dtype, "same_kind"), result)
        if copy:
            x = in_order(result, (x,))
        else:
            write_where(x, result, True)
    return x._get(()) if x.ndim == 0 else x


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    if not all(it.__class__ in (int, float) for it in (rtol, atol)):
        raise unsupported("isclose with tolerances that are not Python's numbers")
    x = a if a.__class__ in (int, float) else as_placeholder(a)
    if b.__class__ in (int, float):
        y = b * 1.0
        bound = atol + rtol * abs(y)
    else:
        y = as_placeholder(b)
        y = convert(y, common_type(y, 1.0))
        bound = call(np.add, atol, call(np.multiply, rtol, call(np.absolute, y)))
    if not (is_array(x) or is_array(y)):
        raise unsupported("isclose of two numbers")
    is_near = call(np.less_equal, call(np.absolute, call(np.subtract, x, y)), bound)
    is_near = call(np.logical_and, is_near, call(np.isfinite, y))
    result = call(np.logical_or, is_near, call(np.equal, x, y))
    if not equal_nan:
        return result
    are_nan = call(np.logical_and, call(np.isnan, x), call(np.isnan, y))
    return as_result(in_order(emit("logical_or", result, are_nan), (result,)), "isclose", bool)


def _polyval(p: Any, x: Any) -> Any:
    p, x = as_placeholder(p), as_native(x)
    if p.ndim != 1 or len(p) > MAX_COEFFICIENTS:
        raise unsupported("polyval with coefficients of this shape")
    y = full_like(x, 0)
    for position in range(len(p)):
        y = call(np.add, call(np.multiply, y, x), p._view_at(position))
    return y


def _outer(a: Any, b: Any, out: Any = None) -> Any:
    column, row = reshape(as_placeholder(a), (-1, 1)), reshape(as_placeholder(b), (1, -1))
    return apply(np.multiply, (column, row), out)


def _slope(f: Any, dim: int, step: Any, edge_order: int) -> list[Any]:
    """The gradient's first layer, its inside and its last layer."""

    def part(start: int | None, stop: int | None) -> Any:
        return emit("slice", f, dim, start, stop)

    def difference(after: Any, before: Any, distance: Any) -> Any:
        return call(np.divide, call(np.subtract, after, before), distance)

    def one_sided(start: int, weights: tuple[float, ...]) -> Any:
        a, b, c = (
            call(np.multiply, weight / step, part(place, place + 1 or None))
            for place, weight in enumerate(weights, start)
        )
        return call(np.add, call(np.add, a, b), c)

    inside = difference(part(2, None), part(None, -2), 2.0 * step)
    if edge_order == 2:
        return [one_sided(0, (-1.5, 2.0, -0.5)), inside, one_sided(-3, (0.5, -2.0, 1.5))]
    first = difference(part(1, 2), part(0, 1), step)
    return [first, inside, difference(part(-1, None), part(-2, -1), step)]


def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f, edge_order = as_native(f), known(edge_order)
    f = convert(f, FLOAT64) if type_of(f).kind in "iu" else f
    dims = axis_tuple(tuple(axis) if isinstance(axis, list) else axis, f.ndim)
    steps = (varargs or (1.0,)) * (len(dims) if len(varargs) < 2 else 1)
    if edge_order not in (1, 2) or any(as_array(it).ndim > 0 for it in steps):
        raise unsupported("gradient with coordinates, or of this order")
    results = []
    for dim, step in zip(dims, steps, strict=True):
        if f.shape[dim] <= edge_order:
            raise ValueError("the array is too small for a gradient of this order")
        layers = [convert(it, type_of(f)) for it in _slope(f, dim, step, edge_order)]
        results.append(in_order(emit("cat", layers, dim), (copy_in("K", f),)))
    return results[0] if len(results) == 1 else tuple(results)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: where,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.select: _select,
    np.nan_to_num: _nan_to_num,
    np.isclose: _isclose,
    np.polyval: _polyval,
    np.outer: _outer,
    np.gradient: _gradient,
}
