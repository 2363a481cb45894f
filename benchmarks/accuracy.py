#!/usr/bin/env python3
"""Measures the worst error of each math function, in units in the last place of the true result.

The truth for float64 is mpmath's, at 40 digits, and for the narrower dtypes it is PyTorch's
float64. The exit status is 1 if an error passes its bound in docs/accuracy.md.
"""

import argparse
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import mpmath  # type: ignore[import-untyped]
import torch
from math_functions import FUNCTIONS, Function, operator_of
from torch import Tensor

import ridgeline as rl

# In the order of the columns in docs/accuracy.md.
DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
BLOCK = 1 << 18
# Functions cancel, change formula, overflow or underflow beside these and their negatives.
LANDMARKS = (0.25, 0.5, 1, math.pi / 2, 2, 3, math.pi, 20, 87, 88.7, 103.9, 709.8, 745.1)


def stated_bounds() -> dict[str, dict[torch.dtype, float]]:
    """The table in docs/accuracy.md, which is the only copy of the bounds."""
    bounds = {}
    for line in (Path(__file__).parents[1] / "docs/accuracy.md").read_text().splitlines():
        cells = line.split("|")[1:-1]
        if len(cells) > len(DTYPES):
            for name in re.findall("`(.+?)`", cells[0]):
                bounds[name] = dict(zip(DTYPES, map(float, cells[1:]), strict=False))
    return bounds


def last_place(magnitude: Tensor, dtype: torch.dtype) -> Tensor:
    """The distance between the numbers of `dtype` around each float64."""
    info = torch.finfo(dtype)
    inside = magnitude.abs().clamp_(info.smallest_normal, info.max)
    return (inside.view(torch.int64) & (0x7FF << 52)).view(torch.float64).mul_(info.eps)


def errors_in_ulps(actual: Tensor, truth: Tensor, least: Tensor | None = None) -> Tensor:
    """A NaN, an infinity or a zero's sign that is wrong counts as infinite. `least` is the least
    magnitude whose last place is the unit."""
    magnitude = truth if least is None else torch.fmax(truth.abs(), least)
    errors = (actual - truth).abs_().div_(last_place(magnitude, actual.dtype))
    rounded = truth.to(actual.dtype)
    is_same = (actual == rounded) & (actual.signbit() == rounded.signbit())
    is_same |= actual.isnan() & truth.isnan()
    is_special = ~rounded.isfinite() | (magnitude == 0)
    errors.nan_to_num_(math.inf, math.inf).masked_fill_(is_special, math.inf)
    return errors.masked_fill_(is_special & is_same, 0)


def special_values(dtype: torch.dtype) -> Tensor:
    info = torch.finfo(dtype)
    sizes = [0, info.smallest_normal * info.eps, info.smallest_normal, 0.5, 1, 2, 3, info.max]
    values = torch.tensor([*sizes, math.inf, math.nan], dtype=torch.float64).to(dtype)
    return torch.cat([values, -values])


def random_values(dtype: torch.dtype, count: int, generator: torch.Generator) -> Tensor:
    """A quarter each: of any magnitude, of usual ones, evenly spread, and beside a landmark."""

    def between(low: float, high: float) -> Tensor:
        return torch.empty(count // 4, dtype=torch.float64).uniform_(low, high, generator=generator)

    def among(*choices: float) -> Tensor:
        return torch.tensor(choices, dtype=torch.float64)[between(0, len(choices)).long()]

    info = torch.finfo(dtype)
    parts = [
        between(math.log2(info.smallest_normal * info.eps), math.log2(info.max)).exp2(),
        between(-60, 10).exp2(),
        between(0, 1) * among(1, 10, 110, 760),
        among(*LANDMARKS) * (1 + among(-1, 1) * between(math.log2(info.eps), -2).exp2()),
    ]
    return torch.cat([part * among(-1, 1) for part in parts]).to(dtype)


def second_operands(x: Tensor, generator: torch.Generator) -> Tensor:
    """Of the first one's magnitude, small, small and whole, or unrelated."""
    normal = torch.randn(x.shape, generator=generator, dtype=torch.float64)
    shuffled = x[torch.randperm(len(x), generator=generator)].double()
    kinds = torch.stack([normal * x, normal * 3, (normal * 3).round(), shuffled])
    return kinds.gather(0, torch.randint(4, (1, len(x)), generator=generator))[0].to(x.dtype)


def first_operands(
    dtype: torch.dtype, step: int, count: int, generator: torch.Generator
) -> Iterator[Tensor]:
    """Every value of a half type, every `step`th float32, and `count` random wider values."""
    if dtype.itemsize == 2:
        yield torch.arange(-(1 << 15), 1 << 15).to(torch.int16).view(dtype)
        return
    yield random_values(dtype, count, generator)
    if dtype == torch.float32:
        for start in range(-(1 << 31), 1 << 31, BLOCK * step):
            stop = min(start + BLOCK * step, 1 << 31)
            yield torch.arange(start, stop, step).to(torch.int32).view(dtype)


def operand_blocks(
    function: Function, dtype: torch.dtype, step: int, count: int
) -> Iterator[list[Tensor]]:
    generator = torch.Generator().manual_seed(0)
    grid = torch.meshgrid([special_values(dtype)] * function.operands, indexing="ij")
    yield [axis.flatten() for axis in grid]
    for x in first_operands(dtype, step, count, generator):
        yield [x] if function.operands == 1 else [x, second_operands(x, generator)]


def exact_error(
    function: Function, operands: list[float], actual: float, least: float, theirs: float
) -> float | None:
    """Of one float64 result. None where the truth is no real number, or has a sign of zero."""
    # mpmath has no sign of zero. But where PyTorch gives zero, it may only have underflowed early.
    if not all(math.isfinite(it) and (it != 0 or theirs == 0) for it in operands):
        return None
    try:
        truth = mpmath.mpmathify(function.exact(*map(mpmath.mpf, operands)))
    except (ValueError, ZeroDivisionError):  # A pole.
        return None
    if truth.imag != 0 or truth == 0 or not mpmath.isfinite(truth):
        return None
    rounded = float(truth.real)
    if math.isinf(rounded) or not math.isfinite(actual):
        return 0 if actual == rounded else math.inf
    return float(abs(actual - truth) / math.ulp(max(abs(rounded), least)))


def errors_of(name: str, operands: list[Tensor]) -> Tensor:
    function, operator = FUNCTIONS[name], operator_of(name)
    actual = function.call(getattr(rl, operator), *operands)
    wide = [it.double() for it in operands]
    theirs = getattr(torch, operator, None) or getattr(torch.nn.functional, operator)
    truth = function.in_float64(*wide) if function.in_float64 else function.call(theirs, *wide)
    least = function.least_magnitude(*operands).double() if function.least_magnitude else None
    errors = errors_in_ulps(actual, truth, least)
    if actual.dtype != torch.float64:
        return errors
    # PyTorch remains the truth only for infinities, NaN and the signs of zeros.
    floors = torch.zeros_like(truth) if least is None else least
    with mpmath.workdps(40):
        for i, row in enumerate(torch.stack([*operands, actual, floors, truth], 1).tolist()):
            if (error := exact_error(function, row[:-3], *row[-3:])) is not None:
                errors[i] = error
    return errors


def worst_error(name: str, dtype: torch.dtype, step: int, count: int) -> tuple[float, list[float]]:
    """The error, and the operands that give it. See `first_operands` for what is tried."""
    worst: tuple[float, list[float]] = (0.0, [])
    for operands in operand_blocks(FUNCTIONS[name], dtype, step, count):
        error, at = errors_of(name, operands).max(0)
        if error.item() > worst[0]:
            worst = (error.item(), [it[at].item() for it in operands])
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUNCTION", help="by default, all")
    parser.add_argument("--exhaustive", action="store_true", help="every float32, not every 251st")
    flags = parser.parse_args()
    if unknown := set(flags.names) - set(FUNCTIONS):
        parser.error(f"no function is named {min(unknown)}; they are {', '.join(FUNCTIONS)}")
    bounds, kept = stated_bounds(), True
    print("| Function | float16 | bfloat16 | float32 | float64 |\n|---|--:|--:|--:|--:|")
    for name in flags.names or FUNCTIONS:
        cells = []
        for dtype in DTYPES:
            error, operands = worst_error(name, dtype, 1 if flags.exhaustive else 251, 20_000)
            holds = error <= bounds[name][dtype]
            cells.append(f"{error:.2f}" + ("" if holds else f", over its bound at {operands}"))
            kept &= holds
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
