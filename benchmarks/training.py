#!/usr/bin/env python3
"""Trains a pretrained model for some steps, as it is and with fused functions for its norms and its
loss. Gives the losses, the time of a step and the peak memory. It needs transformers."""

import argparse
import concurrent.futures
import importlib
import inspect
import itertools
import multiprocessing
import os
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from models import resident_bytes, seconds

import ridgeline as rl

MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "distilgpt2": "distilbert/distilgpt2"}


def loss_of(logits: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    labels = F.pad(tokens[:, 1:], (0, 1), value=-100)
    return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def make_step(name: str, tokens: int, is_fused: bool) -> Callable[[], float]:
    """Each call trains on the next batch of a text that every Python has, and gives the loss."""
    transformers = importlib.import_module("transformers")
    # In evaluation mode there is no dropout, whose masks would differ between the two.
    model = transformers.AutoModelForCausalLM.from_pretrained(MODELS[name], dtype=torch.float32)
    encode = transformers.AutoTokenizer.from_pretrained(MODELS[name])
    text = torch.tensor(encode(inspect.getsource(argparse), verbose=False)["input_ids"])
    batches = itertools.cycle(text[: len(text) // tokens * tokens].view(-1, 2, tokens // 2))
    loss_function = rl.fuse(loss_of) if is_fused else loss_of
    for module in model.modules():
        if is_fused and "Norm" in type(module).__name__:
            module.forward = rl.fuse(module.forward)
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)

    def step() -> float:
        batch = next(batches)
        loss: Any = loss_function(model(batch, use_cache=False).logits, batch)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return float(loss.detach())

    return step


def peak_megabytes(name: str, tokens: int, is_fused: bool) -> float:
    """Of the whole process, from its second step to its fourth."""
    step = make_step(name, tokens, is_fused)
    step()
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    seconds(step, 3)
    return resident_bytes("VmHWM") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--tokens", type=int, default=512, help="in a batch of two sequences")
    flags = parser.parse_args()
    peaks = []
    # Memory is measured in a process whose malloc returns each freed tensor to the system.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    for is_fused in (False, True):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as it:
            peaks.append(it.submit(peak_megabytes, flags.model, flags.tokens, is_fused).result())

    steps = [make_step(flags.model, flags.tokens, is_fused) for is_fused in (False, True)]
    losses: tuple[list[float], ...] = [], []
    times: tuple[list[float], ...] = [], []
    for turn in range(flags.steps):
        for i in (turn % 2, 1 - turn % 2):
            times[i].append(seconds(lambda: losses[i].append(steps[i]())))  # noqa: B023
    print("| | First loss | Last loss | First step, s | Median step, s | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for title, loss, time, peak in zip(("eager", "fused"), losses, times, peaks, strict=True):
        figures = f"{time[0]:.2f} | {statistics.median(time):.2f} | {peak:.0f}"
        print(f"| {title} | {loss[0]:.6f} | {loss[-1]:.6f} | {figures} |")
    gap = max(abs(a - b) for a, b in zip(*losses, strict=True))
    ratio = statistics.median(a / b for a, b in zip(*times, strict=True))
    print(f"The losses differ by at most {gap:.1e}. Eager's time over ours is {ratio:.2f}.")
    if gap > 1e-3:
        raise SystemExit("The losses do not agree.")


if __name__ == "__main__":
    main()
