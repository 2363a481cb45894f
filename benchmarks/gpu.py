#!/usr/bin/env python3
"""Checks and times large operators on a GPU, beside eager PyTorch and torch.compile.

The roof is the driver's own copy. It takes the flags of `ridgeline bench`.
"""

from collections.abc import Callable
from typing import Any

import torch

import ridgeline as rl
from ridgeline import lab

Function = Callable[..., Any]
FLOATS = [torch.float16, torch.bfloat16, torch.float32]


def enter(case: lab.Case, ours: Function, theirs: Function) -> None:
    """PyTorch comes first, so that speed-ups are over it."""
    torch.compiler.reset()
    case.implementation("torch", theirs, array="torch")
    case.implementation("inductor", torch.compile(theirs, dynamic=False), array="torch")
    case.implementation("ridgeline", ours, array="ridgeline")


def random(shape: list[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return (torch.rand(shape) * 100 + 1).to(dtype).cuda()


@lab.benchmark(lab.cross_product_configs(shape=[[1024, 11008], [16384, 11008]], dtype=FLOATS))
def dropout(case: lab.Case, shape: list[int], dtype: torch.dtype) -> None:
    def check(operands: Any, results: Any) -> None:
        x, y = operands[0], results[0]
        kept = y != 0
        if abs(kept.sum().item() / x.numel() - 0.5) > 0.01 or not torch.equal(y, x * kept * 2):
            raise AssertionError("this is no dropout with p = 0.5")

    case.input("x", random(shape, dtype))
    case.checker(check, array="torch")
    enter(case, lambda x: rl.dropout(x, 0.5), lambda x: torch.nn.functional.dropout(x, 0.5))


@lab.benchmark(
    lab.cross_product_configs(n=[1 << 22, 1 << 27], dtype=[torch.int8, torch.int32, *FLOATS]),
    operators=["add", "copy_"],
    suite="binary",
)
def binary(case: lab.Case, n: int, dtype: torch.dtype) -> None:
    def run(a: Any, b: Any) -> Any:
        return a + b if op == "add" else a.copy_(b)

    op = case.op
    (case.input if op == "add" else case.output)("a", random([n], dtype))
    case.input("b", random([n], dtype))
    case.reference(run, array="torch")
    enter(case, run, run)


@lab.benchmark(
    lab.config_list(
        attr_names=["shape", "repeats"],
        attrs=[[[1, 64, 128, 32], [128, 1, 8, 1]], [[512, 512], [1, 1, 2, 16]]],
    )
)
def repeat(case: lab.Case, shape: list[int], repeats: list[int]) -> None:
    def run(x: Any) -> Any:
        return x.repeat(repeats)

    case.input("x", random(shape))
    case.reference(run, array="torch")
    enter(case, run, run)


@lab.benchmark(
    lab.config_list(
        attr_names=["shape", "order"],
        attrs=[
            [[8192, 8192], [1, 0]],
            [[5001, 4999], [1, 0]],
            [[300, 400, 500], [2, 0, 1]],
            [[300, 400, 500], [2, 1, 0]],
            [[256, 3, 224, 224], [0, 2, 3, 1]],
        ],
    )
)
def layouts(case: lab.Case, shape: list[int], order: list[int]) -> None:
    def run(a: Any, b: Any) -> Any:
        return a + b

    in_order = random([shape[axis] for axis in order])
    case.input("a", random(shape))
    case.input("b", in_order.permute([order.index(axis) for axis in range(len(order))]))
    case.reference(run, array="torch")
    enter(case, run, run)


if __name__ == "__main__":
    lab.main()
