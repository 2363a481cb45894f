"""NumPy's ufuncs on placeholders. NumPy itself chooses the dtypes, so they keep its meaning."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing import numpy_composed, numpy_indexing, numpy_reductions, placeholders
from ridgeline._tracing.numpy_types import (
    as_placeholder,
    as_result,
    convert,
    emit,
    family_of_result,
    in_order,
    require_target,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.placeholders import is_ndarray
from ridgeline._tracing.symbols import as_number, family_among, is_array
from ridgeline._tracing.tracer import call_library, current, record

# Only those that agree with our operator on every input. `numpy_composed` has the others.
SAME_NAMES = """
    add bitwise_and bitwise_or bitwise_xor ceil copysign cos cosh exp exp2 expm1 floor floor_divide
    fmax fmin fmod hypot isfinite isinf isnan log log10 log1p log2 logaddexp logical_and logical_not
    logical_or logical_xor maximum minimum positive reciprocal remainder signbit sin sinh sqrt
    square tan tanh trunc"""
OPERATORS = {name: name for name in SAME_NAMES.split()} | {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "power": "pow",
    "fabs": "abs",
    "absolute": "abs",
    "rint": "round",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "less": "lt",
    "less_equal": "le",
    "equal": "eq",
    "not_equal": "ne",
    "greater": "gt",
    "greater_equal": "ge",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
}
UFUNCS = {operator: ufunc for ufunc, operator in OPERATORS.items()}
STEMS = {name: stem for stem, name in (*_C.binary_syntax, *_C.comparison_syntax)}
COMPARISONS = {name for _, name in _C.comparison_syntax}


def _takes_number(name: str, position: int) -> bool:
    signatures = (overload["parameters"] for overload in _C.overloads(name, False))
    return any(position < len(it) and "float" in it[position]["accepts"] for it in signatures)


def _divide_whole(name: str, dtype: Any, dividend: Any, divisor: Any) -> Any:
    if dtype.kind == "f":
        result = emit(name, dividend, divisor)
        # A remainder has the divisor's sign, and in NumPy so does one that is zero.
        return emit("copysign", result, divisor) if name == "remainder" else result
    if not is_array(divisor) and divisor != 0:
        return emit(name, dividend, divisor)
    # NumPy gives 0 for a zero divisor, where our operators raise.
    divisor = convert(divisor, dtype, to_array=True)
    is_zero = emit("eq", divisor, 0)
    return emit("where", is_zero, 0, emit(name, dividend, emit("where", is_zero, 1, divisor)))


def _power(name: str, dtype: Any, base: Any, exponent: Any) -> Any:
    if dtype.kind == "i" and is_array(exponent):
        # NumPy raises where an exponent is negative, and our operator does not.
        raise unsupported("power with an array of signed integers as the exponent")
    if dtype.kind == "i" and exponent < 0:
        raise ValueError("integers cannot be raised to a negative power")
    # Our operator has formulas for these, which differ from C's `pow` at zeros and infinities.
    # NumPy has the square root too, but for arrays of float32 and float64 alone.
    takes_root = dtype.itemsize > 2 and is_array(base) and not getattr(base, "_is_scalar", False)
    if not is_array(exponent) and exponent in (-0.5, -2, *(() if takes_root else (0.5,))):
        exponent = convert(exponent, dtype, to_array=True)
    return emit(name, base, exponent)


def _reciprocal(name: str, dtype: Any, operand: Any) -> Any:
    if dtype.kind != "f":
        raise unsupported("reciprocal of integers")
    return emit(name, operand)


def _extreme(name: str, dtype: Any, first: Any, second: Any) -> Any:
    """Of two zeros our operators give the first. So does NumPy, but only in float16."""
    return emit(name, *((first, second) if dtype == np.float16 else (second, first)))


def _unchanged_unless_floating(name: str, dtype: Any, operand: Any) -> Any:
    return emit(name if dtype.kind == "f" else "clone", operand)


# The operators that have NumPy's meaning only with some help. Each takes converted operands.
ADAPTED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("floor_divide", "remainder", "fmod"), _divide_whole),
    **dict.fromkeys(("ceil", "floor", "trunc"), _unchanged_unless_floating),
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin"), _extreme),
    "abs": lambda name, dtype, operand: emit("clone" if dtype.kind == "b" else name, operand),
    "pow": _power,
    "reciprocal": _reciprocal,
    "positive": lambda name, dtype, operand: emit("clone", operand),
}


def _within_range(operands: tuple[Any, ...], types: list[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    """NumPy compares a Python int by its value, even if the array's dtype cannot hold it. Such an
    int compares with each element as the infinity of its sign does."""
    for position, (operand, dtype) in enumerate(zip(operands, types, strict=True)):
        if type_of(operand) is not int or dtype.kind not in "iu":
            continue
        if not np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max:
            infinity = np.inf if operand > 0 else -np.inf
            operands = (*operands[:position], infinity, *operands[position + 1 :])
            return operands, [np.dtype(np.float32)] * 2
    return operands, types


def _compare_across_signs(name: str, operands: list[Any], types: list[Any]) -> Any:
    """NumPy compares int64 with uint64 by value, although no dtype holds both."""
    signed = 0 if types[0].kind == "i" else 1
    arrays = [convert(it, dtype, to_array=True) for it, dtype in zip(operands, types, strict=True)]
    if_negative = bool(getattr(np, UFUNCS[name])(*((-1, 0) if signed == 0 else (0, -1))))
    by_bits = emit(name, *(convert(it, np.dtype(np.uint64)) for it in arrays))
    return emit("where", emit("lt", arrays[signed], 0), if_negative, by_bits)


def _has_set_errors_to_raise() -> bool:
    """Kernels do not raise for floating-point errors, so a function must not count on that."""
    outside: Any = current().context.run(np.geterr)
    return any(action == "raise" != outside[kind] for kind, action in np.geterr().items())


def _operator_of(ufunc: Any) -> str | None:
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    return OPERATORS.get(ufunc.__name__) if is_numpys else None


def _compute(name: str, operands: tuple[Any, ...], types: list[Any]) -> Any:
    """Records the operator `name`, on operands that are yet to be converted to `types`."""
    if name == "pow":  # As a number, the exponent lets our operator choose a formula.
        operands = operands[0], as_number(operands[1])
    elif name in COMPARISONS and not any(type_of(it) == np.dtype(bool) for it in operands):
        operands, types = _within_range(operands, types)
    has_array = any(map(is_array, operands))
    converted = [
        convert(operand, dtype, to_array=not (has_array and _takes_number(name, position)))
        for position, (operand, dtype) in enumerate(zip(operands, types, strict=True))
    ]
    if name in ADAPTED:
        return ADAPTED[name](name, types[0], *converted)
    if name in COMPARISONS and types[0] != types[1]:
        return _compare_across_signs(name, converted, types)
    return emit(name, *converted)


def apply(
    ufunc: Any,
    operands: tuple[Any, ...],
    out: Any = None,
    *,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    name, formula = _operator_of(ufunc), numpy_composed.formula_of(ufunc)
    if name is None and formula is None:
        raise unsupported(ufunc.__name__)
    if _has_set_errors_to_raise():
        raise unsupported('errstate with "raise"')
    # The stricter rules judge a Python number by its value.
    if casting not in ("same_kind", "unsafe") or (dtype is not None and name in COMPARISONS):
        raise unsupported(f"{ufunc.__name__} with this dtype or casting")
    operands = tuple(map(to_operand, operands))
    if out is not None:
        require_target(out)
    elif where is not True:
        raise unsupported(f"{ufunc.__name__} with where but no out")
    out_type = None if out is None else type_of(out)
    fixed = {} if dtype is None else {"signature": (*[None] * ufunc.nin, np.dtype(dtype))}
    given = (*map(type_of, operands), out_type)
    *types, result_type = ufunc.resolve_dtypes(given, casting=casting, **fixed)
    if name is None:
        result = numpy_composed.compute(formula, operands, types)
    else:
        result = _compute(name, operands, types)
    if out is None:
        result = as_result(in_order(result, operands), ufunc.__name__, result_type)
        if family_of_result(operands) == "numpy":
            return result
        if result_type.kind == "b" and name not in ("eq", "ne"):
            raise unsupported(f"{ufunc.__name__} of a tensor, which PyTorch turns into uint8,")
        return record("alias", result, style=Style.internal, family="torch")
    result = convert(as_result(result, ufunc.__name__, result_type), out_type)
    write_where(out, result, where)
    return out


def write_where(target: Any, value: Any, where: Any) -> None:
    """Writes `value`, which has the target's dtype, to the elements that the mask selects."""
    if where is not True:
        mask = as_placeholder(where)
        if type_of(mask).kind != "b":
            raise TypeError("where must be an array of bools")
        value = emit("where", mask, value, target)
    record("copy_", target, value)


def call(ufunc: Any, *operands: Any) -> Any:
    """`ufunc(*operands)`, for the functions that NumPy itself builds from ufuncs."""
    return apply(ufunc, operands)


def _outer(ufunc: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Operands that broadcast to each pair of elements."""
    if family_of_result((a, b)) != "numpy":
        raise unsupported(f"{ufunc.__name__}.outer of a tensor")
    # Before NumPy 2.6, Python's numbers count as arrays here.
    are_numbers_weak = np.add.outer(np.float32(1), 1.0).dtype == np.float32
    if are_numbers_weak and {a.__class__, b.__class__} & {int, float}:
        return a, b
    a, b = as_placeholder(a), as_placeholder(b)
    return a._view_at((..., *[None] * b.ndim)), b


def apply_syntax(name: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    first = operands[0]
    # Only an ndarray is updated in place. `+=` on a scalar, or on a tensor, makes a new object.
    out = first if in_place and is_ndarray(first) else None
    if name == "pow" and is_array(first) and not getattr(first, "_is_scalar", False):
        # NumPy's `**` calls other ufuncs for these, with other dtypes and corner cases.
        exponent = operands[1]
        if type_of(first).kind == "b" and exponent.__class__ is int and exponent == 2:
            return apply(np.square, (first,), out)
        if type_of(first) == np.float16 and exponent.__class__ is float and exponent == 0.5:
            return apply(np.sqrt, (first,), out)
    return apply(getattr(np, UFUNCS[name]), operands, out)


def _apply_method(ufunc: Any, method: str, /, *operands: Any, **kwargs: Any) -> Any:
    out, *other_outs = kwargs.pop("out", (None,))
    if method == "at" and len(operands) == 3:
        return numpy_indexing.at(ufunc, *operands)
    if method in ("reduce", "accumulate") and kwargs.keys() <= {"axis", "dtype", "keepdims"}:
        return getattr(numpy_reductions, method)(ufunc, *operands, out=out, **kwargs)
    if method == "outer":
        operands = _outer(ufunc, *operands)
    elif method != "__call__":
        raise unsupported(f"{ufunc.__name__}.{method}" + " with these arguments" * bool(kwargs))
    if ufunc is np.divmod and not kwargs and out is None and not other_outs:
        return call(np.floor_divide, *operands), call(np.remainder, *operands)
    for key, default in (("order", "K"), ("subok", True)):
        if type(kwargs.get(key)) is type(default) and kwargs[key] == default:
            del kwargs[key]
    if unknown := [key for key in kwargs if key not in ("where", "dtype", "casting")]:
        raise unsupported(f"{ufunc.__name__} with {', '.join(unknown)}")
    name = OPERATORS.get(ufunc.__name__, "")
    # `np.sqrt(2) * tensor` comes here, although outside fuse NumPy leaves it to the tensor.
    is_scalar_first = isinstance(operands[0], np.generic) and out is None and not kwargs
    if name in STEMS and is_scalar_first and family_among(operands) != "numpy":
        return placeholders.apply_syntax(STEMS[name], *operands)
    return apply(ufunc, operands, out, **kwargs)


def intercept(ufunc: Any, method: str, operands: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    ours = functools.partial(_apply_method, ufunc, method)
    return call_library(getattr(ufunc, method), ours, operands, kwargs)
