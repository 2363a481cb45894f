"""One small function at sizes from the first-level cache to main memory, beside the roof.

It takes the flags of `ridgeline bench`. The manual's roofline is drawn from its results.
"""

from typing import Any

import numpy as np

import ridgeline as rl
from ridgeline import lab


def blend(a: Any, b: Any) -> Any:
    return a + 0.25 * (b - a)


@lab.benchmark(lab.cross_product_configs(n=[4**power for power in range(4, 14)]))
def blending(case: lab.Case, n: int) -> None:
    generator = np.random.default_rng(0)
    case.input("a", generator.random(n, np.float32))
    case.input("b", generator.random(n, np.float32))
    case.reference(blend)
    case.implementation("NumPy", blend)
    case.implementation("jit", rl.jit(blend))
    case.implementation("fuse", rl.fuse(blend))


if __name__ == "__main__":
    lab.main()
