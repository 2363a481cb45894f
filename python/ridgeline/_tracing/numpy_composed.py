"""The ufuncs of NumPy and of `scipy.special` that no single operator of ours agrees with.

Each formula takes arrays of the loop's dtype, which is never float16.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline._tracing.numpy_types import convert, emit, is_supported, type_of, unsupported

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# SciPy's erfc gives 0 once exp(-x * x) is below the reciprocal of the largest float64.
ERFC_UNDERFLOWS = math.sqrt(math.log(sys.float_info.max))
# SciPy's gammaln is infinite above this, which is a little before the true value overflows.
GAMMALN_OVERFLOWS = 2.556348e305


def _nan_kept(x: Any, result: Any) -> Any:
    return emit("where", emit("isnan", x), x, result)


def _sign(x: Any) -> Any:
    return _nan_kept(x, emit("sign", x)) if type_of(x).kind == "f" else emit("sign", x)


def _scaled_like(ufunc: Any) -> Callable[..., Any]:
    """NumPy rounds the factor between the units in the array's own dtype."""
    return lambda x: emit("mul", x, ufunc(type_of(x).type(1)).item())


def _in_float64(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: convert(formula(convert(x, FLOAT64)), type_of(x))


def _cbrt(x: Any) -> Any:
    """A third is not a float, so the power is off by many bits. A step of Newton's repairs it."""
    size = emit("abs", x)
    root = emit("pow", size, 1 / 3)
    excess = emit("sub", root, emit("div", size, emit("square", root)))
    better = emit("sub", root, emit("div", excess, 3))
    return emit("copysign", emit("where", emit("isnan", better), size, better), x)


def _heaviside(x: Any, at_zero: Any) -> Any:
    step = convert(emit("gt", x, 0), type_of(x))
    return _nan_kept(x, emit("where", emit("eq", x, 0), at_zero, step))


def _logaddexp2(a: Any, b: Any) -> Any:
    ratio = emit("exp2", emit("neg", emit("abs", emit("sub", a, b))))
    rest = emit("mul", emit("log1p", ratio), math.log2(math.e))
    # Two equal infinities have no difference.
    return emit("add", emit("maximum", a, b), emit("where", emit("eq", a, b), 1, rest))


def _erfc(x: Any) -> Any:
    return emit("where", emit("gt", x, ERFC_UNDERFLOWS), 0, emit("erfc", x))


def _expit(x: Any) -> Any:
    """Unlike our sigmoid, this is 0 as soon as the exponential overflows."""
    return emit("reciprocal", emit("add", emit("exp", emit("neg", x)), 1))


def _ndtr(x: Any) -> Any:
    return emit("mul", _erfc(emit("mul", x, -math.sqrt(0.5))), 0.5)


def _gammaln(x: Any) -> Any:
    """SciPy's overflows by way of 1 / x near 0, and gives an infinity back as it is."""
    result = emit("lgamma", x)
    if type_of(x) == FLOAT64:
        is_tiny = emit("le", emit("abs", x), 1 / sys.float_info.max)
        overflows = emit("logical_or", is_tiny, emit("gt", x, GAMMALN_OVERFLOWS))
        result = emit("where", overflows, math.inf, result)
    return emit("where", emit("isinf", x), x, result)


def _xlog1py(x: Any, y: Any) -> Any:
    is_zero = emit("logical_and", emit("eq", x, 0), emit("eq", y, y))
    # Our log1p may miss the last bit of a subnormal, which `x` would magnify.
    is_tiny = emit("lt", emit("abs", y), float(np.finfo(type_of(y)).eps) ** 2)
    logarithm = emit("where", is_tiny, y, emit("log1p", y))
    return emit("where", is_zero, 0, emit("mul", x, logarithm))


FORMULAS: dict[str, dict[str, Callable[..., Any]]] = {
    "numpy": {
        "sign": _sign,
        "conjugate": functools.partial(emit, "clone"),
        **dict.fromkeys(("radians", "deg2rad"), _scaled_like(np.deg2rad)),
        **dict.fromkeys(("degrees", "rad2deg"), _scaled_like(np.rad2deg)),
        "float_power": functools.partial(emit, "pow"),
        "cbrt": _in_float64(_cbrt),
        "heaviside": _heaviside,
        "logaddexp2": _logaddexp2,
    },
    "scipy.special": {
        **{name: functools.partial(emit, name) for name in ("erf", "logit", "xlogy")},
        "erfc": _erfc,
        "expit": _expit,
        # The tail magnifies the rounding of the scaled argument, so SciPy too does it in float64.
        "ndtr": _in_float64(_ndtr),
        "gammaln": _gammaln,
        "xlog1py": _xlog1py,
    },
}


def formula_of(ufunc: Any) -> Any:
    """None if there is none. A ufunc of SciPy's can come here only once SciPy is imported."""
    name = ufunc.__name__
    for module, formulas in FORMULAS.items():
        if getattr(sys.modules.get(module), name, None) is ufunc:
            return formulas.get(name)
    return None


def compute(formula: Callable[..., Any], operands: tuple[Any, ...], types: list[Any]) -> Any:
    """Like NumPy, this computes float16 in float32 and rounds once."""
    dtype = types[0]
    if not is_supported(dtype):
        raise unsupported(f"ufunc on {dtype}")
    arrays = [convert(it, dtype, to_array=True) for it in operands]
    if dtype != np.float16:
        return formula(*arrays)
    return convert(formula(*(convert(it, FLOAT32) for it in arrays)), dtype)
