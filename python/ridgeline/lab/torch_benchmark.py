"""Stands in for `torch.utils.benchmark`. Its Fuzzer makes PyTorch's tensors."""

import contextlib
import math
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ridgeline.lab import _fuzzer
from ridgeline.lab._arrays import ArrayName
from ridgeline.lab._compare import Compare
from ridgeline.lab._fuzzer import FuzzedParameter, FuzzedTensor, ParameterAlias, Parameters
from ridgeline.lab._host import threads
from ridgeline.lab._measurement import Measurement, TaskSpec
from ridgeline.lab._timer import Language, Timer, timer

# A Timer sets PyTorch's threads only if that is loaded, and `setup` may be the first to use it.
with contextlib.suppress(ModuleNotFoundError):
    __import__("torch")

__all__ = [
    "Compare",
    "FuzzedParameter",
    "FuzzedTensor",
    "Fuzzer",
    "Language",
    "Measurement",
    "ParameterAlias",
    "TaskSpec",
    "Timer",
    "ordered_unique",
    "select_unit",
    "set_torch_threads",
    "timer",
    "trim_sigfig",
    "unit_to_english",
]

_T = TypeVar("_T", bound=Hashable)
_UNITS = {
    "s": (1.0, "second"),
    "ms": (1e-3, "millisecond"),
    "us": (1e-6, "microsecond"),
    "ns": (1e-9, "nanosecond"),
}


class Fuzzer(_fuzzer.Fuzzer):
    """`ridgeline.lab.Fuzzer`, with PyTorch's tensors by default."""

    def __init__(
        self,
        parameters: Iterable[FuzzedParameter | Iterable[FuzzedParameter]],
        tensors: Iterable[FuzzedTensor | Iterable[FuzzedTensor]],
        constraints: Iterable[Callable[[Parameters], object]] | None = None,
        seed: int | None = None,
        *,
        array: ArrayName = "torch",
    ) -> None:
        super().__init__(parameters, tensors, constraints, seed, array=array)


def set_torch_threads(n: int) -> contextlib.AbstractContextManager[None]:
    """Gives PyTorch, Numba and NumExpr `n` threads inside a `with` statement."""
    return threads(n)


def select_unit(t: float) -> tuple[str, float]:
    """The symbol and the seconds of the largest unit in which `t` seconds are 1 or more."""
    symbol = next((symbol for symbol, (seconds, _) in _UNITS.items() if t >= seconds), "ns")
    return symbol, _UNITS[symbol][0]


def unit_to_english(u: str) -> str:
    """The name for a symbol from `select_unit`."""
    return _UNITS[u][1]


def trim_sigfig(x: float, n: int) -> float:
    """`x` rounded to `n` significant figures."""
    return round(float(x), n - math.ceil(math.log10(abs(x) or 1)))


def ordered_unique(elements: Iterable[_T]) -> list[_T]:
    """The elements without their repeats."""
    return list(dict.fromkeys(elements))
