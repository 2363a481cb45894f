"""The true value of each math function and activation, for accuracy.py to measure against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]
import torch
from torch import Tensor


@dataclass(frozen=True)
class Function:
    # The definition, on mpmath's numbers.
    exact: Callable[..., Any]
    operands: int = 1
    # Calls our operator or PyTorch's, which it is given, on the operands.
    call: Callable[..., Tensor] = lambda operator, *operands: operator(*operands)
    # For a function that cancels: from the operands, the least magnitude whose last place is the
    # unit of its error.
    least_magnitude: Callable[..., Tensor] | None = None
    # In place of PyTorch's operator, where that is no oracle even in float64.
    in_float64: Callable[..., Tensor] | None = None


def softplus(x: Any) -> Any:
    return mp.log1p(mp.exp(x))


def elu(x: Any) -> Any:
    return x if x > 0 else mp.expm1(x)


def selu(x: Any) -> Any:
    alpha, scale = mp.mpf("1.6732632423543772848170"), mp.mpf("1.0507009873554804934193")
    return scale * (x if x > 0 else alpha * mp.expm1(x))


def erfc(x: Any) -> Any:
    """mpmath overflows on the way for the largest floats. Float64 sees no change beyond 100."""
    return mp.erfc(max(-100, min(x, 100)))


def tanh_gelu(x: Any) -> Any:
    return x * mp.sigmoid(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def relu6(x: Any) -> Any:
    return max(0, min(x, 6))


def trunc(x: Any) -> Any:
    return mp.floor(x) if x > 0 else mp.ceil(x)


# mpmath has these under the same names.
SAME_NAMES = """floor ceil sqrt exp expm1 log log10 log1p sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf sigmoid"""

# A key is the operator's name, and then any argument that is not its default.
FUNCTIONS = {
    **{name: Function(getattr(mp, name)) for name in SAME_NAMES.split()},
    "trunc": Function(trunc),
    "round": Function(mp.nint),
    "frac": Function(lambda x: x - trunc(x)),
    "square": Function(lambda x: x * x),
    "reciprocal": Function(lambda x: 1 / x),
    "rsqrt": Function(lambda x: 1 / mp.sqrt(x)),
    "pow": Function(mp.power, operands=2),
    "hypot": Function(mp.hypot, operands=2),
    "atan2": Function(mp.atan2, operands=2),
    "exp2": Function(lambda x: 2**x),
    "log2": Function(lambda x: mp.log(x, 2)),
    "xlogy": Function(lambda x, y: x * mp.log(y), operands=2),
    "logit": Function(lambda x: mp.log(x / (1 - x))),
    "logaddexp": Function(
        lambda a, b: max(a, b) + softplus(-abs(a - b)),
        operands=2,
        least_magnitude=lambda a, b: torch.maximum(a, b).abs(),
    ),
    "deg2rad": Function(mp.radians),
    "rad2deg": Function(mp.degrees),
    "erfc": Function(erfc),
    "lgamma": Function(lambda x: mp.loggamma(x).real, least_magnitude=lambda x: 1.0 * (x < 0)),
    "relu": Function(lambda x: max(x, 0)),
    "relu6": Function(relu6),
    "leaky_relu": Function(lambda x: x if x > 0 else x * 0.01),
    "threshold(0.5, 2)": Function(
        lambda x: x if x > 0.5 else 2, call=lambda operator, x: operator(x, 0.5, 2)
    ),
    "hardtanh": Function(lambda x: max(-1, min(x, 1))),
    "hardsigmoid": Function(lambda x: mp.mpf(relu6(x + 3)) / 6),
    "hardswish": Function(lambda x: x * relu6(x + 3) / 6),
    "hardshrink": Function(lambda x: x if abs(x) > 0.5 else 0),
    "softshrink": Function(
        lambda x: mp.sign(x) * max(abs(x) - 0.5, 0),
        # The sign of PyTorch's zero depends on the element's position.
        in_float64=lambda x: torch.nn.functional.softshrink(x).copysign(x),
    ),
    "elu": Function(elu),
    "celu": Function(elu),
    "selu": Function(selu),
    "gelu": Function(lambda x: x * erfc(-x / mp.sqrt(2)) / 2, least_magnitude=torch.abs),
    'gelu(approximate="tanh")': Function(
        tanh_gelu,
        call=lambda operator, x: operator(x, approximate="tanh"),
        least_magnitude=torch.abs,
    ),
    "silu": Function(
        lambda x: x * mp.sigmoid(x),
        least_magnitude=lambda x: 2.0**-100 * (x < -88.7) * (x.dtype != torch.float64),
    ),
    "mish": Function(lambda x: x * mp.tanh(softplus(x))),
    "softplus": Function(lambda x: x if x > 20 else softplus(x)),
    "logsigmoid": Function(lambda x: -softplus(-x)),
    "glu": Function(
        lambda a, b: a * mp.sigmoid(b),
        operands=2,
        call=lambda operator, a, b: operator(torch.cat([a, b])),
        least_magnitude=lambda a, b: a.double().abs() * smallest_normal_in_computing(a.dtype),
    ),
}


def smallest_normal_in_computing(dtype: torch.dtype) -> float:
    return torch.finfo(torch.promote_types(dtype, torch.float32)).smallest_normal


def operator_of(name: str) -> str:
    return name.partition("(")[0]
