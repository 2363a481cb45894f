"""Benchmarks and cases in the form that the C++ lab reads. See python/src/lab/declared.cpp."""

import os
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ridgeline import Tensor, _lab
from ridgeline.lab._arrays import arrays_in, copied

Role = Literal["input", "output", "updated"]
Value = bool | int | float | str | list[int]
Result = Tensor | bool | int | float
Call = tuple[Callable[..., object], tuple[Any, ...]]


@dataclass
class Operand:
    name: str
    role: Role
    tensor: Tensor


@dataclass
class Implementation:
    name: str
    prepare: Callable[[list[Tensor], bool], Call]
    """The call to time, given the operands and whether they are one of many cold copies."""
    results: Callable[[list[object]], list[Result]] | None = None
    """Takes what a call has returned out of the list, for the check. None is no check at all."""
    is_prepared: bool = False
    """Whether `prepare` runs the user's code."""
    note: Callable[[], str] = str
    """What its row should say of the call that has just been prepared."""


@dataclass
class DeclaredCase:
    operands: list[Operand] = field(default_factory=list)
    implementations: list[Implementation] = field(default_factory=list)
    reference: Callable[[list[Tensor]], list[Result]] | None = None
    unread_types: Callable[[], str] = str
    """Names the types that the reference has returned and that cannot be compared."""
    tolerance: tuple[float, float] | None = None
    checker: Callable[[list[Tensor], list[Tensor]], object] | None = None
    fresh_values: Callable[[list[Tensor]], object] | None = None
    before_each_call: Callable[[list[Tensor]], object] | None = None
    flops: int = 0
    traffic: _lab.Traffic | None = None
    skipped: str | None = None


@dataclass
class DeclaredConfig:
    attributes: list[tuple[str, Value]]
    tag: str
    label: str = ""


@dataclass
class DeclaredBenchmark:
    suite: str
    operators: Sequence[str]
    configs: Sequence[DeclaredConfig]
    declare: Callable[[str, dict[str, Value]], DeclaredCase]
    summary: Callable[[list[_lab.Row]], str] | None = None
    fuzz_sizes: Sequence[str] = ()
    fuzz_strides: bool = False
    fuzzed: bool = False
    backward: bool = False
    foreign_devices: bool = False


def describe(error: BaseException) -> str:
    """The message of a failed row."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith(os.path.dirname(__file__))]
    if theirs:
        text += f" ({os.path.basename(theirs[0].filename)}:{theirs[0].lineno})"
    return text.encode(errors="backslashreplace").decode()


def unchecked_case(
    name: str, call: Call, traffic: _lab.Traffic | None, flops: int = 0
) -> DeclaredCase:
    """A case that times the call on its very own arguments, unless the cache is to be cold."""
    function, arguments = call

    def prepare(_operands: list[Tensor], cold: bool) -> Call:
        return function, _copied(arguments) if cold else arguments

    return DeclaredCase(
        implementations=[Implementation(name, prepare)],
        traffic=traffic,
        flops=flops,
    )


def _copied(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    arrays = list(arrays_in(arguments))
    if not arrays or any(_lab.family_of(array) is None for array in arrays):
        raise TypeError(
            "a cold cache needs arguments that are arrays of Ridgeline, PyTorch or NumPy"
        )
    return tuple(copied(arguments))


def traffic_of_total(total: float, observed: _lab.Traffic | None) -> _lab.Traffic:
    """Splits a count of bytes as the observed traffic is split, or else as a copy's."""
    seen = observed or _lab.Traffic(1, 1)
    scale = total / (seen.bytes_read + seen.bytes_written)
    read = round(seen.bytes_read * scale)
    written = round(total) - read
    return _lab.Traffic(read, written, min(round(seen.bytes_updated * scale), read, written))
