"""What a benchmark's function declares about one case."""

import itertools
from collections.abc import Callable
from typing import Any

from ridgeline import Tensor, _lab
from ridgeline.lab._arrays import ArrayName, family_named
from ridgeline.lab._declared import Call, DeclaredCase, Implementation, Operand, Role
from ridgeline.lab._returned import KeyOrders, ResultReader

_LAZY_NOTE = "its results may be computed as they are read, so its time includes reading them"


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
        self._key_orders: KeyOrders = {}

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
        given, read = self._giver(array), ResultReader(self._key_orders)
        self._declared.reference = lambda operands: read([function(*given(operands))])
        self._declared.unread_types = lambda: " and ".join(sorted(read.unread_types))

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
        read = ResultReader(self._key_orders)

        def prepare(operands: list[Tensor], _cold: bool) -> Call:
            function, arguments = call_on(operands)
            return read.forcing(function) if read.is_lazy() else function, arguments

        def note() -> str:
            return _LAZY_NOTE if read.is_lazy() else ""

        self._declared.implementations.append(
            Implementation(str(name), prepare, read, is_prepared, note)
        )

    def _giver(self, array: ArrayName | None) -> Callable[[list[Tensor]], tuple[Any, ...]]:
        """A converter of operands. It must not hold the case, or a cycle would keep its arrays."""
        families = self._families if array is None else itertools.repeat(family_named(array))
        return lambda operands: tuple(map(_lab.to_family, operands, families))


def _count(what: str, count: int) -> int:
    if count < 0:
        raise ValueError(f"{what}: the count {count} is negative")
    return int(count)
