"""The values and the steps of a tape, and how a trace runs a step again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing.gradients import LIKE_INPUT, LIKE_OTHER
from ridgeline._tracing.symbols import leaves_of
from ridgeline._tracing.tracer import record

SPLITS = ("chunk", "split", "split_with_sizes", "unbind")
# These read no element of their `input`.
IGNORE_INPUT = {
    *LIKE_INPUT,
    *("size", "dim", "numel", "len", "prim::device", "tracer::is_same", "tracer::shares_memory"),
    *("copy_", "fill_", "zero_", "fill", "write_unseen"),
}


@dataclass(eq=False)
class Value:
    """A tensor or a number. It has no step if it is an input, or a seed."""

    example: _C.Traced  # as it was in the call that was traced
    requires_grad: bool = False
    step: "Step | None" = None

    def __post_init__(self) -> None:
        self.is_tensor = self.example.kind == "tensor"
        self.is_floating = self.is_tensor and "float" in str(self.example.dtype)

    @property
    def bytes(self) -> int:
        return self.example.numel * self.example.dtype.itemsize if self.is_tensor else 0


def values_in(argument: Any) -> list[Value]:
    return [it for it in leaves_of(argument) if isinstance(it, Value)]


class Step:
    """A call of an operator that changes nothing. Its arguments are Values and constants, by the
    names of their parameters. Two operators exist only here:

    - `write_view(input, part, views)` is `input` with `part` in place of what the views select.
    - `write_unseen(input, part)` has the elements of `part`, and the history of `input`.
    """

    def __init__(self, name: str, arguments: dict[str, Any], traced: Any, style: Style) -> None:
        self.name, self.arguments, self.style, self._traced = name, arguments, style, traced
        self.gives_list = isinstance(traced, tuple)
        examples = traced if self.gives_list else [traced]
        self.results = [Value(it, step=self) for it in examples if it.kind != "none"]
        if any(self.differentiated()):
            for result in self.results:
                result.requires_grad = result.is_floating

    def with_input(self, value: Value) -> "Step":
        return Step(self.name, self.arguments | {"input": value}, self._traced, self.style)

    @property
    def stops_gradients(self) -> bool:
        is_bitcast = self.name == "view" and "dtype" in self.arguments
        return is_bitcast or self.name == "detach" or self.name in LIKE_INPUT

    def differentiated(self) -> Iterator[str]:
        """The parameters to which the results' gradients go on."""
        for parameter, argument in self.arguments.items():
            is_hidden = parameter == "part" and self.name == "write_unseen"
            is_stopped = self.stops_gradients or is_hidden or self._is_other_like(parameter)
            if not is_stopped and any(it.requires_grad for it in values_in(argument)):
                yield parameter

    def sources(self) -> list[Value]:
        """The values of those parameters."""
        return values_in([self.arguments[it] for it in self.differentiated()])

    def _is_other_like(self, parameter: str) -> bool:
        return parameter == "other" and self.name in LIKE_OTHER

    def reads_elements(self, parameter: str) -> bool:
        if parameter == "input":
            return self.name not in IGNORE_INPUT
        return not self._is_other_like(parameter)

    def run(self, arguments: dict[str, Any]) -> Any:
        """Records the operator in this thread's trace, on these placeholders."""
        name = self.name
        if name == "write_unseen":
            return arguments["part"]
        if name == "write_view":
            whole = op.clone(arguments["input"])
            op.copy_(take_view(whole, arguments["views"]), arguments["part"])
            return whole
        if name.endswith("_"):
            arguments = arguments | {"input": op.zeros_like(arguments["input"])}
        elif name in ("view", "view_as") and "dtype" not in arguments:
            # Here the layout may not be the forward pass's, and rule a view out.
            return getattr(op, name.replace("view", "reshape"))(*arguments.values())
        elif name == "view":
            arguments = arguments | {"input": op.contiguous(arguments["input"])}
        return record(name, style=self.style, family="torch", **arguments)


class View(NamedTuple):
    """The result at `position` of a step, which shares the memory of that step's input."""

    step: Step
    position: int

    def call(self) -> tuple[Any, ...]:
        """As `take_view` takes it."""
        options = {name: it for name, it in self.step.arguments.items() if name != "input"}
        return self.step.name, options, self.position


def take_view(array: Any, views: tuple[Any, ...]) -> Any:
    for name, options, position in views:
        found = getattr(op, name)(array, **options)
        array = found[position] if isinstance(found, tuple) else found
    return array


class Operators:
    """Records any operator of the table, with PyTorch's tensors for results."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: record(
            name, *args, style=Style.internal, family="torch", **kwargs
        )


op = Operators()
