#!/usr/bin/env python3
"""Times the first call of each function of the `graphs` suite, fused and under torch.compile.

Both have compiled another function beforehand, and neither finds anything on disk.
"""

import os
import statistics
import tempfile
import time

import torch
from graph_workloads import FUNCTIONS, Function, Workload, workload
from inductor_setup import prepare_inductor

import ridgeline as rl


def first_call_seconds(compiler: Function, work: Workload) -> float:
    start = time.perf_counter()
    compiler(work.function)(*work.inputs)
    return time.perf_counter() - start


def main() -> None:
    prepare_inductor()
    compilers: tuple[Function, ...] = (rl.fuse, torch.compile)
    for compiler in compilers:
        compiler(lambda x: x.cosh() - 1)(torch.ones(100))
    print(f"{'':<24}{'ridgeline':>12}{'inductor':>12}{'ratio':>8}")
    ratios = []
    for name in FUNCTIONS:
        work = workload(name, "large", torch.float32)
        ours, theirs = (first_call_seconds(compiler, work) for compiler in compilers)
        ratios.append(theirs / ours)
        print(f"{name:<24}{ours * 1e3:>9.0f} ms{theirs * 1e3:>9.0f} ms{ratios[-1]:>8.0f}")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        main()
