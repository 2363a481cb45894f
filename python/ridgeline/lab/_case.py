"""What a benchmark's function declares about one case."""

import functools
import itertools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

from ridgeline import Tensor, _lab
from ridgeline.lab import _host
from ridgeline.lab._arrays import ArrayName, family_named, is_array, is_held_elsewhere, memory_of
from ridgeline.lab._declared import Call, DeclaredCase, Implementation, Operand, Result, Role


_KeyOrders = dict[frozenset[object], list[object]]
"""Dicts with the same keys are read in one order: that of the first, which is the reference's."""


class Case:
    """A case's operands, its reference and its implementations.

    Each function is given the operands in the order declared. They are copies, so it must not use
    the originals. They are arrays of the library that they were declared in, unless `array` names
    another. A function's *results* are the operands that it writes, then any other arrays and
    numbers that it returns.
    """

    def __init__(self, op: str) -> None:
        self.op = op
        self._declared = DeclaredCase()
        self._families: list[_lab.Family] = []
        self._key_orders: _KeyOrders = {}

    def input(self, name: str, array: object) -> None:
        """An operand that is only read. An implementation that changes it fails."""
        self._add_operand(name, "input", array)

    def output(self, name: str, array: object) -> None:
        """An operand that is written in full and never read. It is poisoned before each check."""
        self._add_operand(name, "output", array)

    def updated(self, name: str, array: object) -> None:
        """An operand that is read and written."""
        self._add_operand(name, "updated", array)

    def reference(
        self,
        function: Callable[..., object],
        *,
        array: ArrayName | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> None:
        """What the results must equal, by default within a tolerance that follows their size.

        If one of `rtol` and `atol` is given, the other is 0. If both are 0, bits are compared.
        """
        if rtol is not None or atol is not None:
            self._declared.tolerance = (float(rtol or 0), float(atol or 0))
        given, orders = self._giver(array), self._key_orders
        self._declared.reference = lambda operands: _results(orders, [function(*given(operands))])

    def checker(
        self, function: Callable[[list[Any], list[Any]], object], *, array: ArrayName | None = None
    ) -> None:
        """In place of a reference: `function(operands, results)` raises if the results are wrong.

        The results are arrays of the first operand's library, unless `array` names another.
        """
        given, families = self._giver(array), self._families

        def check(operands: list[Tensor], results: list[Tensor]) -> None:
            family = family_named(array) if array else [*families, _lab.Family.ridgeline][0]
            verdict = function(list(given(operands)), [_lab.to_family(r, family) for r in results])
            if verdict is not None and not verdict:
                raise AssertionError("the checker returned false")

        self._declared.checker = check

    def implementation(
        self, name: str, function: Callable[..., object], *, array: ArrayName | None = None
    ) -> None:
        """One way to do the case. The first is the baseline for speed-ups."""
        given = self._giver(array)
        self._add_implementation(name, lambda operands: (function, given(operands)), False)

    def prepared_implementation(
        self,
        name: str,
        prepare: Callable[..., Callable[[], object]],
        *,
        array: ArrayName | None = None,
    ) -> None:
        """`prepare(*operands)` is not timed, and returns the function of no arguments that is."""
        given = self._giver(array)
        self._add_implementation(name, lambda operands: (prepare(*given(operands)), ()), True)

    def fresh_values(self, function: Callable[..., object]) -> None:
        """`function(*operands)` overwrites the inputs with other valid values, for the checks.

        Without one, the lab derives such values from those declared.
        """
        given = self._giver(None)
        self._declared.fresh_values = lambda operands: function(*given(operands))

    def before_each_call(self, function: Callable[..., object]) -> None:
        """Untimed work on the operands before every call, as to undo a sort."""
        given = self._giver(None)
        self._declared.before_each_call = lambda operands: function(*given(operands))

    def flops(self, count: int) -> None:
        """The floating-point operations in one call."""
        self._declared.flops = _count("flops", count)

    def bytes(self, read: int, written: int) -> None:
        """In place of the counts that follow from the operands and results."""
        self._declared.traffic = _lab.Traffic(_count("bytes", read), _count("bytes", written))

    def skip(self, reason: str) -> None:
        """Reports the case as skipped. Return after calling it."""
        self._declared.skipped = str(reason)

    def _add_operand(self, name: str, role: Role, array: object) -> None:
        family = _lab.family_of(array)
        if family is None:
            raise TypeError(
                f"operand {name} must be an array of Ridgeline, PyTorch or NumPy, "
                f"not a {type(array).__name__}"
            )
        self._declared.operands.append(Operand(str(name), role, _lab.share(array)))
        self._families.append(family)

    def _add_implementation(
        self, name: str, call_on: Callable[[list[Tensor]], Call], is_prepared: bool
    ) -> None:
        if not name or any(name == other.name for other in self._declared.implementations):
            raise ValueError(f"each implementation needs a name of its own, not {name!r}")
        self._declared.implementations.append(
            Implementation(
                str(name),
                lambda operands, _cold: call_on(operands),
                functools.partial(_results, self._key_orders),
                is_prepared,
            )
        )

    def _giver(self, array: ArrayName | None) -> Callable[[list[Tensor]], tuple[Any, ...]]:
        """A converter of operands. It must not hold the case, or a cycle would keep its arrays."""
        families = self._families if array is None else itertools.repeat(family_named(array))
        return lambda operands: tuple(map(_lab.to_family, operands, families))


def _count(what: str, count: int) -> int:
    if count < 0:
        raise ValueError(f"{what}: the count {count} is negative")
    return int(count)


def _results(orders: _KeyOrders, box: list[object]) -> list[Result]:
    """The arrays and numbers in what a function has returned, which is taken out of `box`."""
    _host.follow_our_threads()  # The call may have imported a library.
    values = list(_leaves(box.pop(), orders))
    results: list[Result] = []
    for position in range(len(values)):
        if not is_array(values[position]):
            results.append(values[position])
            continue
        # The lab poisons the results that it frees, and leaves read-only ones alone.
        is_kept = is_held_elsewhere(values, position)
        memory = memory_of(values[position])
        results.append(_lab.read_only_view(memory) if is_kept else memory)
    return results


def _leaves(value: Any, orders: _KeyOrders) -> Iterator[Any]:
    if is_array(value):
        yield value
    elif isinstance(value, dict):
        for key in orders.setdefault(frozenset(value), list(value)):
            yield from _leaves(value[key], orders)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, orders)
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        yield from _leaves(divmod(value, 2**63), orders)  # A float would lose its last digits.
    elif isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        yield from (float(value.real), float(value.imag))
    elif hasattr(value, "__array__") and not isinstance(value, str | bytes):
        yield value.__array__()  # Such as a reduction's NumPy scalar
    elif isinstance(value, numbers.Real):
        yield value if isinstance(value, int) else float(value)
