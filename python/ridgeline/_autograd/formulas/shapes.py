"""The derivatives of views, joins, padding and other moves of elements.

Zeros are added by padding where that can be done, since padding fuses with its readers.
"""

import itertools
import math
from typing import Any

from ridgeline._autograd.formulas.table import (
    define,
    dim_of,
    pad_along,
    positions,
    same_gradient,
    zeros,
)
from ridgeline._autograd.steps import op, take_view
from ridgeline._tracing.symbols import read


def by_positions(g: Any, shape: Any, select: Any) -> Any:
    """The gradient of any operator that only picks elements, or gives 0. It is found by running
    `select` on the elements' positions, counted from 1."""
    picked = select(positions(shape, g) + 1)
    totals = op.put(zeros((math.prod(shape) + 1,), g), picked, g, True)
    return op.reshape(op.slice(totals, 0, 1), tuple(shape))


def _permute(g: Any, dims: Any) -> Any:
    order = [dim_of(it, g.ndim) for it in dims]
    return op.permute(g, tuple(map(order.index, range(g.ndim))))


def _slice(g: Any, shape: Any, dim: Any, start: Any, step: Any = 1) -> Any:
    dim = dim_of(dim, g.ndim)
    size, start = shape[dim], start or 0
    before = min(start, size) if start >= 0 else max(size + start, 0)
    if step != 1:
        spaced = pad_along(op.unsqueeze(g, dim + 1), dim + 1, 0, step - 1)
        g = op.flatten(spaced, dim, dim + 1)
    return pad_along(g, dim, before, size - before - g.shape[dim])


def _select(g: Any, shape: Any, dim: Any, index: Any) -> Any:
    return _slice(op.unsqueeze(g, dim_of(dim, len(shape))), shape, dim, index)


def _filled(gs: Any, result_shapes: Any) -> tuple[Any, ...]:
    like = next(it for it in gs if it is not None)
    pairs = zip(gs, result_shapes, strict=True)
    return tuple(zeros(shape, like) if it is None else it for it, shape in pairs)


def _cat(g: Any, tensors_shape: Any, dim: Any) -> list[Any]:
    # An empty vector may stand beside tensors of any rank.
    sizes = [it[dim] if len(it) == g.ndim else 0 for it in tensors_shape]
    parts = zip(op.split_with_sizes(g, tuple(sizes), dim), tensors_shape, strict=True)
    return [part if len(it) == g.ndim else zeros(it, g) for part, it in parts]


def _without_view(g: Any, views: Any) -> Any:
    rest = op.clone(g)
    op.zero_(take_view(rest, views))
    return rest


define(
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze",
    input=lambda g, shape: op.reshape(g, tuple(shape)),
)
define("expand expand_as write_unseen", input=same_gradient)
define("transpose t mT numpy_T flip tril triu", input=lambda g, again: again(input=g))
define("permute", input=_permute)
define("movedim", input=lambda g, source, destination: op.movedim(g, destination, source))
define("slice narrow", input=_slice)
define("select", input=_select)
define(
    "chunk split split_with_sizes",
    input=lambda gs, result_shape, dim: op.cat(_filled(gs, result_shape), dim),
)
define("unbind", input=lambda gs, result_shape, dim: op.stack(_filled(gs, result_shape), dim))
define(
    "unfold",
    input=lambda g, shape, dimension, size, step: op.unfold_backward(
        g, tuple(shape), dimension, size, step
    ),
)
define(
    "unfold_backward",
    grad_output=lambda g, dimension, size, step: op.unfold(g, dimension, size, step),
)
define("write_view", input=_without_view, part=lambda g, views: take_view(g, views))
define("cat", tensors=_cat)
define("stack", tensors=lambda g, dim: list(op.unbind(g, dim)))
define("broadcast_tensors", tensors=lambda gs: list(gs))


def _repeat(g: Any, shape: Any, repeats: Any = (), dims: Any = ()) -> Any:
    counts = (1,) * (g.ndim - len(repeats or dims)) + tuple(repeats or dims)
    sizes = (1,) * (g.ndim - len(shape)) + tuple(shape)
    for dim, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        if count != 1:
            g = op.sum(op.unflatten(g, dim, (count, size)), dim, False)
    return g


def _repeat_interleave(g: Any, shape: Any, repeats: Any, dim: Any) -> Any:
    size = math.prod(shape) if dim is None or not shape else shape[dim]
    dim = dim_of(dim or 0, g.ndim)
    return op.reshape(op.sum(op.unflatten(g, dim, (size, repeats)), dim + 1, False), tuple(shape))


def _roll(g: Any, shifts: Any, dims: Any) -> Any:
    return op.roll(g, tuple(-it for it in shifts) if isinstance(shifts, tuple) else -shifts, dims)


def _pad(g: Any, shape: Any, again: Any, pad: Any, mode: str = "constant") -> Any:
    if mode == "constant":
        return op.constant_pad_nd(g, tuple(-it for it in pad))
    if mode == "circular":
        return by_positions(g, shape, lambda it: again(input=it))
    name = {"reflect": "reflection", "replicate": "replication"}[mode]
    return getattr(op, f"{name}_pad1d_backward")(g, zeros(shape, g), pad)


def _define_diff() -> None:
    def of_part(position: int) -> Any:
        def formula(
            g: Any, n: Any, dim: Any, prepend_shape: Any, input_shape: Any, append_shape: Any
        ) -> Any:
            shapes, dim, n = (
                (prepend_shape, input_shape, append_shape),
                dim_of(dim, g.ndim),
                read(n),
            )
            if n == 0:
                return g if position == 1 else None
            if g.shape[dim] == 0:
                return zeros(shapes[position], g)
            for _ in range(n):
                g = pad_along(g, dim, 1, 0) - pad_along(g, dim, 0, 1)
            starts = [0, *itertools.accumulate(0 if it is None else it[dim] for it in shapes)]
            return op.slice(g, dim, starts[position], starts[position + 1])

        return formula

    define("diff", prepend=of_part(0), input=of_part(1), append=of_part(2))


define("repeat tile", input=_repeat)
define("repeat_interleave", input=_repeat_interleave)
define("roll", input=_roll)
define("pad constant_pad_nd", input=_pad)
define("reflection_pad1d", input=lambda g, shape, pad: _pad(g, shape, None, pad, "reflect"))
define("replication_pad1d", input=lambda g, shape, pad: _pad(g, shape, None, pad, "replicate"))
define("im2col", input=lambda g, shape, again: by_positions(g, shape, lambda it: again(input=it)))
_define_diff()
