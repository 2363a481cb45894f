"""The derivatives of softmax, norms, losses, pooling and resizing."""

import math
from typing import Any

import torch

from ridgeline._autograd.formulas.table import define, positions, zeros
from ridgeline._autograd.steps import op
from ridgeline._tracing.torch_functional import reduction_of


def _softmax(g: Any, result: Any, dim: Any) -> Any:
    return result * (g - op.sum(g * result, dim, True))


def _log_softmax(g: Any, result: Any, dim: Any) -> Any:
    return g - op.exp(result) * op.sum(g, dim, True)


def _define_norm(name: str, *, centres: bool) -> None:
    def mean(x: Any, normalized_shape: Any) -> Any:
        count = len(normalized_shape) if isinstance(normalized_shape, tuple) else 1
        return op.mean(x, tuple(range(-count, 0)), True)

    def normalise(x: Any, normalized_shape: Any, eps: Any, shared: Any) -> tuple[Any, Any]:
        if not shared:
            x = x - mean(x, normalized_shape) if centres else x
            eps = torch.finfo(x.dtype).eps if eps is None else eps
            scale = op.rsqrt(mean(x * x, normalized_shape) + eps)
            shared.update(y=x * scale, scale=scale)
        return shared["y"], shared["scale"]

    def of_input(
        g: Any, input: Any, normalized_shape: Any, weight: Any, eps: Any, shared: Any
    ) -> Any:
        y, scale = normalise(input, normalized_shape, eps, shared)
        g = g if weight is None else g * weight
        along = y * mean(g * y, normalized_shape)
        return scale * (g - along - mean(g, normalized_shape) if centres else g - along)

    def of_weight(g: Any, input: Any, normalized_shape: Any, eps: Any, shared: Any) -> Any:
        return g * normalise(input, normalized_shape, eps, shared)[0]

    define(name, input=of_input, weight=of_weight, bias=lambda g: g)


def _by_channel(vector: Any, rank: int) -> Any:
    return op.reshape(vector, (vector.shape[0], *(1,) * (rank - 2)))


def _per_channel(x: Any) -> Any:
    return op.sum(x, (0, *range(2, x.ndim)), False)


def _running_scale(g: Any, running_var: Any, eps: Any, weight: Any = None) -> Any:
    scale = op.rsqrt(running_var + eps)
    return g * _by_channel(scale if weight is None else scale * weight, g.ndim)


define("softmax _softmax", input=_softmax)
define("log_softmax _log_softmax", input=_log_softmax)
_define_norm("layer_norm", centres=True)
_define_norm("rms_norm", centres=False)
define(
    "batch_norm",
    input=_running_scale,
    weight=lambda g, input, running_mean, running_var, eps: _per_channel(
        _running_scale(g, running_var, eps) * (input - _by_channel(running_mean, g.ndim))
    ),
    bias=lambda g: _per_channel(g),
)


class Classes:
    """A loss over classes, which is minus the sum of the log-probabilities times their `shares`.
    A value for each sample has the input's rank, and size 1 along the classes."""

    def __init__(self, g: Any, shape: Any, weight: Any, total: str, smoothing: Any) -> None:
        self.shape, self.total, self.smoothing = shape, total, smoothing
        self.dim = min(len(shape) - 1, 1)
        self.count = shape[self.dim]
        self.sizes = tuple(1 if d == self.dim else it for d, it in enumerate(shape))
        self.along = tuple(it if d == self.dim else 1 for d, it in enumerate(shape))
        self.weight = weight
        self.weights = 1 if weight is None else op.reshape(weight, self.along)
        self.g = op.reshape(g, self.sizes) if total == "none" else g

    def factor(self) -> Any:
        """What multiplies each element of a target of probabilities."""
        g = self.g / math.prod(self.sizes) if self.total == "mean" else self.g
        return g if self.weight is None else g * self.weights

    def shares(self, target: Any, ignored: Any) -> tuple[Any, Any]:
        """Times the incoming gradient; and their sum over the classes."""
        smoothing = self.smoothing
        if target.dtype.is_floating_point:
            shares = self.factor() * (target * (1 - smoothing) + smoothing / self.count)
            return shares, op.sum(shares, self.dim, True)
        target = op.reshape(op.to(target, torch.int64), self.sizes)
        is_kept = target != ignored
        own = op.to(is_kept, self.g.dtype)
        if self.weight is not None:
            own = op.where(is_kept, op.take(self.weight, op.where(is_kept, target, 0)), 0)
        g = op.where(is_kept, self.g / op.sum(own) if self.total == "mean" else self.g, 0)
        # Classes are compared in lanes as narrow as the gradient's.
        classes = op.to(positions(self.along, g), torch.int32)
        is_target = classes == op.to(target, torch.int32)
        if not smoothing:
            return op.where(is_target, g * own, 0), g * own
        picked, even = g * own * (1 - smoothing), g * (smoothing / self.count)
        all_weights = self.count if self.weight is None else op.sum(self.weight)
        return op.where(is_target, picked, 0) + even * self.weights, picked + even * all_weights


def _nll_loss(
    g: Any,
    shape: Any,
    target: Any,
    weight: Any,
    reduction: Any,
    ignore_index: Any,
    size_average: Any = None,
    reduce: Any = None,
) -> Any:
    classes = Classes(g, shape, weight, reduction_of(reduction, size_average, reduce), 0)
    return -classes.shares(target, ignore_index)[0]


def _logits(
    g: Any,
    input: Any,
    target: Any,
    weight: Any,
    reduction: Any,
    ignore_index: Any,
    label_smoothing: Any,
    size_average: Any = None,
    reduce: Any = None,
) -> Any:
    total = reduction_of(reduction, size_average, reduce)
    classes = Classes(g, input.shape, weight, total, label_smoothing)
    shares, all_shares = classes.shares(target, ignore_index)
    return op.softmax(input, classes.dim) * all_shares - shares


def _probabilities(
    g: Any,
    input: Any,
    weight: Any,
    reduction: Any,
    label_smoothing: Any,
    size_average: Any = None,
    reduce: Any = None,
) -> Any:
    classes = Classes(g, input.shape, weight, reduction_of(reduction, size_average, reduce), 0)
    return classes.factor() * (label_smoothing - 1) * op.log_softmax(input, classes.dim)


def _define_distance(name: str, slope: Any) -> None:
    def of_input(
        g: Any, input: Any, target: Any, reduction: Any, delta: Any = None, beta: Any = None
    ) -> Any:
        difference = input - target
        g = g / difference.numel() if reduction_of(reduction) == "mean" else g
        return g * slope(difference, beta if delta is None else delta)

    def of_target(
        g: Any, input: Any, target: Any, reduction: Any, delta: Any = None, beta: Any = None
    ) -> Any:
        return -of_input(g, input, target, reduction, delta, beta)

    define(name, input=of_input, target=of_target)


define("nll_loss nll_loss_nd nll_loss_forward", input=_nll_loss)
define("cross_entropy cross_entropy_loss", input=_logits, target=_probabilities)
_define_distance("l1_loss", lambda x, _: op.sign(x))
_define_distance("mse_loss", lambda x, _: 2 * x)
_define_distance("huber_loss", lambda x, delta: op.where(op.abs(x) < delta, x, delta * op.sign(x)))
_define_distance(
    "smooth_l1_loss",
    lambda x, beta: op.where(op.abs(x) < beta, x / beta, op.sign(x)) if beta else op.sign(x),
)


def _in_planes(rank: int, backward: str, g: Any, input: Any, *options: Any) -> Any:
    """Runs the gradient of a pooling. One in one dimension runs on planes of a single row."""
    if rank > 1:
        return getattr(op, backward.format(rank))(g, input, *options)
    rows = (op.unsqueeze(it, -2) for it in (g, input))
    return op.squeeze(getattr(op, backward.format(2))(*rows, *options), -2)


def _adaptive_average(rank: int, g: Any, shape: Any) -> Any:
    return _in_planes(rank, "_adaptive_avg_pool{}d_backward", g, zeros(shape, g))


def _define_pools(rank: int) -> None:
    def at_indices(g: Any, shape: Any, second: Any) -> Any:
        indices = second if rank > 1 else op.unsqueeze(second, -2)
        return _in_planes(rank, "adaptive_max_pool{}d_backward", g, zeros(shape, g), indices)

    def greatest(
        g: Any,
        input: Any,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: Any,
    ) -> Any:
        pool = getattr(op, f"max_pool{rank}d_with_indices")
        indices = pool(input, kernel_size, stride, padding, dilation, ceil_mode)[1]
        return at_indices(g, input.shape, indices)

    def per_dimension(value: Any, for_rows: int) -> Any:
        if rank > 1:
            return value
        return for_rows, value[0] if isinstance(value, tuple) else value

    def average(
        g: Any,
        shape: Any,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        ceil_mode: Any,
        count_include_pad: Any,
        divisor_override: Any = None,
    ) -> Any:
        window = (per_dimension(it, 1) for it in (kernel_size, stride or kernel_size))
        options = *window, per_dimension(padding, 0), ceil_mode, count_include_pad, divisor_override
        return _in_planes(rank, "avg_pool{}d_backward", g, zeros(shape, g), *options)

    define(f"max_pool{rank}d", input=greatest)
    define(f"max_pool{rank}d_with_indices adaptive_max_pool{rank}d", input=at_indices)
    define(f"avg_pool{rank}d", input=average)
    define(f"adaptive_avg_pool{rank}d", input=lambda g, shape: _adaptive_average(rank, g, shape))


def _resized(g: Any, shape: Any, mode: str, align_corners: Any, factors: Any) -> Any:
    rank = g.ndim - 2
    if mode == "area":
        return _adaptive_average(rank, g, shape)
    factors = factors if isinstance(factors, tuple) else (factors,) * rank
    sizes = tuple(g.shape[2:]), tuple(shape)
    if mode == "nearest":
        return op.upsample_nearest1d_backward(g, *sizes, *factors)
    if mode == "nearest-exact":
        return op._upsample_nearest_exact1d_backward(g, *sizes, *factors)
    return op.upsample_linear1d_backward(g, *sizes, bool(align_corners), *factors)


def _define_upsampling(name: str, mode: str) -> None:
    define(
        name,
        input=lambda g, shape, scale_factors, align_corners=None: _resized(
            g, shape, mode, align_corners, scale_factors
        ),
    )


for _rank in (1, 2, 3):
    _define_pools(_rank)
define(
    "interpolate",
    input=lambda g, shape, mode, align_corners, scale_factor, recompute_scale_factor: _resized(
        g, shape, mode, align_corners, None if recompute_scale_factor else scale_factor
    ),
)
_define_upsampling("upsample_nearest1d", "nearest")
_define_upsampling("_upsample_nearest_exact1d", "nearest-exact")
_define_upsampling("upsample_linear1d", "linear")
