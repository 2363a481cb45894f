#!/usr/bin/env python3
"""Checks and times large operators on a GPU, beside eager PyTorch and Inductor.

Prints a Markdown table, and exits with 1 if a result is wrong. All contenders take PyTorch's
tensors and make their own results. Calls run back to back on data several times the size of the L2
cache, in rounds that take the contenders in turn. The roof is the driver's copy of as many bytes.
"""

import argparse
import functools
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

import ridgeline as rl
from ridgeline import lab

Function = Callable[..., Any]
Tensors = tuple[torch.Tensor, ...]
ROUNDS = 7


@dataclass
class Case:
    name: str
    operands: Callable[[], Tensors]
    function: Function
    check: Callable[[Function, Tensors, Tensors], None]


def as_tuple(results: Any) -> Tensors:
    return results if isinstance(results, tuple) else (results,)


def check_equal(function: Function, operands: Tensors, results: Tensors) -> None:
    torch.testing.assert_close(results, as_tuple(function(*operands)), rtol=0, atol=0)


def check_close(function: Function, operands: Tensors, results: Tensors) -> None:
    torch.testing.assert_close(results, as_tuple(function(*operands)))


def check_dropout(_: Function, operands: Tensors, results: Tensors) -> None:
    x, y = operands[0], results[0]
    kept = y != 0
    if abs(kept.float().mean().item() - 0.5) > 0.001 or not torch.equal(y, x * kept * 2):
        raise AssertionError("this is no dropout with p = 0.5")


def random(dtype: torch.dtype, *shapes: list[int]) -> Tensors:
    scale = 3 if dtype.is_floating_point else 30
    return tuple((torch.randn(shape, device="cuda") * scale).to(dtype) for shape in shapes)


def crossed(dtype: torch.dtype, shape: list[int], order: list[int]) -> Tensors:
    a, b = random(dtype, shape, [shape[axis] for axis in order])
    return a, b.permute([order.index(axis) for axis in range(len(order))])


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def add_rms_norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> Tensors:
    total = x + residual
    return total, rms_norm(total, weight)


def cases_for(dtype: torch.dtype) -> Iterator[Case]:
    def case(name: str, function: Function, check: Function, *shapes: list[int]) -> Case:
        return Case(
            f"{name} {shapes[0]}", functools.partial(random, dtype, *shapes), function, check
        )

    flat = [1 << 28]
    yield case("add", lambda a, b: a + b, check_equal, flat, flat)
    yield case("copy_", lambda a, b: a.copy_(b), check_equal, flat, flat)
    if not dtype.is_floating_point:
        return
    yield case("dropout", lambda x: F.dropout(x, 0.5), check_dropout, [16384, 11008])
    if dtype == torch.float16:
        return
    yield case("repeat", lambda x: x.repeat(128, 1, 8, 1), check_equal, [1, 64, 128, 32])
    yield case("repeat", lambda x: x.repeat(1, 1, 16, 32), check_equal, [512, 512])
    for shape in ([1 << 20, 128], [131072, 1024], [32768, 4096], [16384, 8192], [4096, 32768]):
        yield case("softmax", lambda x: torch.softmax(x, -1), check_close, shape)
        yield case("rms_norm", rms_norm, check_close, shape, shape[1:])
    for shape in ([2048, 50257], [1024, 131072]):
        yield case("softmax", lambda x: torch.softmax(x, -1), check_close, shape)
    rows = [32768, 4096]
    yield case("add + rms_norm", add_rms_norm, check_close, rows, rows, rows[1:])
    yield case("layer_norm", lambda x, w: F.layer_norm(x, w.shape, w), check_close, rows, rows[1:])
    for shape, order in [
        ([8192, 8192], [1, 0]),
        ([8191, 8193], [1, 0]),
        ([300, 400, 500], [2, 0, 1]),
        ([300, 400, 500], [2, 1, 0]),
        ([256, 3, 224, 224], [0, 2, 3, 1]),
    ]:
        operands = functools.partial(crossed, dtype, shape, order)
        yield Case(f"add {shape}, order {order}", operands, lambda a, b: a + b, check_equal)


def race(calls: dict[str, Callable[[], object]], count: int) -> dict[str, float]:
    """The median seconds of each, over rounds of `count` calls."""
    timers = {name: lab.Timer(call) for name, call in calls.items()}
    rounds = [{name: it.timeit(count).median for name, it in timers.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def measure(case: Case) -> str:
    """The cells of a case's row. Raises AssertionError if our result is wrong."""
    operands = case.operands()
    before = tuple(operand.clone() for operand in operands)
    ours = rl.fuse(case.function)
    results = as_tuple(ours(*operands))
    case.check(case.function, before, results)
    moved = sum({id(tensor): tensor.nbytes for tensor in (*operands, *results)}.values())
    del before, results

    torch.compiler.reset()
    contenders: dict[str, Function] = {
        "ours": ours,
        "eager": case.function,
        "inductor": torch.compile(case.function, dynamic=False),
    }
    calls: dict[str, Callable[[], object]] = {
        name: functools.partial(it, *operands) for name, it in contenders.items()
    }
    source = torch.randint(256, [moved // 2], dtype=torch.uint8, device="cuda")
    calls["copy"] = functools.partial(torch.empty_like(source).copy_, source)
    times = race(calls, 20)
    own = times["ours"]
    copy, eager, inductor = (times[name] / own for name in ("copy", "eager", "inductor"))
    return f"{moved / own / 1e9:,.0f} | {copy:.0%} | {eager:.2f} | {inductor:.2f}"


def print_launches() -> None:
    x, y = random(torch.float32, [8, 128], [8, 128])
    own_x, own_y = rl.tensor(x), rl.tensor(y)
    fused = rl.fuse(lambda a, b: a + b)
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "`rl.add`": (lambda: rl.add(x, y), lambda: torch.add(x, y)),
        "`a + b` in `fuse`": (lambda: fused(x, y), lambda: x + y),
        "`rl.softmax`": (lambda: rl.softmax(x, -1), lambda: torch.softmax(x, -1)),
        "`rl.dropout`": (lambda: rl.dropout(x, 0.5), lambda: F.dropout(x, 0.5)),
        "`a + b` on Ridgeline's tensors": (lambda: own_x + own_y, lambda: x + y),
    }
    print("\n| A call on 1,024 elements | Ours, µs | Eager, µs |\n|---|--:|--:|")
    for name, (ours, eager) in pairs.items():
        times = race({"ours": ours, "eager": eager}, 2000)
        print(f"| {name} | {times['ours'] * 1e6:.1f} | {times['eager'] * 1e6:.1f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases")
    parser.add_argument(
        "--compile-shard", metavar="I/N", help="only fill Inductor's cache, for every Nth case"
    )
    options = parser.parse_args()
    cases = [
        (f"{case.name} | {str(dtype).removeprefix('torch.')}", case)
        for dtype in (torch.float32, torch.bfloat16, torch.float16, torch.int8)
        for case in cases_for(dtype)
    ]
    cases = [(name, case) for name, case in cases if re.search(options.pattern, name)]
    if options.compile_shard:
        first, step = map(int, options.compile_shard.split("/"))
        for _, case in cases[first::step]:
            torch.compiler.reset()
            torch.compile(case.function, dynamic=False)(*case.operands())
        return 0

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Case | dtype | GB/s | Of a copy | Over eager | Over Inductor |")
    print("|---|---|--:|--:|--:|--:|")
    wrong = 0
    for name, case in cases:
        try:
            print(f"| {name} | {measure(case)} |")
        except AssertionError as error:
            print(f"{name} is wrong: {error}", file=sys.stderr)
            wrong += 1
    print_launches()
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
