#!/usr/bin/env python3
"""Times models in eager mode, under Inductor and under our back end, with their first calls and
their peak memory. The real models need transformers, and are downloaded."""

import argparse
import concurrent.futures
import functools
import gc
import importlib
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import blocks
import torch
from inductor_setup import prepare_inductor

import ridgeline as rl
from ridgeline import torch_backend
from ridgeline.torch_backend import _program, backend

Step = Callable[[], object]

BACKENDS: dict[str, Any] = {"eager": None, "inductor": "inductor", "ridgeline": backend}
BLOCKS = [f"{name}-{mode}" for name in blocks.NAMES for mode in ("infer", "train")]
REAL = [f"{name}-{mode}" for name in ("distilgpt2", "resnet18") for mode in ("infer", "train")]


def load(name: str) -> tuple[torch.nn.Module, torch.Tensor]:
    if name in blocks.NAMES:
        return blocks.block(name, large=True, dropout=0.1)
    download = importlib.import_module("transformers").AutoModel.from_pretrained
    if name == "distilgpt2":
        return download("distilbert/distilgpt2", use_cache=False), torch.randint(50000, (2, 128))
    image = torch.randn(4, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    return download("microsoft/resnet-18").to(memory_format=torch.channels_last), image


def make_step(case: str, compiler: Any) -> Step:
    def wrap(function: Any) -> Any:
        return function if compiler is None else torch.compile(function, backend=compiler)

    name, _, mode = case.partition("-")
    model, x = load("gpt2" if name == "adamw" else name)
    if name == "adamw":
        for weight in model.parameters():
            weight.grad = torch.randn_like(weight)
        optimiser = torch.optim.AdamW(model.parameters())
        step: Step = wrap(lambda: optimiser.step())
        return step
    function = wrap(model.train(mode == "train"))

    def train() -> None:
        y = function(x)
        (y if torch.is_tensor(y) else y[0]).square().mean().backward()
        model.zero_grad()

    return train if mode == "train" else torch.no_grad()(lambda: function(x))


def seconds(step: Step, count: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def seconds_in_our_back_end(step: Step) -> float:
    """In the step's first call: partitioning, building kernels, and each one's first run."""
    total = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal total
            start = time.perf_counter()
            result = function(*args, **kwargs)
            total += time.perf_counter() - start
            return result

        return call

    as_function = _program._as_function
    with (
        mock.patch.object(
            torch_backend, "_rewrite_and_partition", timed(torch_backend._rewrite_and_partition)
        ),
        mock.patch.object(torch_backend, "_compile", timed(torch_backend._compile)),
        mock.patch.object(_program, "_as_function", lambda *args: timed(as_function(*args))),
    ):
        step()
    return total


def time_case(case: str, rounds: int) -> str:
    """Inductor's compile time is what its first call takes beyond `aot_eager`'s."""
    torch.compiler.reset()
    make_step(case, "aot_eager")()  # Tracing has caches, which would favour all but the first.
    torch.compiler.reset()
    steps = {name: make_step(case, it) for name, it in (BACKENDS | {"trace": "aot_eager"}).items()}
    tracing = seconds(steps["trace"])
    compiling = (seconds_in_our_back_end(steps["ridgeline"]), seconds(steps["inductor"]) - tracing)
    steps["eager"]()
    count = max(1, round(0.1 / seconds(steps["eager"])))
    times: dict[str, list[float]] = {name: [] for name in BACKENDS}
    for turn in range(rounds):
        for name in [*BACKENDS, *BACKENDS][turn % 3 :][:3]:
            times[name].append(seconds(steps[name], count))
    ours = times["ridgeline"]
    ratios = [
        statistics.median(a / b for a, b in zip(times[peer], ours, strict=True))
        for peer in ("eager", "inductor")
    ]
    speed = f"{statistics.median(ours) * 1e3:.1f} | {ratios[0]:.2f} | {ratios[1]:.2f}"
    return f"{speed} | {compiling[0]:.2f} / {compiling[1]:.1f}"


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def peak_memory(case: str) -> str:
    """Of a step, in MB beyond the model's own, with our allocator's cache."""
    prepare_inductor()
    peaks = []
    for compiler in BACKENDS.values():
        torch.compiler.reset()
        step = make_step(case, compiler)
        step()
        gc.collect()
        rl.release_memory_cache()
        before = resident_bytes("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
        seconds(step, 2)
        peaks.append(f"{(resident_bytes('VmHWM') - before) / 1e6:.0f}")
    return " / ".join(peaks)


def after_a_product() -> str:
    """Whether PyTorch's spinning threads slow a kernel that follows them."""
    matrix, x = torch.randn(128, 128), torch.randn(1 << 18)
    kernel = rl.fuse(lambda x: x.tanh().erf())
    lines = []
    for title, operand in (("PyTorch's threads", x), ("our own threads", rl.from_dlpack(x))):
        call = functools.partial(kernel, operand)
        ratios = []
        for _ in range(15):
            time.sleep(0.3)  # PyTorch's threads spin for 0.2 s.
            alone = statistics.median(seconds(call) for _ in range(50))
            after = []
            for _ in range(50):
                matrix @ matrix
                after.append(seconds(call))
            ratios.append(statistics.median(after) / alone)
        lines.append(f"{statistics.median(ratios):.2f} on {title}")
    return f"A kernel's time after a matrix product, over its time alone: {', '.join(lines)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = [*BLOCKS, "adamw", *REAL]
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(cases)}")
    parser.add_argument("--rounds", type=int, default=15)
    flags = parser.parse_args()
    if unknown := set(flags.cases) - set(cases):
        parser.error(f"no case is named {min(unknown)}")
    prepare_inductor()
    print(after_a_product())
    for compiler in (*BACKENDS.values(), "aot_eager"):  # Their imports are no part of a first call.
        function: Any = torch.compile(torch.sin, backend=compiler or "eager")
        function(torch.ones(9, requires_grad=True)).sum().backward()

    print("| Case | Our ms | Eager / ours | Inductor / ours | Compile s: ours / Inductor ", end="")
    print("| Peak MB: eager / Inductor / ours |\n|---|--:|--:|--:|--:|--:|")
    # Memory is measured in a process whose malloc returns each freed tensor to the system.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        for case in flags.cases or cases:
            times = time_case(case, flags.rounds)
            print(f"| {case} | {times} | {other.submit(peak_memory, case).result()} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        main()
