"""The backward pass of a tape, as a function that is itself fused."""

import functools
from collections.abc import Sequence
from typing import Any

from ridgeline import _C
from ridgeline._autograd.formulas import formula_for
from ridgeline._autograd.saving import LEAST_REDUCTION, Needs
from ridgeline._autograd.steps import Step, Value, op, values_in
from ridgeline._tracing.symbols import GraphFunction, as_number, map_leaves
from ridgeline._tracing.tracer import current

# The parameters that say which elements to take. A formula gets any other tensor as floating.
SELECTORS = ("condition", "mask", "index", "indices", "target", "second")


class Backward(GraphFunction):
    """Takes the saved values, the sizes of `needs.sized`, and a gradient or None for each of
    `results`. Gives a gradient or None for each of `inputs`."""

    def __init__(
        self,
        name: str,
        needs: Needs,
        steps: list[Step],
        results: Sequence[Value],
        inputs: Sequence[Value],
    ) -> None:
        self.__name__ = f"{name} backward"
        self.needs, self.steps, self.results, self.inputs = needs, steps, results, inputs

    def __call__(self, /, *arguments: Any) -> tuple[Any, ...]:
        given, sweep = map(as_number, arguments), Sweep()
        for value in self.needs.saved:
            sweep.known[value] = next(given)
        for value in self.needs.sized:
            sizes, like = tuple(next(given) for _ in range(value.example.rank)), value.example
            sweep.known[value] = op.full(sizes, 0, like.dtype, None, like.device, None)
        for step in self.needs.replayed:
            sweep.replay(step)
        for value, gradient in zip(self.results, given, strict=True):
            sweep.add(value, gradient)
        # A weight's gradient is a sum over all rows. In the middle of the kernel it would part the
        # loops over each row, which could then no longer share that row while it is in the cache.
        large = self._large_values()
        found: dict[Value, Any] = {}
        for is_large in (True, False):
            for step in self.steps:
                for parameter in step.differentiated():
                    if large.isdisjoint(values_in(step.arguments[parameter])) != is_large:
                        sweep.differentiate(step, parameter)
            found |= {it: sweep.finish(it) for it in self.inputs if (it in large) == is_large}
        return tuple(map(found.get, self.inputs))

    def _large_values(self) -> set[Value]:
        """The inputs of about the largest size, and all that their gradients come through."""
        most = max((it.example.numel for it in self.inputs), default=0)
        large = {it for it in self.inputs if it.example.numel * LEAST_REDUCTION > most}
        for step in reversed(self.steps):
            if not large.isdisjoint(step.sources()):
                large.update(step.results)
        return large

    def unfused(self, /, *arguments: Any) -> Any:
        raise RuntimeError(
            f"{self.__name__} is a kernel, which PyTorch cannot record or transform; apply the "
            "transform to the forward pass as well, as torch.func.vjp and jacrev do"
        )


def _wide(value: Value) -> _C.dtype:
    """Gradients are not rounded to 16 bits between two operators."""
    return _C.float64 if value.example.dtype is _C.float64 else _C.float32


def _converted(array: Any, dtype: _C.dtype) -> Any:
    return array if array._traced.dtype is dtype else op.to(array, dtype)


class Sweep:
    """The placeholders of one trace of a backward pass."""

    def __init__(self) -> None:
        self.known: dict[Value, Any] = {}
        self._gradients: dict[Value, Any] = {}
        self._shapes: dict[Value, Any] = {}
        self._shared: dict[Step, dict[str, Any]] = {}
        self._finished: dict[tuple[int, _C.dtype], Any] = {}

    def _map(self, function: Any, argument: Any) -> Any:
        return map_leaves(lambda it: function(it) if isinstance(it, Value) else it, argument)

    def _shape(self, value: Value) -> Any:
        if value not in self._shapes:
            self._shapes[value] = tuple(self.known[value].shape) if value.is_tensor else ()
        return self._shapes[value]

    def replay(self, step: Step) -> None:
        results = step.run(self._map(self.known.__getitem__, step.arguments))
        for value, it in zip(step.results, results if step.gives_list else [results], strict=False):
            self.known.setdefault(value, it)

    def add(self, value: Value, gradient: Any) -> None:
        if gradient is None or not value.requires_grad:
            return
        if gradient._traced.device != value.example.device:
            gradient = op.to(gradient, value.example.device)
        gradient = _converted(gradient, _wide(value))
        earlier = self._gradients.get(value)
        self._gradients[value] = gradient if earlier is None else earlier + gradient

    def differentiate(self, step: Step, parameter: str) -> None:
        gs, formula = [self._gradients.get(it) for it in step.results], formula_for(step, parameter)
        if all(it is None for it in (gs if "gs" in formula.parameters else gs[:1])):
            return
        again, shared = functools.partial(self._again, step), self._shared.setdefault(step, {})
        offered = {"g": gs[0], "gs": gs, "again": again, "shared": shared}
        arguments = {
            name: offered[name] if name in offered else self._argument(step, parameter, name)
            for name in formula.parameters
            if name in offered or self._is_offered(step, name)
        }
        found = formula.function(**arguments)
        values = values_in(step.arguments[parameter])
        for value, it in zip(values, found if type(found) is list else [found], strict=True):
            if it is not None and value.requires_grad:
                self.add(value, self._unbroadcast(it, value, is_passed_on=it is gs[0]))

    @staticmethod
    def _is_offered(step: Step, name: str) -> bool:
        is_derived = name in ("result", "second") or name.endswith(("shape", "_dtype"))
        return is_derived or name in step.arguments

    def _argument(self, step: Step, parameter: str, name: str) -> Any:
        results = step.results
        named = {"result": results[0], "second": results[-1], **step.arguments}
        if name in named and name != "shape":
            return self._map(functools.partial(self._operand, step, name), named[name])
        if name == "result_shape":
            return list(map(self._shape, results))
        owner, _, attribute = name.rpartition("_")
        argument = step.arguments[owner or parameter]
        return argument.example.dtype if attribute == "dtype" else self._map(self._shape, argument)

    def _operand(self, step: Step, name: str, value: Value) -> Any:
        operand = self.known[value]
        is_selector = name in SELECTORS or (step.name, name) == ("bincount", "input")
        if not value.is_tensor or (is_selector and not value.is_floating):
            return operand
        return _converted(operand, _wide(step.results[0]))

    def _again(self, step: Step, **tensors: Any) -> Any:
        others = {name: it for name, it in step.arguments.items() if name not in tensors}
        return step.run(tensors | self._map(self.known.__getitem__, others))

    def _unbroadcast(self, gradient: Any, value: Value, *, is_passed_on: bool) -> Any:
        """The operands of a sum that has no broadcast get the same array, which is stored once."""
        total = op.sum_to_size(gradient, self._shape(value))
        if is_passed_on and current().ask("tracer::is_same", gradient, total)._read():
            return gradient
        return total

    def finish(self, value: Value) -> Any:
        """Autograd may keep a gradient and write to it, if nothing else holds that very tensor. So
        two of them are either the same tensor, or share no memory."""
        gradient, dtype = self._gradients.get(value), value.example.dtype
        if gradient is None or (gradient._place and gradient._traced.dtype is dtype):
            return gradient
        key = id(gradient), dtype
        if key not in self._finished:
            self._finished[key] = op.clone(_converted(gradient, dtype))
        return self._finished[key]
