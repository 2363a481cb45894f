"""A step of AdamW with gradient clipping, over a list of tensors, as one fused function."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.adamw import adamw

import ridgeline as rl
from ridgeline import lab

Tensors = list[torch.Tensor]

BETAS, EPS, DECAY, MAX_NORM = (0.9, 0.999), 1e-8, 0.01, 1.0


@rl.fuse
@torch.no_grad()
def fused_step(
    weights: Tensors, gradients: Tensors, means: Tensors, squares: Tensors, rate: float, step: int
) -> None:
    norm = torch.stack([it.square().sum() for it in gradients]).sum().sqrt()
    scale = (MAX_NORM / (norm + 1e-6)).clamp(max=1)
    for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
        mean.lerp_(gradient * scale, 1 - BETAS[0])
        square.lerp_((gradient * scale) ** 2, 1 - BETAS[1])
        size = (square / (1 - BETAS[1] ** step)).sqrt() + EPS
        weight -= rate * (DECAY * weight + mean / (1 - BETAS[0] ** step) / size)


def pytorchs_step(
    weights: Tensors, gradients: Tensors, means: Tensors, squares: Tensors, rate: float, step: int
) -> None:
    """With PyTorch's own fused kernel, which is its fastest."""
    norm = torch.nn.utils.get_total_norm(gradients)
    clipped = torch._foreach_mul(gradients, (MAX_NORM / (norm + 1e-6)).clamp(max=1))
    steps = [torch.tensor(step - 1.0) for _ in weights]
    options: Any = {"beta1": BETAS[0], "beta2": BETAS[1], "eps": EPS, "weight_decay": DECAY}
    options |= {"lr": rate, "fused": True, "amsgrad": False, "maximize": False}
    adamw(weights, list(clipped), means, squares, [], steps, **options)


def on_operands(step: Callable[..., None]) -> Callable[..., None]:
    """The lab passes tensors one by one: four for each weight."""
    return lambda *tensors: step(*(list(tensors[i::4]) for i in range(4)), rate=0.01, step=10)


@lab.benchmark(lab.cross_product_configs(width=[64, 768], layers=[2]))
def optimiser(case: lab.Case, width: int, layers: int) -> None:
    block = [(3 * width, width), (3 * width,), (4 * width, width), (4 * width,), (width,)]
    for i, shape in enumerate(block * layers):
        case.updated(f"weight{i}", torch.randn(shape))
        case.input(f"gradient{i}", torch.randn(shape))
        case.updated(f"mean{i}", torch.randn(shape) / 10)
        case.updated(f"square{i}", torch.rand(shape) + 0.1)
    case.reference(on_operands(pytorchs_step))
    case.implementation("torch", on_operands(pytorchs_step))
    case.implementation("fused", on_operands(fused_step))


if __name__ == "__main__":
    lab.main()
