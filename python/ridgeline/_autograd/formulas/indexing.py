"""The derivatives of gathers and scatters. Each one's is the other."""

import math
from typing import Any

import torch

from ridgeline._autograd.formulas.shapes import by_positions
from ridgeline._autograd.formulas.table import (
    define,
    dim_of,
    refuse_second_derivative,
    same_gradient,
    zeros,
)
from ridgeline._autograd.steps import op

# `scatter`'s names for what `scatter_reduce` does.
REDUCTIONS = {"add": "sum", "multiply": "prod"}


def _refuse_sparse(is_sparse: Any, name: str) -> None:
    if is_sparse:
        raise RuntimeError(f"inside fuse, {name} cannot give a sparse gradient")


def _gather(g: Any, shape: Any, dim: Any, index: Any, sparse_grad: Any) -> Any:
    _refuse_sparse(sparse_grad, "gather")
    return op.scatter_add(zeros(shape, g), dim, index, g)


def _embedding(
    g: Any, shape: Any, indices: Any, padding_idx: Any, scale_grad_by_freq: Any, sparse: Any
) -> Any:
    _refuse_sparse(sparse, "embedding")
    return op.embedding_dense_backward(g, indices, shape[0], padding_idx, scale_grad_by_freq)


def _take(g: Any, shape: Any, index: Any) -> Any:
    return op.put(zeros(shape, g), index, g, True)


def _take_along_dim(g: Any, shape: Any, indices: Any, dim: Any) -> Any:
    if dim is None:
        return _take(g, shape, indices)
    dim = dim_of(dim, g.ndim)
    sizes = [shape[d] if d == dim else it for d, it in enumerate(g.shape)]
    indices = op.where(indices < 0, indices + shape[dim], indices)
    return op.scatter_add(zeros(sizes, g), dim, op.expand(indices, tuple(g.shape)), g)


def _values(g: Any, indices: Any, shape: Any) -> Any:
    """A mask selects a number of elements that depends on data, so `index` cannot take it."""
    first, mask = next((i, it) for i, it in enumerate(indices) if it is not None)
    if mask.dtype not in (torch.bool, torch.uint8):
        return op.index(g, indices)
    last = first + mask.ndim - 1
    flat, is_set = op.flatten(g, first, last), op.to(op.flatten(mask), torch.bool)
    later = flat.ndim - first - 1
    picked = op.where(op.reshape(is_set, (is_set.numel(), *(1,) * later)), flat, 0)
    count = shape[-later - 1] if len(shape) > later else 1
    if count <= 1:
        return op.slice(op.sum(picked, first, True), first, 0, count)
    places = op.clamp_min(op.cumsum(is_set, 0) - 1, 0)
    sizes = [count if d == first else it for d, it in enumerate(flat.shape)]
    return op.index_add(zeros(sizes, g), first, places, picked)


def _filled_value(g: Any, dim: Any, index: Any) -> Any:
    return g * op.index_fill(op.zeros_like(g), dim, index, 1)


def _masked_source(g: Any, shape: Any, mask: Any) -> Any:
    nowhere = zeros(g.shape, g, torch.int64)
    return by_positions(g, shape, lambda it: op.masked_scatter(nowhere, mask, it))


def _selected(g: Any, shape: Any, dim: Any, index: Any) -> Any:
    return op.reshape(op.index_select(g, dim, index), tuple(shape))


define(
    "index_select",
    input=lambda g, shape, dim, index: op.index_add(zeros(shape, g), dim, index, g),
)
define("gather", input=_gather)
define("embedding", weight=_embedding)
define("take", input=_take)
define("take_along_dim", input=_take_along_dim)
define("index", input=lambda g, shape, indices: op.index_put(zeros(shape, g), indices, g, True))
define("bincount", weights=lambda g, input: op.index_select(g, 0, op.to(input, torch.int64)))
define(
    "index_put",
    input=lambda g, indices, accumulate: g if accumulate else op.index_put(g, indices, 0),
    values=_values,
)
define("index_copy", input=lambda g, dim, index: op.index_fill(g, dim, index, 0), source=_selected)
define(
    "index_add",
    input=same_gradient,
    source=lambda g, shape, dim, index, alpha: _selected(g, shape, dim, index) * alpha,
)
define(
    "index_fill", input=lambda g, dim, index: op.index_fill(g, dim, index, 0), value=_filled_value
)
define(
    "put",
    input=lambda g, index, accumulate: g if accumulate else op.put(g, index, zeros(index.shape, g)),
    source=lambda g, shape, index: op.reshape(op.take(g, index), tuple(shape)),
)
define("masked_scatter", input=lambda g, mask: op.where(mask, 0, g), source=_masked_source)


def _used_part(src: Any, index: Any) -> Any:
    """A scatter's source may be larger than its index."""
    for dim, size in enumerate(index.shape if src.ndim == index.ndim else ()):
        src = op.slice(src, dim, 0, size)
    return src


def _as_source(picked: Any, shape: Any) -> Any:
    if picked.ndim != len(shape):
        return op.reshape(picked, tuple(shape)) if picked.numel() == 1 else zeros(shape, picked)
    widths = [(0, size - own) for size, own in zip(shape, picked.shape, strict=True)]
    return op.constant_pad_nd(picked, sum(reversed(widths), ()))


def _source(g: Any, shape: Any, dim: Any, index: Any) -> Any:
    return _as_source(op.gather(g, dim, index), shape)


class Merge:
    """The gradients of a scatter that merges its source with what is there."""

    def __init__(self, input: Any, dim: Any, index: Any, src: Any, include_self: Any) -> None:
        self.input, self.dim, self.index, self.include_self = input, dim, index, include_self
        self.src = _used_part(src, index)

    def at_index(self, x: Any) -> Any:
        return op.gather(x, self.dim, self.index)

    def merged(self, input: Any, src: Any, reduce: str) -> Any:
        options = {"include_self": self.include_self}
        return op.scatter_reduce(input, self.dim, self.index, src, reduce, **options)

    def count(self, in_input: Any, in_src: Any) -> Any:
        dtype = self.input.dtype
        return self.merged(op.to(in_input, dtype), op.to(in_src, dtype), "sum")

    def gradients(self, g: Any, reduce: str) -> tuple[Any, Any]:
        """The input's, as if all of it took part, and that of the used part of the source."""
        input, src = self.input, self.src
        if reduce in ("sum", "mean"):
            g = g if reduce == "sum" else g / self.count(op.ones_like(input), op.ones_like(src))
            return g, self.at_index(g)
        if reduce == "prod":
            own, given = (op.where(it == 0, 1, it) for it in (input, src))
            total, count = g * self.merged(own, given, "prod"), self.count(input == 0, src == 0)
            refuse_second_derivative("a scatter's product", total)
            return (
                op.where(count == (input == 0), total / own, 0),
                op.where(self.at_index(count) == (src == 0), self.at_index(total) / given, 0),
            )
        best = self.merged(input, src, reduce)
        own, given = input == best, src == self.at_index(best)
        # As in PyTorch, an input that ties takes a share even if it had no part in the result.
        share = g / op.scatter_add(op.to(own, g.dtype), self.dim, self.index, op.to(given, g.dtype))
        return own * share, given * self.at_index(share)


def _merged_input(
    g: Any, input: Any, dim: Any, index: Any, src: Any, reduce: Any, include_self: Any = True
) -> Any:
    if reduce is not None:
        merge = Merge(input, dim, index, src, include_self)
        g = merge.gradients(g, REDUCTIONS.get(reduce, reduce))[0]
    return g if reduce is not None and include_self else op.scatter(g, dim, index, 0)


def _merged_source(
    g: Any, input: Any, dim: Any, index: Any, src: Any, reduce: Any, include_self: Any = True
) -> Any:
    if math.prod(index.shape) == 0:
        return op.zeros_like(src)
    merge = Merge(input, dim, index, src, include_self)
    return _as_source(merge.gradients(g, REDUCTIONS.get(reduce, reduce))[1], src.shape)


def _scattered_value(g: Any, dim: Any, index: Any, value: Any, reduce: Any) -> Any:
    if reduce == "multiply":
        return op.scatter(g, dim, index, value, reduce=reduce)
    return g if reduce else op.scatter(g, dim, index, 0)


define("scatter_add", input=same_gradient, src=_source)
define("scatter.value", input=_scattered_value)
define("scatter", input=lambda g, dim, index: op.scatter(g, dim, index, 0), src=_source)
define("scatter.reduce scatter_reduce", input=_merged_input, src=_merged_source)
