"""A kernel's graph as a tape: steps on values that never change, which can be differentiated.

A kernel may write to an array, and so to all its views. On the tape a write makes a new value of
the whole array, and a view that is read afterwards is taken from that one:

    y = x * 2                 y0 = mul(x, 2)
    y[0] += z        ==>      v0 = select(y0, 0);  v1 = add(v0, z)
    return y                  y1 = write_view(y0, v1, select 0)

The graph is recorded again as it is read, so that the forward kernel can be given more outputs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ridgeline import _C
from ridgeline._autograd.steps import SPLITS, Step, Value, View
from ridgeline._C import Style
from ridgeline._tracing.symbols import map_leaves
from ridgeline._tracing.tracer import MAY_RETURN_INPUT

# Whether these give a view depends on the call, so the forward kernel guards it.
MAY_BE_VIEWS = {*MAY_RETURN_INPUT, "reshape", "reshape_as", "sum_to_size", "diff"}
# These are views in any layout, and may leave elements out or reorder them.
STRIDED_VIEWS = {
    *("slice", "select", "narrow", "unfold", "expand", "expand_as", *SPLITS),
    *("permute", "transpose", "t", "movedim", "mT", "numpy_T", "squeeze", "unsqueeze", "alias"),
}
# An input is small if it has no more elements than this, or the largest has this many times more.
# Higher limits copy more inputs, and lower ones trust more of them not to change unnoticed.
SMALL_ELEMENTS, SMALL_RATIO = 4096, 8
OVERWRITES = ("copy_", "fill_", "zero_")
GUARDS = ("tracer::guard", "tracer::expect")
DRAWS = {"rand", "randn", "randint", "rand_like", "randn_like", "randint_like", "native_dropout"}


@dataclass(eq=False)
class Variable:
    """An array or a number of the kernel, and the value that it has so far."""

    traced: _C.Traced
    value: Value
    # For a view: its base, how it is taken, and the base's value from which `value` came.
    base: "Variable | None" = None
    view: View | None = None
    base_value: Value | None = None
    # For an array that is no view: whether anything writes to it, and whether autograd sees that.
    is_written: bool = False
    has_new_history: bool = False

    def chain(self) -> Iterator["Variable"]:
        """Itself, its base, and so on."""
        variable: Variable | None = self
        while variable is not None:
            yield variable
            variable = variable.base

    @property
    def root(self) -> "Variable":
        return [*self.chain()][-1]

    @property
    def origin(self) -> "Variable":
        """What autograd takes it for a view of: the root, or the nearest detached view."""
        return next(it for it in self.chain() if not it.view or it.view.step.stops_gradients)


@dataclass
class Tape:
    graph: _C.Trace = field(default_factory=_C.Trace)
    steps: list[Step] = field(default_factory=list)
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    initial: list[Value] = field(default_factory=list)  # the inputs' values before any write
    # The variable that each step's result went to, which may have been overwritten since.
    variables: dict[Value, Variable] = field(default_factory=dict)
    # The values that a backward pass can neither compute nor find in an input, as the graph keeps
    # them: an input that may be written, draws from a generator, and the seeds of dropouts.
    snapshots: dict[Value, _C.Traced] = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: _C.Kernel, examples: Sequence[Any]) -> "Tape":
        tape, stored = cls(), _C.write_kernel(kernel)
        known: dict[int, Any] = {}
        largest = max(
            SMALL_ELEMENTS * SMALL_RATIO, *(math.prod(getattr(it, "shape", ())) for it in examples)
        )
        for entry, example in zip(stored["inputs"], examples, strict=True):
            known[entry["value"]] = tape._add_input(entry["name"], example, largest)
        for number, constant in stored["constants"].items():
            is_tensor = isinstance(constant, _C.Tensor)
            known[number] = tape._add_call("alias", {"input": constant}) if is_tensor else constant
        for node, omitted in zip(
            stored["body"]["nodes"], _C.omitted_arguments(kernel), strict=True
        ):
            results = tape._add_node(node, [known[it] for it in node["arguments"]], omitted)
            known.update(zip(node["results"], results, strict=True))
        tape.outputs = [known[it] for it in stored["body"]["results"]]
        return tape

    def record(self, name: str, *operands: Any) -> Any:
        """Adds to the forward graph alone."""
        return self.graph.record(name, Style.internal, operands, ())

    def current(self, variable: Variable) -> Value:
        """Its value now. A view is taken again if its base has changed."""
        if variable.base is None or variable.view is None:
            return variable.value
        if (whole := self.current(variable.base)) is not variable.base_value:
            step, position = variable.view
            self.steps.append(step.with_input(whole))
            value, old = self.steps[-1].results[position], variable.value
            if step.stops_gradients and old.requires_grad:  # A write gave it a history of its own.
                value = self._derive("write_unseen", variable, input=old, part=value)
            variable.value, variable.base_value = value, whole
        return variable.value

    def _add_input(self, name: str, example: Any, largest: int) -> Variable:
        traced = self.graph.add_input(name, example)
        family = _C.family_of(example)
        value = Value(traced, family == "torch" and example.requires_grad)
        # Autograd would not notice a later write to another library's array. Nor does it notice
        # the usual updates of buffers, such as a batch norm's, which cost little to copy.
        is_buffer = not value.requires_grad and traced.numel * SMALL_RATIO <= largest
        if family is not None and (family != "torch" or is_buffer):
            self.snapshots[value] = self.record("clone", traced)
        self.initial.append(value)
        self.inputs.append(Variable(traced, value))
        return self.inputs[-1]

    def _add_node(
        self, node: dict[str, Any], operands: list[Any], omitted: dict[str, Any]
    ) -> Sequence[Any]:
        name = node["operator"]
        if name == "prim::ListConstruct":
            return [tuple(operands)]
        if name == "prim::ListUnpack":
            return operands[0]  # type: ignore[no-any-return]
        parameters = [it for it, _ in node["parameters"]] + ["out"] * node["out"]
        style = Style.internal if node["keeps_numbers"] else Style.function
        given = dict(zip(parameters, operands, strict=True))
        return [self._add_call(name, given | omitted, style)]

    def _add_call(self, name: str, operands: dict[str, Any], style: Style = Style.internal) -> Any:
        """Gives a Variable, a tuple of them, or None."""
        target = operands["input"] if name.endswith("_") else operands.get("out")
        if target is not None:
            self._keep_if_input(target.root)
        seeds = self._seeds() if name.rstrip("_") == "dropout" and operands["seed"] is None else {}
        given = map_leaves(lambda it: it.traced if isinstance(it, Variable) else it, operands)
        traced = self.graph.record(name, style, tuple(given.values()), tuple(given))
        if name in GUARDS:
            return None
        arguments = map_leaves(self._read, {k: it for k, it in operands.items() if k != "out"})
        plain = name if name in OVERWRITES else name.removesuffix("_")
        step = self._add_step(plain, arguments | seeds, traced, style)
        # An `out` with no elements is replaced, and not written.
        if target is not None and traced.buffer == target.traced.buffer:
            self._write(target, step.results[0])
            return target
        results = self._variables_for(step, operands.get("input"))
        return tuple(results) if step.gives_list else next(iter(results), None)

    def _read(self, operand: Any) -> Any:
        return self.current(operand) if isinstance(operand, Variable) else operand

    def _add_step(
        self, name: str, arguments: dict[str, Any], traced: Any, style: Style = Style.internal
    ) -> Step:
        self.steps.append(Step(name, arguments, traced, style))
        return self.steps[-1]

    def _variables_for(self, step: Step, first: Any) -> list[Variable]:
        variables = []
        for position, value in enumerate(step.results):
            variable = self.variables[value] = Variable(value.example, value)
            variables.append(variable)
            if step.name in DRAWS and step.arguments.get("seed") is None:
                self.snapshots[value] = self.record("clone", value.example)
            if not (isinstance(first, Variable) and first.value.is_tensor and value.is_tensor):
                continue
            is_view = first.traced.buffer == variable.traced.buffer
            if step.name in MAY_BE_VIEWS:
                shares = self.record("tracer::shares_memory", first.traced, variable.traced)
                self.record("tracer::guard", shares, is_view)
            if is_view:
                variable.base, variable.base_value = first, step.arguments["input"]
                variable.view = View(step, position)
        return variables

    def _seeds(self) -> dict[str, Value]:
        """The arguments with which the backward pass draws the next dropout's mask again."""
        pair = self.record("tracer::next_draw")
        seeds = {name: Value(it) for name, it in zip(("seed", "offset"), pair, strict=True)}
        for value in seeds.values():
            self.snapshots[value] = value.example
            value.is_tensor = False
        return seeds

    def _keep_if_input(self, root: Variable) -> None:
        if not root.is_written and root.value.step is None:
            self.snapshots[root.value] = self.record("clone", root.traced)
        root.is_written = True

    def _derive(self, name: str, like: Variable, **arguments: Any) -> Value:
        """A step that the kernel does not run, whose result is like that variable."""
        return self._add_step(name, arguments, like.traced).results[0]

    def _write(self, target: Variable, value: Value) -> None:
        # An in-place operator may compute in another dtype than its target's.
        value = self._derive("to", target, input=value, dtype=target.traced.dtype)
        is_seen = value.requires_grad or self.current(target).requires_grad
        # A run of strided views is written as one, since those in the middle may overlap.
        views: tuple[Any, ...] = ()
        for variable in target.chain():
            base, view = variable.base, variable.view
            if view is not None and view.step.name in STRIDED_VIEWS:
                views = (view.call(), *views)
                continue
            old = self.current(variable)
            if views:
                value = self._derive("write_view", variable, input=old, part=value, views=views)
            variable.value, views = value, ()
            if base is not None and view is not None:
                value = variable.base_value = self._whole_from(base, view.step, value)
                is_seen &= not view.step.stops_gradients
        target.root.has_new_history |= is_seen

    def _whole_from(self, base: Variable, view: Step, part: Value) -> Value:
        """The base's value, given that of a view which has all its bytes in the same order."""
        old = self.current(base)
        if not view.stops_gradients:
            return self._derive("reshape_as", base, input=part, other=old)
        if view.name == "view":
            part = self._derive("view", base, input=part, dtype=base.traced.dtype)
        return self._derive("write_unseen", base, input=old, part=part)
