"""NumPy's ufuncs on placeholders. NumPy itself chooses the dtypes, so they keep its meaning."""

from typing import Any

import numpy as np

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing import placeholders
from ridgeline._tracing.placeholders import Number, Placeholder, family_among, record

# Only those that agree with our operator on every input. `sign`, for one, differs on NaN.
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
SYNTAX = {name for _, name in (*_C.binary_syntax, *_C.comparison_syntax)}


def unsupported(what: str) -> TypeError:
    return TypeError(
        f"NumPy's {what} is not supported inside fuse; ridgeline's functions take NumPy's arrays "
        "too, with PyTorch's meaning"
    )


def to_numpy_dtype(dtype: object) -> Any:
    return np.dtype(str(dtype).rpartition(".")[2])


def type_of(operand: Any) -> Any:
    """A dtype, or `int` or `float` for a Python number, which takes the other operands' dtype."""
    if isinstance(operand, Placeholder):
        return to_numpy_dtype(operand._known().dtype)
    if isinstance(operand, np.generic | np.ndarray):
        return operand.dtype
    if _C.family_of(operand):
        return to_numpy_dtype(operand.dtype)
    kind = operand._traced.kind if isinstance(operand, Number) else "".join(_C.kind_names(operand))
    if kind not in ("bool", "int", "float"):
        raise unsupported(f"conversion of a {type(operand).__name__} to an array")
    return {"bool": np.dtype(bool), "int": int, "float": float}[kind]


def convert(operand: Any, dtype: Any, *, to_array: bool = False) -> Any:
    """The operand with NumPy's value for it in `dtype`. Numbers stay numbers where they can."""
    if placeholders.is_array(operand):
        return operand if type_of(operand) == dtype else record("to", operand, dtype)
    if not isinstance(operand, Number):
        operand = dtype.type(operand).item()
    elif dtype.kind in "iu":
        if operand._traced.kind == "int":
            operand = record("tracer::fit", operand, dtype, style=Style.internal)
    elif dtype.itemsize < 4:
        to_array = True  # Some operators would keep more of its precision.
    if not to_array:
        return operand
    array = record("prim::NumToTensor", operand, style=Style.internal, family="numpy")
    return record("to", array, dtype)


def as_result(result: Placeholder, what: str, dtype: Any) -> Any:
    if type_of(result) != dtype:
        raise unsupported(f"{what} with a result of dtype {dtype}")
    result._is_scalar = result._family == "numpy" and result.ndim == 0
    return result


def _takes_number(name: str, position: int) -> bool:
    rows = (row["parameters"] for row in _C.overloads(name, False))
    return any(position < len(row) and "float" in row[position]["accepts"] for row in rows)


def apply(ufunc: Any, operands: tuple[Any, ...], out: Any = None) -> Any:
    name = OPERATORS.get(ufunc.__name__, "")
    if name not in _C.functions or getattr(np, ufunc.__name__) is not ufunc:
        raise unsupported(ufunc.__name__)
    out_type = None if out is None else type_of(out)
    *types, result_type = ufunc.resolve_dtypes((*map(type_of, operands), out_type))
    has_array = any(map(placeholders.is_array, operands))
    converted = [
        convert(operand, dtype, to_array=not (has_array and _takes_number(name, position)))
        for position, (operand, dtype) in enumerate(zip(operands, types, strict=True))
    ]
    if name == "pow" and result_type.kind == "i" and placeholders.is_array(converted[1]):
        # NumPy raises where an exponent is negative, and our operator does not.
        raise unsupported("power with an array of signed integers as the exponent")
    result = record(name, *converted, family=family_among(operands) or "numpy")
    result = as_result(result, ufunc.__name__, result_type)
    return result if out is None else record("copy_", out, result)


def apply_syntax(name: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    # NumPy's scalars cannot change, so `+=` on one makes another.
    out = operands[0] if in_place and not operands[0]._is_scalar else None
    return apply(getattr(np, UFUNCS[name]), operands, out)


def intercept(ufunc: Any, method: str, operands: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    (out, *_) = kwargs.pop("out", (None,))
    if method != "__call__":
        raise unsupported(f"{ufunc.__name__}.{method}")
    if kwargs:
        raise unsupported(f"{ufunc.__name__} with {', '.join(kwargs)}")
    name = OPERATORS.get(ufunc.__name__, "")
    # `np.sqrt(2) * tensor` comes here, although outside fuse NumPy leaves it to the tensor.
    is_scalar_first = isinstance(operands[0], np.generic) and out is None
    if name in SYNTAX and is_scalar_first and family_among(operands) != "numpy":
        return placeholders.apply_syntax(name, *operands)
    return apply(ufunc, operands, out)
