"""The operators that PyTorch's autocast runs in float32."""

from typing import Any

import torch

from ridgeline._tracing.symbols import is_array, leaves_of, map_leaves
from ridgeline._tracing.tracer import current

LOSSES = (
    *("cross_entropy", "nll_loss", "l1_loss", "mse_loss", "huber_loss", "smooth_l1_loss"),
    *("binary_cross_entropy_with_logits", "kl_div"),
)
# What autocast runs in float32, by the type of device.
WIDENED = {
    "cpu": {
        *("adaptive_avg_pool3d", "adaptive_max_pool3d", "avg_pool3d", "max_pool3d"),
        *("pad", "prod", *LOSSES),
    },
    "cuda": {
        *("acos", "asin", "cosh", "erfinv", "exp", "expm1", "group_norm", "layer_norm", "log"),
        *("log10", "log1p", "log2", "log_softmax", "logsumexp", "norm", "pow", "prod"),
        *("reciprocal", "rms_norm", "rsqrt", "sinh", "softmax", "softplus", "sum", "tan"),
        *("cumprod", "cumsum", "interpolate", *LOSSES),
    },
}


def _is_half(value: Any) -> bool:
    return is_array(value) and str(value.dtype).endswith("float16")


def _is_on(array: Any) -> bool:
    return bool(current().guards.setting(torch.is_autocast_enabled, _device_of(array)))


def _device_of(array: Any) -> str:
    return getattr(array.device, "type", "cpu")


def refuse_halves(operands: Any, what: str) -> None:
    """For operators of which we do not know whether autocast widens them."""
    if any(_is_half(it) and _is_on(it) for it in leaves_of(operands)):
        raise RuntimeError(f"{what} with half types cannot run under autocast; turn it off there")


def widened(name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments as autocast would hand them to the operator."""
    is_listed = any(name in names for names in WIDENED.values())
    half = next(filter(_is_half, leaves_of((args, kwargs))), None) if is_listed else None
    if half is None or name not in WIDENED[_device_of(half)] or not _is_on(half):
        return args, kwargs
    if _device_of(half) != "cpu":  # That list has not been compared with a GPU's results.
        raise RuntimeError(f"under autocast, {name} would run in float32; convert its input first")
    args, kwargs = map_leaves(lambda it: it.float() if _is_half(it) else it, (args, kwargs))
    return args, kwargs
