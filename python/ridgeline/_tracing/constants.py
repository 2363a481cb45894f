"""The numbers and other constants that a function gets from outside.

A number is an input of the kernel if it is an argument, or has been seen to change. Everything
else is built into the trace, and guarded by its value.
"""

import functools
import itertools
import math
import operator
from typing import Any

from ridgeline import _C
from ridgeline._tracing.guards import Check, Load, Place
from ridgeline._tracing.tracer import Tracer


def _is_non_finite(value: Any) -> bool:
    return type(value) is float and not math.isfinite(value)


class Constants:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._float_inputs: list[tuple[float, Place]] = []
        self._non_finite: dict[int, float] = {}  # those that are built in, by id

    def adopt(self, value: Any, place: Place, name: str) -> Any:
        """The value itself, or its placeholder."""
        if place.guards is not None and _C.is_input(value):
            first = self._tracer.hints.numbers.setdefault(place.path, value)
            if place.is_argument or first is None or first != value:
                self._tracer.hints.numbers[place.path] = None
                return self._add_input(value, place, name)
        place.check(Check.EQUAL, value)
        if _is_non_finite(value):
            self._non_finite[id(value)] = value
        return value

    def _add_input(self, value: Any, place: Place, name: str) -> Any:
        number = self._tracer.add_input(name, value, place, None)
        if type(value) is float:
            self._float_inputs.append((value, place))
        if not _is_non_finite(value):
            return self._tracer.shown(number)
        number._read()
        return value

    def guard_identities(self) -> None:
        """Programs write `x is np.nan` and `x in (np.nan,)`, which no placeholder sees. So a NaN
        or an infinity is always the real object, and each call checks which one an input is."""
        for (value, place), other in itertools.product(
            self._float_inputs, self._non_finite.values()
        ):
            self._tracer.is_storable = False
            is_other = functools.partial(operator.is_, other)
            place.reach(Load.APPLY, is_other).check(Check.EQUAL, is_other(value))
