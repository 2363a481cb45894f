#!/usr/bin/env python3
"""Times the layouts and sizes at which an engine is likeliest to fall off, beside the roof.

It takes the flags of `ridgeline bench`. The peers are eager PyTorch and NumPy.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from peers import summarise

import ridgeline as rl
from ridgeline import lab

Declare = Callable[..., None]

ELEMENTS = 1 << 18
BY_SIZE = ["int8", "float16", "float32"]


def array(shape: list[int], dtype: str = "float32", order: list[int] | None = None) -> Any:
    """With its axes in that order in memory, the outermost first."""
    order = order or list(range(len(shape)))
    values = np.random.randint(0, 50, [shape[axis] for axis in order]).astype(dtype)
    return values.transpose(np.argsort(order))


def suits_torch(*arrays: Any) -> bool:
    return all(stride >= 0 for one in arrays for stride in one.strides)


def enter_add(case: lab.Case, a: Any, b: Any) -> None:
    case.input("a", a)
    case.input("b", b)
    case.reference(np.add, rtol=0)
    case.implementation("ridgeline", lambda a, b: a + b, array="ridgeline")
    case.implementation("numpy", np.add)
    if suits_torch(a, b):
        case.implementation("torch", lambda a, b: a + b, array="torch")


def enter_copy(case: lab.Case, target: Any, source: Any) -> None:
    case.output("target", target)
    case.input("source", source)
    case.reference(np.copyto, rtol=0)
    case.implementation("ridgeline", lambda to, x: to.copy_(x), array="ridgeline")
    case.implementation("numpy", np.copyto)
    if suits_torch(target, source):
        case.implementation("torch", lambda to, x: to.copy_(x), array="torch")


def family(**axes: list[Any]) -> Callable[[Declare], Declare]:
    return lab.benchmark(lab.cross_product_configs(**axes), summary=summarise)


@family(
    run=[1, 2, 3, 5, 7], kind=["sliced", "reversed", "row", "column"], dtype=["int8", "float32"]
)
def short_runs(case: lab.Case, run: int, kind: str, dtype: str) -> None:
    rows = ELEMENTS // run
    shapes = {
        "sliced": [rows, run + 1],
        "reversed": [rows, run],
        "row": [1, run],
        "column": [rows, 1],
    }
    other = array(shapes[kind], dtype)[:, :run]
    enter_add(case, array([rows, run], dtype), other[:, ::-1] if kind == "reversed" else other)


@family(side=[500, 512, 1024, 4000, 4096], dtype=BY_SIZE)
def transposes(case: lab.Case, side: int, dtype: str) -> None:
    enter_copy(case, array([side, side], dtype), array([side, side], dtype).T)


@family(side=[60, 64, 250, 256], dtype=["float32"])
def three_layouts(case: lab.Case, side: int, dtype: str) -> None:
    shape = [side] * 3
    case.output("out", array(shape, dtype))
    case.input("a", array(shape, dtype, [2, 0, 1]))
    case.input("b", array(shape, dtype, [1, 2, 0]))
    case.reference(lambda out, a, b: np.add(a, b, out=out), rtol=0)
    case.implementation("numpy", lambda out, a, b: np.add(a, b, out=out))
    case.implementation("torch", lambda out, a, b: torch.add(a, b, out=out), array="torch")
    case.implementation("ridgeline", lambda out, a, b: rl.add(a, b, out=out), array="ridgeline")


@family(channels=[3, 4, 64], to=["planes", "pixels"], dtype=["uint8", "float32"])
def channels_last(case: lab.Case, channels: int, to: str, dtype: str) -> None:
    side = 224 if channels < 64 else 56
    shape = [4, channels, side, side]
    planes, pixels = array(shape, dtype), array(shape, dtype, [0, 2, 3, 1])
    enter_copy(case, *((planes, pixels) if to == "planes" else (pixels, planes)))


@family(step=[-1, -2, 2, 3, 5], of=["source", "target"], dtype=["int8", "float32"])
def steps(case: lab.Case, step: int, of: str, dtype: str) -> None:
    dense, stepped = array([ELEMENTS], dtype), array([ELEMENTS * abs(step)], dtype)[::step]
    enter_copy(case, *((dense, stepped) if of == "source" else (stepped, dense)))


@family(kib=[round(64 * math.sqrt(2) ** i) for i in range(23)])
def sizes(case: lab.Case, kib: int) -> None:
    """The sizes at which threads start to pay, and then streaming stores."""
    count = kib * 1024 // 12
    enter_add(case, array([count]), array([count]))


if __name__ == "__main__":
    lab.main()
