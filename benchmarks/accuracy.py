#!/usr/bin/env python3
"""Measures the worst error of each math function, in units in the last place of the true result.

The truth for float32 is PyTorch's float64, and for float64 it is mpmath's, at 40 digits. The exit
status is 1 if a float32 function with a promised bound passes it.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import mpmath  # type: ignore[import-untyped]
import torch

import ridgeline as rl

PROMISED_ULPS = dict.fromkeys(["exp", "log", "tanh", "erf", "sigmoid"], 4)
BLOCK = 1 << 18

EXACT: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(mpmath, name)
        for name in (
            *("exp", "log", "tanh", "erf", "sigmoid", "expm1", "log10", "log1p", "sqrt", "erfc"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh"),
            *("atanh", "atan2", "hypot"),
        )
    },
    "exp2": lambda x: 2**x,
    "log2": lambda x: mpmath.log(x, 2),
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "pow": mpmath.power,
    "lgamma": lambda x: mpmath.loggamma(x).real,
    "elu": lambda x: x if x > 0 else mpmath.expm1(x),
    "silu": lambda x: x * mpmath.sigmoid(x),
    "softplus": lambda x: x if x > 20 else mpmath.log1p(mpmath.exp(x)),
    "logsigmoid": lambda x: -mpmath.log1p(mpmath.exp(-x)),
    "mish": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
}
BINARY = {"atan2", "hypot", "pow"}


def errors_in_ulps(actual: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """For float32 results. A NaN, an infinity or a zero's sign that is wrong counts as infinite."""
    exponent = truth.view(torch.int64) & (0x7FF << 52)
    unit = exponent.view(torch.float64).clamp_(2.0**-126, 2.0**127).mul_(2.0**-23)
    errors = (actual - truth).abs_().div_(unit)
    rounded = truth.float()
    is_same = (actual.view(torch.int32) == rounded.view(torch.int32)) | (
        actual.isnan() & truth.isnan()
    )
    is_special = ~rounded.isfinite() | (truth == 0)
    errors.nan_to_num_(math.inf, math.inf).masked_fill_(is_special, math.inf)
    return errors.masked_fill_(is_special & is_same, 0)


def float32_blocks(step: int) -> Iterator[torch.Tensor]:
    """Every `step`th bit pattern, after the values that are special."""
    ends = torch.tensor([0, 1e-45, 1.1754944e-38, 1, 3.4028235e38, math.inf, math.nan])
    yield torch.cat([ends, -ends])
    for start in range(-(1 << 31), 1 << 31, BLOCK * step):
        stop = min(start + BLOCK * step, 1 << 31)
        yield torch.arange(start, stop, step).to(torch.int32).view(torch.float32)


def worst_float32(name: str, step: int) -> tuple[float, str]:
    """The error, and the arguments that give it."""
    theirs = getattr(torch, name, None) or getattr(torch.nn.functional, name)
    worst = (0.0, "")
    generator = torch.Generator().manual_seed(0)
    for x in float32_blocks(step):
        operands = [x]
        if name in BINARY:
            others = torch.randn(x.shape, generator=generator)
            operands.append(others * 3 if name == "pow" else others * x)
        truth = theirs(*(operand.double() for operand in operands))
        error, at = errors_in_ulps(getattr(rl, name)(*operands), truth).max(0)
        worst = max(worst, (error.item(), ", ".join(f"{it[at].item():.9g}" for it in operands)))
    return worst


def worst_float64(name: str, count: int) -> float:
    """Over magnitudes from 1e-6 to 700, where the result is real and finite."""
    generator = torch.Generator().manual_seed(0)
    shape = (2 if name in BINARY else 1, count)
    exponents = torch.empty(shape, dtype=torch.float64).uniform_(-6, 2.84, generator=generator)
    operands = 10**exponents * torch.randn(shape, generator=generator).sign()
    worst = 0.0
    with mpmath.workdps(40):
        results = getattr(rl, name)(*operands).tolist()
        for actual, arguments in zip(results, operands.T.tolist(), strict=True):
            truth = EXACT[name](*map(mpmath.mpf, arguments))
            if truth.imag == 0 and math.isfinite(truth):
                error = float(abs(actual - truth) / math.ulp(float(truth)))
                worst = max(worst, math.inf if math.isnan(error) else error)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUNCTION", help="by default, all")
    parser.add_argument("--exhaustive", action="store_true", help="every float32, not every 251st")
    flags = parser.parse_args()
    if unknown := set(flags.names) - set(EXACT):
        parser.error(f"no function is named {min(unknown)}; they are {', '.join(EXACT)}")
    print("| Function | float32 | at | float64 |\n|---|--:|---|--:|")
    kept = True
    for name in flags.names or EXACT:
        error, where = worst_float32(name, 1 if flags.exhaustive else 251)
        kept &= error <= PROMISED_ULPS.get(name, math.inf)
        print(
            f"| `{name}` | {error:.2f} | {where} | {worst_float64(name, 20000):.2f} |", flush=True
        )
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
