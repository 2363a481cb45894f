"""The functions of `torch.nn.functional` whose arguments differ from those of our operators."""

import functools
from collections.abc import Callable
from typing import Any

import torch.nn.functional as F

# Records an operator by its name, as PyTorch would run it.
Apply = Callable[..., Any]


def _embedding(
    apply: Apply,
    input: Any,
    weight: Any,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    if max_norm is not None:
        raise RuntimeError("inside fuse, embedding cannot take max_norm")
    if padding_idx is None:
        padding_idx = -1
    elif padding_idx < 0:
        padding_idx = padding_idx + weight.shape[0]
    return apply("embedding", weight, input, padding_idx, scale_grad_by_freq, sparse)


def _max_pool(
    apply: Apply,
    name: str,
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: Any = False,
) -> Any:
    if return_indices and not name.endswith("_with_indices"):
        name += "_with_indices"
    return apply(name, input, kernel_size, stride, padding, dilation, ceil_mode)


def _adaptive_pool(apply: Apply, name: str, input: Any, output_size: Any) -> Any:
    """A size of None is the input's."""
    if isinstance(output_size, tuple | list):
        sizes = zip(output_size, input.shape[-len(output_size) :], strict=True)
        output_size = [own if it is None else it for it, own in sizes]
    return apply(name, input, output_size)


def _adaptive_max_pool(
    apply: Apply, name: str, input: Any, output_size: Any, return_indices: Any = False
) -> Any:
    pair = _adaptive_pool(apply, name.removesuffix("_with_indices"), input, output_size)
    return pair if return_indices or name.endswith("_with_indices") else pair[0]


def functions(apply: Apply) -> dict[Any, Callable[..., Any]]:
    by_name: dict[str, Callable[..., Any]] = {
        "max_pool{}d": _max_pool,
        "max_pool{}d_with_indices": _max_pool,
        "adaptive_max_pool{}d": _adaptive_max_pool,
        "adaptive_max_pool{}d_with_indices": _adaptive_max_pool,
        "adaptive_avg_pool{}d": _adaptive_pool,
    }
    pools = {name.format(rank): it for name, it in by_name.items() for rank in (1, 2, 3)}
    return {
        **{getattr(F, name): functools.partial(it, apply, name) for name, it in pools.items()},
        F.embedding: functools.partial(_embedding, apply),
        F.unfold: functools.partial(apply, "im2col"),
    }
