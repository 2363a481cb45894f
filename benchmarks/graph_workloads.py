"""The functions of the `graphs` suite, as people write them for PyTorch, and their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

Function = Callable[..., Any]

DROPOUT_RATE = 0.1


def bias_gelu(x: Any, bias: Any) -> Any:
    return F.gelu(x + bias)


def swiglu(gate: Any, up: Any) -> Any:
    return F.silu(gate) * up


def adam(weight: Any, gradient: Any, mean: Any, variance: Any) -> Any:
    mean = 0.9 * mean + 0.1 * gradient
    variance = 0.999 * variance + 0.001 * gradient * gradient
    return weight - 0.001 * (mean / 0.65) / ((variance / 0.01).sqrt() + 1e-4), mean, variance


def lstm_cell(from_input: Any, from_hidden: Any, bias: Any, cell: Any) -> Any:
    enter, forget, candidate, leave = (from_input + from_hidden + bias).chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * cell.tanh(), cell


def rotary(x: Any, cos: Any, sin: Any) -> Any:
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * sin


def dequantise(weight: Any, zero: Any, scale: Any) -> Any:
    return (weight.to(scale.dtype) - zero) * scale


def image_normalise(pixels: Any, mean: Any, deviation: Any) -> Any:
    planes = pixels.permute(0, 3, 1, 2).to(mean.dtype)
    return ((planes / 255 - mean) / deviation).contiguous()


def haversine(latitude: Any, longitude: Any, to_latitude: Any, to_longitude: Any) -> Any:
    north = ((to_latitude - latitude) / 2).sin() ** 2
    east = ((to_longitude - longitude) / 2).sin() ** 2
    return 12742 * (north + latitude.cos() * to_latitude.cos() * east).sqrt().asin()


def bias_dropout_residual(x: Any, bias: Any, residual: Any) -> Any:
    return F.dropout(x + bias, DROPOUT_RATE) + residual


def rms_norm(x: Any, weight: Any) -> Any:
    wide = x.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def residual_layer_norm(x: Any, residual: Any, weight: Any, bias: Any) -> Any:
    return F.layer_norm(x + residual, x.shape[-1:], weight, bias)


def masked_softmax(scores: Any, mask: Any) -> Any:
    return (scores * 0.125).masked_fill(mask, float("-inf")).softmax(-1)


def bias_gradient(gradient: Any) -> Any:
    return gradient.sum((0, 1))


@dataclass(frozen=True)
class Workload:
    function: Function
    inputs: tuple[torch.Tensor, ...]

    def check(self, results: list[torch.Tensor], inputs: Sequence[torch.Tensor] = ()) -> None:
        """Against float64. Libraries round half types at different steps, so the bound is a few
        units in the last place of the largest result."""
        wide = [x.double() if x.is_floating_point() else x for x in inputs or self.inputs]
        if self.function is bias_dropout_residual:
            # Each library has its own masks. A kept element grows by at least 1.
            x, bias, residual = wide
            kept = results[0] - residual > 0.5
            spread = 5 * (DROPOUT_RATE / x.numel()) ** 0.5
            torch.testing.assert_close(
                kept.double().mean().item(), 1 - DROPOUT_RATE, atol=spread, rtol=0
            )
            expected = (x + bias) * kept / (1 - DROPOUT_RATE) + residual
        else:
            expected = self.function(*wide)
        outputs = expected if isinstance(expected, tuple) else (expected,)
        for actual, exact in zip(results, outputs, strict=True):
            # A float32 sum of 4,096 terms in a row, as Inductor's, is off by up to 1e-5.
            share = max(1e-5, 8 * torch.finfo(actual.dtype).eps)
            bound = share * exact.abs().max().item()
            torch.testing.assert_close(actual.double(), exact, atol=bound, rtol=0)


def workload(name: str, size: str, dtype: torch.dtype) -> Workload:
    """The largest input has about 4 million elements if `size` is "large", and else 1,000."""

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape).to(dtype)

    def above(low: float, *shape: int) -> torch.Tensor:
        return (torch.rand(shape) + low).to(dtype)

    large = size == "large"
    rows, width = matrix = (4096, 1024) if large else (8, 128)
    batch, heads, length, depth = (4, 16, 512, 128) if large else (1, 2, 8, 64)
    images, side = (28, 224) if large else (1, 18)
    keys = 256 if large else 24
    inputs: dict[Function, Callable[[], tuple[torch.Tensor, ...]]] = {
        bias_gelu: lambda: (normal(*matrix), normal(width)),
        swiglu: lambda: (normal(*matrix), normal(*matrix)),
        adam: lambda: (normal(*matrix), normal(*matrix), normal(*matrix), above(0.1, *matrix)),
        lstm_cell: lambda: (
            normal(*matrix),
            normal(*matrix),
            normal(width),
            normal(rows, width // 4),
        ),
        rotary: lambda: (
            normal(batch, heads, length, depth),
            normal(length, depth),
            normal(length, depth),
        ),
        dequantise: lambda: (
            torch.randint(-128, 128, matrix, dtype=torch.int8),
            normal(rows, 1).round(),
            above(0.5, rows, 1),
        ),
        image_normalise: lambda: (
            torch.randint(0, 256, (images, side, side, 3), dtype=torch.uint8),
            above(0, 3, 1, 1),
            above(0.2, 3, 1, 1),
        ),
        haversine: lambda: tuple(above(0, rows * width) for _ in range(4)),
        bias_dropout_residual: lambda: (above(1, *matrix), above(0, width), normal(*matrix)),
        rms_norm: lambda: (normal(*matrix), normal(width)),
        residual_layer_norm: lambda: (
            normal(*matrix),
            normal(*matrix),
            normal(width),
            normal(width),
        ),
        masked_softmax: lambda: (
            normal(batch, heads, keys, keys),
            torch.ones(keys, keys, dtype=torch.bool).triu(1),
        ),
        bias_gradient: lambda: (normal(8, rows // 8, width),),
    }
    return Workload(FUNCTIONS[name], inputs[FUNCTIONS[name]]())


FUNCTIONS: dict[str, Function] = {
    function.__name__: function
    for function in (
        bias_gelu,
        swiglu,
        adam,
        lstm_cell,
        rotary,
        dequantise,
        image_normalise,
        haversine,
        bias_dropout_residual,
        rms_norm,
        residual_layer_norm,
        masked_softmax,
        bias_gradient,
    )
}
