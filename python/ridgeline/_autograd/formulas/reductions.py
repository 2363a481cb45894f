"""The derivatives of reductions and scans.

A formula that looks for the elements which equal a result computes that result itself. The saved
one may differ in its last bit from what the elements, computed again, would give.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ridgeline._autograd.formulas.table import (
    define,
    dim_of,
    dims_of,
    positions,
    refuse_second_derivative,
    zeros,
)
from ridgeline._autograd.steps import op
from ridgeline._tracing.symbols import read

# The operators whose result is usually far smaller than their input, and takes a pass over it.
REDUCTIONS = {
    *("sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "any", "all"),
    *("var", "std", "var_mean", "logsumexp", "vector_norm", "norm", "linalg_norm"),
}


def _kept(reduced: Any, rank: int, dim: Any) -> Any:
    """With size 1 in each reduced dimension, so that it broadcasts to the input."""
    for it in dims_of(dim, rank) if reduced.ndim < rank else ():
        reduced = op.unsqueeze(reduced, it)
    return reduced


def _count(shape: Sequence[Any], dim: Any) -> Any:
    return math.prod(shape[it] for it in dims_of(dim, len(shape)))


def _over(name: str, x: Any, dim: Any) -> Any:
    return getattr(op, name)(x, dims_of(dim, x.ndim), True)


def _sum(g: Any, shape: Any, dim: Any = None) -> Any:
    return op.expand(_kept(g, len(shape), dim), tuple(shape))


def _mean(g: Any, shape: Any, dim: Any = None) -> Any:
    return _sum(g / _count(shape, dim), shape, dim)


def _prod(g: Any, input: Any, dim: Any = None) -> Any:
    """With one zero among the factors, only that one has a gradient."""
    is_zero = input == 0
    factors = op.where(is_zero, 1, input)
    product = op.prod(factors) if dim is None else op.prod(factors, dim, True)
    others = op.where(_over("sum", is_zero, dim) == is_zero, product / factors, 0)
    return refuse_second_derivative("prod", _kept(g, input.ndim, dim) * others)


def _shared(g: Any, is_best: Any, dim: Any) -> Any:
    return _kept(g, is_best.ndim, dim) / _over("sum", is_best, dim) * is_best


def _define_extreme(name: str) -> None:
    def of_all(g: Any, input: Any) -> Any:
        is_best = (input == _over(f"a{name}", input, None)) | op.isnan(input)
        return op.where(is_best, g / op.sum(is_best), 0)

    def along(g: Any, input: Any, dim: Any) -> Any:
        return _shared(g, input == _over(f"a{name}", input, dim), dim)

    define(name, input=of_all)
    define(f"a{name}", input=along)


def _at_index(g: Any, second: Any, shape: Any, dim: Any) -> Any:
    if not (rank := len(shape)):
        return g
    along = [it if d == dim_of(dim, rank) else 1 for d, it in enumerate(shape)]
    return op.where(positions(along, g) == _kept(second, rank, dim), _kept(g, rank, dim), 0)


def _var(g: Any, input: Any, dim: Any = None, unbiased: Any = True, correction: Any = None) -> Any:
    freedom = _count(input.shape, dim) - (int(unbiased) if correction is None else correction)
    scale = _kept(2 * g / max(freedom, 0), input.ndim, dim)
    return scale * (input - _over("mean", input, dim))


def _std(
    g: Any, input: Any, result: Any, dim: Any = None, unbiased: Any = True, correction: Any = None
) -> Any:
    return _var(op.where(result == 0, 0, g / (2 * result)), input, dim, unbiased, correction)


def _var_mean(
    gs: Any, input: Any, dim: Any = None, unbiased: Any = True, correction: Any = None
) -> Any:
    of_variance = 0 if gs[0] is None else _var(gs[0], input, dim, unbiased, correction)
    return of_variance + (0 if gs[1] is None else _mean(gs[1], input.shape, dim))


def _norm(g: Any, input: Any, result: Any, dim: Any = None, ord: Any = None, p: Any = None) -> Any:
    order = read(next((it for it in (ord, p) if it is not None and not isinstance(it, str)), 2))
    size, sign = op.abs(input), op.sign(input)
    if math.isinf(order):
        is_best = (size == _over("amax" if order > 0 else "amin", size, dim)) | op.isnan(size)
        return sign * _shared(g, is_best, dim)
    g, norm = _kept(g, input.ndim, dim), _kept(result, input.ndim, dim)
    if order == 0:
        return None
    if order == 1:
        return g * sign
    if order == 2:
        return input * op.where(norm == 0, 0, g / norm)
    slope = op.where(input == 0, 0, sign * op.pow(size, order - 1))
    scale = g * op.pow(norm, 1 - order)
    return slope * (scale if order < 1 else op.where(norm == 0, 0, scale))


def _logsumexp(g: Any, input: Any, result: Any, dim: Any) -> Any:
    return _kept(g, input.ndim, dim) * op.exp(input - _kept(result, input.ndim, dim))


define("sum", input=_sum)
define("sum_to_size", input=lambda g, shape: _undo_sum_to_size(g, shape))
define("mean", input=_mean)
define("prod", input=_prod)
_define_extreme("max")
_define_extreme("min")
define("max.dim min.dim", input=_at_index)
define("var", input=_var)
define("std", input=_std)
define("var_mean", input=_var_mean)
define("vector_norm norm linalg_norm frobenius_norm", input=_norm)
define("logsumexp", input=_logsumexp)


def _undo_sum_to_size(g: Any, shape: Any) -> Any:
    for _ in range(g.ndim - len(shape)):
        g = op.squeeze(g, 0)
    return op.expand(g, tuple(shape))


def _backwards(scan: Any, x: Any, dim: Any) -> Any:
    return op.flip(scan(op.flip(x, (dim,)), dim), (dim,))


def _cumprod(g: Any, input: Any, dim: Any) -> Any:
    """No factor after the first zero has a gradient, and that zero cannot be divided by."""
    is_zero = input == 0
    zeros_so_far = op.cumsum(is_zero, dim)
    is_first = is_zero & (zeros_so_far == 1)
    factors = op.where(is_first, 1, input)
    terms = g * op.cumprod(factors, dim)
    before = _backwards(op.cumsum, op.where(zeros_so_far == 0, terms, 0), dim) / factors
    at_first = op.where(is_first, _backwards(op.cumsum, terms, dim), 0)
    return refuse_second_derivative("cumprod", op.where(zeros_so_far == 0, before, at_first))


def _logcumsumexp(g: Any, input: Any, result: Any, dim: Any) -> Any:
    """The positive and the negative terms are each summed as logarithms, which cannot overflow."""
    lowest = torch.finfo(g.dtype).min

    def total(part: Any) -> Any:
        logs = op.where(part > 0, op.log(part), lowest) - result
        return op.exp(_backwards(op.logcumsumexp, logs, dim) + input)

    return refuse_second_derivative("logcumsumexp", total(g) - total(-g))


define("cumsum", input=lambda g, dim: _backwards(op.cumsum, g, dim))
define("cumprod", input=_cumprod)
define("logcumsumexp", input=_logcumsumexp)
define(
    "cummax cummin",
    input=lambda g, second, shape, dim: op.scatter_add(zeros(shape, g), dim, second, g),
)
