"""Choosing what the forward pass saves. The backward pass computes the rest again.

It saves the inputs that the formulas need, and the results of reductions, which are small and would
cost another pass. An output is saved in place of inputs where that keeps no more memory.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ridgeline._autograd.formulas import formula_for
from ridgeline._autograd.formulas.reductions import REDUCTIONS
from ridgeline._autograd.steps import Step, Value, values_in
from ridgeline._autograd.tape import Tape

# A reduction by less is cheaper to repeat than to store and load.
LEAST_REDUCTION = 8


class Needs(NamedTuple):
    """What a backward pass is given, and what it does with that."""

    saved: list[Value]  # tensors and numbers
    sized: list[Value]  # the inputs of which it needs only the shape
    replayed: list[Step]
    read: set[Value]  # all whose elements it reads

    @property
    def bytes(self) -> int:
        return sum(it.bytes for it in self.saved)


def differentiated_steps(steps: Sequence[Step], results: Iterable[Value]) -> list[Step]:
    """The steps that these results' gradients go through, from the last to the first."""
    reached, found = set(results), []
    for step in reversed(steps):
        if any(it.requires_grad and it in reached for it in step.results):
            found.append(step)
            reached.update(step.sources())
    return found


def _read_by_formulas(step: Step) -> Iterator[Value]:
    for parameter in step.differentiated():
        for name in formula_for(step, parameter).parameters:
            if name in ("result", "second"):
                yield step.results[name == "second"]
            elif name == "again":
                yield from (it for it in values_in(step.arguments) if not it.is_floating)
            elif name != "shape":
                yield from values_in(step.arguments.get(name))


class Planner:
    def __init__(self, tape: Tape, differentiated: list[Step]) -> None:
        self._tape = tape
        self._read = {value for step in differentiated for value in _read_by_formulas(step)}
        self._shaped = {
            value
            for step in differentiated
            for value in values_in((step.arguments, step.results))
            if value.is_tensor
        }

    def choose(self, outputs: Iterable[Value]) -> Needs:
        """`outputs` are the values that the forward pass stores anyway."""
        available = set(filter(self._is_worth_saving, self._tape.variables))
        best = self._needs(available)
        for output in outputs:
            if output not in best.read or output in available:
                continue
            if (needs := self._needs(available | {output})).bytes <= best.bytes:
                best, available = needs, available | {output}
        return best

    def _is_worth_saving(self, value: Value) -> bool:
        step, variable = value.step, self._tape.variables[value]
        if step is None or step.name not in REDUCTIONS or variable.is_written:
            return False
        whole = step.arguments["input"]
        return isinstance(whole, Value) and (
            value.example.numel * LEAST_REDUCTION <= whole.example.numel
        )

    def _needs(self, available: Collection[Value]) -> Needs:
        """A step that is replayed only for its results' shapes is never computed, so its floating
        operands may be stand-ins. Its other operands may be checked, and must be real."""
        read, shaped = set(self._read), set(self._shaped)
        snapshots = self._tape.snapshots
        saved: list[Value] = []
        replayed: list[Step] = []
        for step in reversed(self._tape.steps):
            wanted = [it for it in step.results if it in read or it in shaped]
            given = [it for it in wanted if it in snapshots or (it in read and it in available)]
            saved += given
            if len(given) == len(wanted) and step.results:
                continue
            replayed.append(step)
            is_computed = any(it in read and it not in given for it in wanted)
            for parameter, argument in step.arguments.items():
                for value in values_in(argument):
                    is_real = not value.is_tensor or (
                        step.reads_elements(parameter) and (is_computed or not value.is_floating)
                    )
                    (read if is_real else shaped).add(value)
        sources = dict.fromkeys((*self._tape.initial, *(it for it in snapshots if not it.step)))
        saved += [it for it in sources if it in read]
        sized = [it for it in sources if it in shaped and it not in read]
        return Needs(saved, sized, replayed[::-1], read)
