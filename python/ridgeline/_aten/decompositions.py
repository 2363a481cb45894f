"""The operators that are traced as simpler ones, which we can then fuse."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

aten = torch.ops.aten

# Those of PyTorch's own decompositions that end in our operators. The rest of Core ATen's would
# only make PyTorch slower, by taking apart its attention, for example.
PYTORCHS = """
    elu_backward gelu_backward glu_backward hardsigmoid_backward hardswish_backward
    hardtanh_backward leaky_relu_backward log_sigmoid_forward log_sigmoid_backward logit_backward
    mish_backward sigmoid_backward silu_backward softplus_backward tanh_backward threshold_backward
    _prelu_kernel _prelu_kernel_backward _safe_softmax
    _log_softmax_backward_data native_layer_norm_backward native_group_norm
    native_group_norm_backward _fused_rms_norm _fused_rms_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_no_training
    _native_batch_norm_legit_functional native_batch_norm_backward
    mse_loss_backward huber_loss_backward smooth_l1_loss_backward
    binary_cross_entropy_with_logits select_backward"""

# Optimisers call these on lists of tensors.
FOREACH = "abs add addcdiv addcmul div lerp maximum minimum mul neg pow reciprocal sign sqrt sub"


def native_layer_norm(
    x: torch.Tensor,
    shape: Sequence[int],
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float,
) -> tuple[torch.Tensor, ...]:
    """Avoids `var_mean`, which PyTorch's decomposition uses: a norm does not need its float64."""
    dims = list(range(-len(shape), 0))
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(dims, keepdim=True)
    centred = wide - mean
    scale = ((centred * centred).mean(dims, keepdim=True) + eps).rsqrt()
    y = centred * scale
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    kept = next(it.dtype for it in (weight, bias, x) if it is not None)
    kept = kept if x.is_cpu else wide.dtype
    return y.to(x.dtype).contiguous(), mean.to(kept), scale.to(kept)


def softmax_backward(
    gradient: torch.Tensor, y: torch.Tensor, dim: int, input_dtype: torch.dtype
) -> torch.Tensor:
    """The formula of PyTorch's kernel. Its decomposition's would store the products."""
    wide = torch.promote_types(y.dtype, torch.float32)
    gradient, y = gradient.to(wide), y.to(wide)
    return (y * (gradient - (gradient * y).sum(dim, keepdim=True))).to(input_dtype).contiguous()


def slice_backward(
    gradient: torch.Tensor, sizes: Sequence[int], dim: int, start: int, end: int, step: int
) -> torch.Tensor:
    """Pads where it can, since PyTorch's decomposition first fills all of the result with zeros."""
    if step != 1 or not isinstance(start, int):
        return torch.slice_scatter(gradient.new_zeros(sizes), gradient, dim, start, end, step)
    size = sizes[dim]
    before = torch.sym_min(start, size) if start >= 0 else torch.sym_max(size + start, 0)
    inner = [0, 0] * (len(sizes) - 1 - dim % len(sizes))
    widths = [*inner, before, size - before - gradient.shape[dim]]
    return torch.constant_pad_nd(gradient, widths).contiguous()


def for_each(name: str, *args: Any, **kwargs: Any) -> Any:
    function = getattr(torch, name)
    if name in ("maximum", "minimum"):  # These take numbers too.
        function = torch.clamp_min if name == "maximum" else torch.clamp_max
    count = next(len(it) for it in args if isinstance(it, list))
    calls = [[it[i] if isinstance(it, list) else it for it in args] for i in range(count)]
    if name.startswith("addc") and len(args) == 4:
        return [function(*call[:3], value=call[3]) for call in calls]
    return [function(*call, **kwargs) for call in calls]


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {
        aten.native_layer_norm.default: native_layer_norm,
        aten._softmax_backward_data.default: softmax_backward,
        aten.slice_backward.default: slice_backward,
    }
    table |= get_decompositions([getattr(aten, name) for name in PYTORCHS.split()])
    for name in FOREACH.split():
        packet = getattr(aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # The "Tensor" overloads of addcmul and addcdiv take one tensor of per-item factors.
            if "out" not in overload and not (name.startswith("addc") and overload == "Tensor"):
                table[getattr(packet, overload)] = functools.partial(for_each, name)
    return table
