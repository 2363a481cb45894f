"""Finding the results in what a case's function has returned."""

import dataclasses
import numbers
import sys
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from ridgeline import _lab
from ridgeline.lab import _host
from ridgeline.lab._arrays import is_array, is_held_elsewhere, memory_of
from ridgeline.lab._declared import Result

KeyOrders = dict[frozenset[object], list[object]]
"""Dicts with the same keys are read in one order: that of the first, which is the reference's."""

# Handing over a finished array takes a few microseconds, or a few tens with cold caches.
_LONGEST_HANDOVER = 100e-6
_CALLS_TO_JUDGE = 3


class ResultReader:
    """Reads one function's results, and notices if they are computed only as they are read."""

    def __init__(self, orders: KeyOrders) -> None:
        self._orders = orders
        self._handovers: list[float] = []
        self._foreign_types: set[type] = set()
        self.unread_types: set[str] = set()

    def __call__(self, box: list[object]) -> list[Result]:
        """The arrays and numbers in what was returned, which is taken out of `box`."""
        start = time.perf_counter()
        values = list(self._leaves(box.pop()))
        results: list[Result] = []
        for position in range(len(values)):
            if not is_array(values[position]):
                results.append(values[position])
                continue
            # The lab poisons the results that it frees, and leaves read-only ones alone.
            is_kept = is_held_elsewhere(values, position)
            memory = memory_of(values[position])
            results.append(_lab.read_only_view(memory) if is_kept else memory)
        self._handovers.append((time.perf_counter() - start) / max(len(results), 1))
        _host.follow_our_threads()  # The call may have imported a library.
        return results

    def is_lazy(self) -> bool:
        """Whether reading may do work: in the kernel's own classes, or as seen in a library's."""
        if not self._foreign_types or len(self._handovers) < _CALLS_TO_JUDGE:
            return False
        homes = (sys.modules.get(it.__module__.partition(".")[0]) for it in self._foreign_types)
        is_own = not all(hasattr(home, "__version__") for home in homes)
        return is_own or min(self._handovers) > _LONGEST_HANDOVER

    def forcing(self, function: Callable[..., object]) -> Callable[..., object]:
        """`function`, followed by the reading of its results."""
        return lambda *arguments: [
            memory_of(value) if is_array(value) else value
            for value in self._leaves(function(*arguments))
        ]

    def _note_type(self, value: object, is_plain: bool) -> None:
        if not is_plain:
            self._foreign_types.add(type(value))

    def _leaves(self, value: Any) -> Iterator[Any]:
        if is_array(value):
            self._note_type(value, _lab.family_of(value) is not None)
            yield value
        elif isinstance(value, dict):
            self._note_type(value, type(value).__getitem__ is dict.__getitem__)
            for key in self._orders.setdefault(frozenset(value), list(value)):
                yield from self._leaves(value[key])
        elif isinstance(value, list | tuple):
            self._note_type(value, type(value).__iter__ in (list.__iter__, tuple.__iter__))
            for item in value:
                yield from self._leaves(item)
        elif isinstance(value, int) and not -(2**63) <= value < 2**64:
            yield from self._leaves(divmod(value, 2**63))  # A float would lose its last digits.
        elif isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
            yield from (float(value.real), float(value.imag))
        elif hasattr(value, "__array__") and not isinstance(value, str | bytes):
            self._note_type(value, isinstance(value, numbers.Number))
            yield value.__array__()  # Such as a reduction's NumPy scalar
        elif isinstance(value, numbers.Real):
            yield value if isinstance(value, int) else float(value)
        elif dataclasses.is_dataclass(value):
            fields = dataclasses.fields(value)
            yield from self._leaves({it.name: getattr(value, it.name, None) for it in fields})
        elif isinstance(value, SimpleNamespace):
            yield from self._leaves(vars(value))
        elif value is not None:
            self.unread_types.add(type(value).__name__)
