"""The calls that a kernel does not speed up, or not unless it fuses them with other work."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgeline import _C
from ridgeline._tracing.symbols import as_number, is_array

# The names are of NumPy's functions and methods, and of the functions for Python's syntax.

# For integers and a single divisor, NumPy multiplies by a reciprocal, and we divide.
QUOTIENTS = ("floor_divide", "floordiv", "ifloordiv")
# Over a whole array NumPy stops early, or has a loop or BLAS made for it.
SEARCHES = ("any", "all", "argmax", "argmin", "count_nonzero", "norm", "vector_norm")
# With AVX-512 NumPy has Intel's SVML, which on one thread is two to four times as fast as SLEEF.
POWERS = ("power", "pow", "ipow")
IN_SVML = (
    *("tan", "arctan", "arctan2", "sinh", "cosh", "arcsinh", "arccosh", "arctanh"),
    *("tanh", "expm1", "log1p", "cbrt", *POWERS),
)
# These do not call SLEEF.
INLINED = {"float32": ("tanh",), "float64": ("expm1", "log1p", *POWERS)}
THREADS_TO_BEAT_SVML = 4
# NumPy writes only the rows that a mask selects, and a kernel rewrites them all.
LONGEST_MASKED_ROW = 8
# Our operator has a formula for these.
CHEAP_EXPONENTS = (2, 3, 0.5, -1, 1, 0)


def _has_svml() -> bool:
    target = np.lib.introspect.opt_func_info("^sinh$")["sinh"]["dd"]["current"]
    return re.match("AVX512|X86_V4", target) is not None


def _mask_of(index: Any) -> Any:
    items = index if type(index) is tuple else (index,)
    return next((it for it in items if is_array(it) and it.dtype.kind == "b"), None)


def is_faster_in_numpy(name: str, operands: Sequence[Any]) -> bool:
    """Whether NumPy may even beat a kernel that has other work to do."""
    mask = _mask_of(operands[1]) if name == "setitem" else None
    return mask is not None and operands[0].size > LONGEST_MASKED_ROW * mask.size


def is_as_fast_in_numpy(name: str, operands: Sequence[Any], results: Sequence[Any]) -> bool:
    """The operands and results are placeholders, so the answer guards the numbers that it needs."""
    if name in QUOTIENTS:
        return bool(results[0].dtype.kind in "iu") and not (
            is_array(operands[1]) and operands[1].ndim
        )
    if name == "setitem":
        return _mask_of(operands[1]) is not None  # It skips quickly over a mask that is sparse.
    if name in SEARCHES:
        return bool(results[0].ndim == 0)
    if name not in IN_SVML or name in INLINED.get(results[0].dtype.name, IN_SVML):
        return False
    exponent = as_number(operands[1]) if name in POWERS else None
    if exponent is not None and not is_array(exponent) and exponent in CHEAP_EXPONENTS:
        return False
    return _C.get_num_threads() < THREADS_TO_BEAT_SVML and _has_svml()
