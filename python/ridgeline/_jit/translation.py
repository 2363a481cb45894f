"""The graph for one call of NumPy, from the table that `fuse` uses."""

import contextlib
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ridgeline import _C
from ridgeline._jit.speeds import QUOTIENTS, is_as_fast_in_numpy, is_faster_in_numpy
from ridgeline._tracing import numpy_spelling
from ridgeline._tracing.numbers import number_for
from ridgeline._tracing.numpy_spelling import NumpyPlaceholder
from ridgeline._tracing.placeholders import NO_DATA, NO_MATMUL
from ridgeline._tracing.spellings import spelling_of
from ridgeline._tracing.symbols import Memory
from ridgeline._tracing.tracer import Hints, Tracer

# These stand among a recipe's results for the kernel's next output.
NEW_ARRAY, NEW_SCALAR = -1, -2
NO_KERNEL = "we have no kernel for it"
# What a placeholder refuses for any sizes, and how `explain` says it.
REFUSALS = {NO_DATA: "Python needs its data", NO_MATMUL: NO_KERNEL}
# Their translations replace zero divisors. The names are of ufuncs, and of Python's syntax.
DIVISIONS = (*QUOTIENTS, "remainder", "fmod", "divmod", "mod", "imod")


class Recipe(NamedTuple):
    """recipes.h describes the fields."""

    kernel: _C.Kernel
    results: list[int]
    holder: type | None
    needs_company: bool
    passes_checks: bool


def _names_long_long(value: Any) -> bool:
    """NumPy keeps these two dtypes apart from int64 and uint64, and we have only those."""
    if type(value) is str:
        return value.lstrip("<=") in ("q", "Q", "longlong", "ulonglong")
    kind = value.type if issubclass(type(value), np.dtype) else value
    return kind is np.longlong or kind is np.ulonglong


class Translation:
    """Raises TypeError if no call with the same types and ranks could be translated either."""

    def __init__(self) -> None:
        self._tracer = Tracer(Hints(), spelling_of, number_for, has_generator=False)
        self._tracer.irreversible = "it is one call"
        self._inputs: list[Any] = []
        self.graph = self._tracer.graph

    @contextlib.contextmanager
    def _tracing(self) -> Iterator[None]:
        enclosing = _C.set_tracer(self._tracer)
        try:
            # Whether floating-point errors raise is checked on each call, not for the recipe.
            with np.errstate(all="ignore"):
                yield
        finally:
            _C.set_tracer(enclosing)

    def stand_for(self, traced: _C.Traced, kind: type) -> Any:
        """The placeholder for the graph's next input, whose real value has the type `kind`."""
        symbol: Any
        if traced.kind == "tensor":
            symbol = NumpyPlaceholder(traced, Memory(None))
        elif issubclass(kind, np.generic):
            with self._tracing():
                symbol = numpy_spelling.to_scalar(number_for(traced), np.dtype(kind), None)
        else:
            symbol = number_for(traced)
        self._inputs.append(symbol)
        return symbol

    def finish(self, function: Any, items: Sequence[Any], keywords: Sequence[str]) -> Recipe:
        """The values of the keywords are the last of `items`."""
        count = len(items) - len(keywords)
        kwargs = dict(zip(keywords, items[count:], strict=True))
        result = self._call(function, items[:count], kwargs)
        holder = type(result) if type(result) in (tuple, list) else None
        values = result if holder else [] if result is None else [result]
        outputs: list[_C.Traced] = []
        places = [self._place_of(it, outputs) for it in values]
        with self._tracing():
            if is_faster_in_numpy(function.__name__, items[:count]):
                raise ValueError("it may be faster there")
            needs_company = is_as_fast_in_numpy(function.__name__, items[:count], values)
        passes_checks = function.__name__ in DIVISIONS
        return Recipe(self.graph.finish(outputs), places, holder, needs_company, passes_checks)

    def _call(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if any(map(_names_long_long, (*args, *kwargs.values()))):
            raise TypeError(NO_KERNEL)
        if isinstance(function, types.MethodDescriptorType):
            if function.__name__ not in numpy_spelling.METHODS:
                raise TypeError(NO_KERNEL)
            function, args = getattr(args[0], function.__name__), args[1:]
        try:
            with self._tracing():
                result = function(*args, **kwargs)
        except TypeError:
            raise TypeError(NO_KERNEL) from None
        except RuntimeError as error:
            if str(error) not in REFUSALS:
                raise
            raise TypeError(REFUSALS[str(error)]) from None
        if self._tracer.refusal is not None:
            raise self._tracer.refusal
        return result

    def _place_of(self, value: Any, outputs: list[_C.Traced]) -> int:
        for position, it in enumerate(self._inputs):
            if it is value:
                return position
        if not issubclass(type(value), NumpyPlaceholder) or value._memory.is_swapped:
            raise TypeError(NO_KERNEL)
        outputs.append(value._traced)
        return NEW_SCALAR if value._is_scalar else NEW_ARRAY
