"""Three kernels of an inference runtime. Running this saves them as graph files, beside it."""

from pathlib import Path
from typing import Any

import numpy as np

import ridgeline as rl

Array = Any  # NumPy's, PyTorch's or Ridgeline's


@rl.fuse
def residual_rms_norm(
    x: Array, residual: Array, weight: Array, eps: float = 1e-6
) -> tuple[Array, Array]:
    total = x + residual
    return total / np.sqrt(np.mean(total * total, -1, keepdims=True) + eps) * weight, total


@rl.fuse
def dequantise(q: Array, scale: Array, zero: int) -> Array:
    return (q.astype(np.float32) - zero) * scale


@rl.fuse
def seeded_dropout(x: Array, p: float, seed: int) -> Array:
    return rl.dropout(x, p, seed=seed)


def save(folder: Path) -> None:
    x, q = np.ones((8, 4096), np.float32), np.ones((8, 4096), np.int8)
    rl.save(residual_rms_norm, folder / "residual_rms_norm.rlg", x, x, x[0])
    rl.save(dequantise, folder / "dequantise.rlg", q, x[:, :1], 3)
    rl.save(seeded_dropout, folder / "seeded_dropout.rlg", x, 0.1, 42)


if __name__ == "__main__":
    save(Path(__file__).parent)
