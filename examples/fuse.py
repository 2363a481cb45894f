"""One function, fused, on NumPy's arrays, PyTorch's tensors and our own."""

from typing import Any

import numpy as np
import torch

import ridgeline as rl


@rl.fuse
def momentum_step(weight: Any, velocity: Any, gradient: Any, rate: float) -> None:
    velocity *= 0.9
    velocity += gradient
    weight -= rate * velocity


def main() -> None:
    for make in (np.ones, torch.ones, rl.ones):
        weight, velocity, gradient = (make(1000) for _ in range(3))
        momentum_step(weight, velocity, gradient, rate=0.5)
        assert abs(float(weight[0]) - 0.05) < 1e-6
    print(momentum_step.explain(weight, velocity, gradient, rate=0.5))


if __name__ == "__main__":
    main()
