"""The functions of `torch.nn.functional` whose arguments differ from those of our operators."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from ridgeline._tracing import autocast

# Records an operator by its name, as PyTorch would run it.
Apply = Callable[..., Any]

REDUCTIONS = ("none", "mean", "sum")  # in the order of ATen's numbers for them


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


def reduction_of(reduction: Any, size_average: Any = None, reduce: Any = None) -> str:
    """A loss's, from its name or ATen's number. The two older flags override those."""
    if size_average is None and reduce is None:
        return reduction if isinstance(reduction, str) else REDUCTIONS[reduction]
    return "none" if reduce is False else "sum" if size_average is False else "mean"


def _reduced(losses: Any, reduction: str) -> Any:
    if reduction not in REDUCTIONS:
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return losses if reduction == "none" else getattr(losses, reduction)()


def _distance(
    apply: Apply,
    name: str,
    input: Any,
    target: Any,
    size_average: Any = None,
    reduce: Any = None,
    reduction: Any = "mean",
    *threshold: Any,
) -> Any:
    losses = apply(name, input, target, REDUCTIONS.index("none"), *threshold)
    return _reduced(losses, reduction_of(reduction, size_average, reduce))


def _unweighted(apply: Apply, name: str, *args: Any, weight: Any = None, **kwargs: Any) -> Any:
    if weight is not None:
        raise RuntimeError(f"inside fuse, {name} cannot take a weight; multiply its losses")
    return _distance(apply, name, *args, **kwargs)


def _huber_loss(
    apply: Apply, input: Any, target: Any, reduction: Any = "mean", delta: Any = 1.0, **weight: Any
) -> Any:
    if delta <= 0:
        raise RuntimeError("huber_loss needs a positive delta")
    return _unweighted(apply, "huber_loss", input, target, None, None, reduction, delta, **weight)


def _smooth_l1_loss(
    apply: Apply,
    input: Any,
    target: Any,
    size_average: Any = None,
    reduce: Any = None,
    reduction: Any = "mean",
    beta: Any = 1.0,
) -> Any:
    if beta < 0:
        raise RuntimeError("smooth_l1_loss needs a beta that is not negative")
    return _distance(apply, "smooth_l1_loss", input, target, size_average, reduce, reduction, beta)


def _with_logits(
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: Any = None,
    reduce: Any = None,
    reduction: Any = "mean",
    pos_weight: Any = None,
) -> Any:
    if input.shape != target.shape:
        raise ValueError(f"the target has shape {target.shape}, and the input {input.shape}")
    logs = F.logsigmoid(input)
    logs = logs if pos_weight is None else logs * ((pos_weight - 1) * target + 1)
    losses = (1 - target) * input - logs
    losses = losses if weight is None else losses * weight
    return _reduced(losses, reduction_of(reduction, size_average, reduce))


def _kl_div(
    input: Any,
    target: Any,
    size_average: Any = None,
    reduce: Any = None,
    reduction: Any = "mean",
    log_target: Any = False,
) -> Any:
    losses = (
        target.exp() * (target - input) if log_target else target.xlogy(target) - target * input
    )
    reduction = reduction_of(reduction, size_average, reduce)
    if reduction != "batchmean":
        return _reduced(losses, reduction)
    return losses.sum() / input.shape[0] if input.ndim else losses


def _under_autocast(name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = autocast.widened(name, args, kwargs)
    return function(*args, **kwargs)


def _normalize(input: Any, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12, out: Any = None) -> Any:
    return torch.div(input, input.norm(p, dim, keepdim=True).clamp_min(eps), out=out)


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
        F.l1_loss: functools.partial(_unweighted, apply, "l1_loss"),
        F.mse_loss: functools.partial(_unweighted, apply, "mse_loss"),
        F.huber_loss: functools.partial(_huber_loss, apply),
        F.smooth_l1_loss: functools.partial(_smooth_l1_loss, apply),
        **{
            loss: functools.partial(_under_autocast, loss.__name__, ours)
            for loss, ours in (
                (F.binary_cross_entropy_with_logits, _with_logits),
                (F.kl_div, _kl_div),
            )
        },
        F.normalize: _normalize,
    }
