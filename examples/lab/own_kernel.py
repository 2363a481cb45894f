"""Checks two ways to do y = a * x + y, and times them beside the roof.

python own_kernel.py --cache both --output-html axpy.html
python own_kernel.py fuzz axpy
"""

from typing import Any

import numpy as np

import ridgeline as rl
from ridgeline import lab


def with_numpy(x: Any, y: Any) -> None:
    y += 3 * x


def with_ridgeline(x: rl.Tensor, y: rl.Tensor) -> None:
    y.add_(x, alpha=3)


@lab.benchmark(
    lab.cross_product_configs(n=[1 << 12, 1 << 20], dtype=[np.float32, np.int16]),
    fuzz_sizes=["n"],
    fuzz_strides=True,
)
def axpy(case: lab.Case, n: int, dtype: type) -> None:
    values: np.ndarray = np.random.default_rng(0).integers(-99, 99, (2, n)).astype(dtype)
    case.input("x", values[0])
    case.updated("y", values[1])
    case.flops(2 * n)
    case.reference(lambda x, y: np.add(y, x + x + x, out=y))
    case.implementation("numpy", with_numpy)
    case.implementation("ridgeline", with_ridgeline, array="ridgeline")


if __name__ == "__main__":
    lab.main()
