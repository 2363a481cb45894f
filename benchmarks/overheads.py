#!/usr/bin/env python3
"""Times what does not depend on the data's size: a call from Python, and compiling."""

import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import numba  # type: ignore[import-untyped,unused-ignore]
import numpy as np
import torch

import ridgeline as rl
from ridgeline import lab

STEPS: list[Callable[[Any, Any], Any]] = [rl.add, rl.sub, rl.mul, rl.maximum, rl.copysign]


def compare_calls(title: str, calls: dict[str, tuple[Any, Any]]) -> None:
    timers = {
        name: lab.Timer("f(x, x)", globals={"f": f, "x": x}) for name, (f, x) in calls.items()
    }
    rounds = [
        {name: timer.timeit(20000).median for name, timer in timers.items()} for _ in range(31)
    ]
    times = (f"{name} {statistics.median(r[name] for r in rounds) * 1e9:.0f} ns" for name in calls)
    print(f"{title}: {', '.join(times)}")


def compile_seconds(length: int, *, uses_values_twice: bool = False) -> float:
    """Of a first call, on a random graph, so that no code is found in the cache."""

    def function(x: Any, y: Any) -> Any:
        for step in random.choices(STEPS, k=length):
            x = step(x, x * y if uses_values_twice else y)
        return x

    x, y = rl.rand(1000), rl.rand(1000)
    start = time.perf_counter()
    rl.fuse(function)(x, y)
    return time.perf_counter() - start


def product(a: Any, b: Any) -> Any:
    return a * (a * b)


def main() -> None:
    random.seed(0)
    print(f"the process's first compile: {compile_seconds(4) * 1e3:.1f} ms")
    for twice, lengths in ((False, (4, 500, 2000, 8000)), (True, (10, 40, 160))):
        for length in lengths:
            seconds = [compile_seconds(length, uses_values_twice=twice) for _ in range(5)]
            shape = "deep, each value used twice" if twice else "operators in a chain"
            print(f"{length} {shape}: {statistics.median(seconds) * 1e3:.1f} ms")

    adds = {library.__name__: (library.add, library.ones(1)) for library in (rl, np, torch)}
    compare_calls("add of one element", adds)
    array = np.ones(32, np.float32)
    fused = {
        "ridgeline": (rl.fuse(product), rl.ones(32)),
        "ridgeline on numpy": (rl.fuse(product), array),
        "numba": (numba.njit(product), array),
        "ridgeline on torch": (rl.fuse(product), torch.ones(32)),
        "torch": (product, torch.ones(32)),
    }
    compare_calls("a * (a * b) on 32 elements", fused)


if __name__ == "__main__":
    main()
