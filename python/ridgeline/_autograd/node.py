"""One node of autograd's graph for each call of a fused function.

The forward kernel runs first, as any other. Its outputs are then given their history.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any

import torch

from ridgeline import _C
from ridgeline._autograd.backward import Backward
from ridgeline._autograd.saving import Needs, Planner, differentiated_steps
from ridgeline._autograd.steps import SPLITS, Value
from ridgeline._autograd.tape import Tape, Variable
from ridgeline._dynamo import never_compiled
from ridgeline._tracing import contents
from ridgeline._tracing.results import Rebuild

is_transforming: Callable[[], bool] = torch._C._are_functorch_transforms_active


def _plain(gradient: Any) -> Any:
    """Some of PyTorch's formulas give tensors whose memory does not hold their values."""
    if gradient is None:
        return None
    if gradient._is_zerotensor():
        return torch.zeros((), dtype=gradient.dtype, device=gradient.device).expand(gradient.shape)
    return gradient.to_dense() if gradient.is_sparse else gradient.resolve_neg()


class FusedFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple["Node", list[Any]], *_inputs: Any) -> tuple[Any, ...]:
        node, slots = call
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*[slots[it] for it in node.saved_tensors])
        numbers = [slots[it] for it in node.saved_numbers]
        numbers += [slots[it].item() for it in node.saved_seeds]
        for it in node.sized:
            numbers += slots[it].shape
        ctx.kernel, ctx.numbers = node.backward, numbers
        return tuple([slots[it] for it in node.results])

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        return None, *ctx.kernel(*ctx.saved_tensors, *ctx.numbers, *map(_plain, gradients))


# `Function.apply` only looks for transforms, as `accepts` has done, and takes longer than the rest.
_apply: Callable[..., Any] = super(torch.autograd.Function, FusedFunction).apply


def _are_disjoint(views: Sequence[Variable]) -> bool:
    """Whether each lies in another part of one split."""
    splits = (
        [it.view for it in view.chain() if it.view and it.view.step.name in SPLITS]
        for view in views
    )
    parts = {it[-1] for it in splits if it}
    return len(parts) == len(views) and len({it.step for it in parts}) == 1


def _span(array: Any) -> tuple[int, int]:
    """Of a tensor's whole storage, since autograd counts the writes to all its views together."""
    if not isinstance(array, torch.Tensor):
        return contents.extent(array)
    storage = array.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _may_get_history(tensor: Any) -> bool:
    """Whether autograd allows an operator in place on it."""
    base = tensor._base
    if base is None:
        return not (tensor.requires_grad and tensor.is_leaf)
    kinds = torch._C._autograd.CreationMeta
    is_plain = torch._C._autograd._get_creation_meta(tensor) == kinds.DEFAULT
    return is_plain and not (tensor.requires_grad and (base.is_leaf or tensor.is_leaf))


class Node:
    """What the calls of one trace share. A call's arrays and numbers are in a list of *slots*: the
    kernel's inputs, then its outputs, and then the inputs that were written, without a history."""

    def __init__(
        self, tape: Tape, rebuild: Rebuild | None, name: str, fuse: Callable[[Any], Any]
    ) -> None:
        self._rebuild = rebuild
        self._input_count, self._own_count = len(tape.inputs), len(tape.outputs)
        self.outputs = [it.traced for it in tape.outputs]
        self._written = [i for i, it in enumerate(tape.inputs) if it.is_written]
        self._rewritten = [i for i, it in enumerate(tape.inputs) if it.has_new_history]
        self._arrays = [i for i, it in enumerate(tape.initial) if it.is_tensor]
        # For each output that PyTorch makes as a view: its slot, its base's, and if it is detached.
        self._views: list[tuple[int, int, bool]] = []

        stored = self._find_stored(tape)
        finals = [tape.inputs[it].value for it in self._rewritten]
        steps = differentiated_steps(tape.steps, [*stored, *finals])
        needs = Planner(tape, steps).choose([*stored, *finals])
        inputs = {value: slot for slot, value in enumerate(tape.initial)}
        copies = self._add_copies(tape, needs.saved, {*stored, *inputs})
        needs = self._place_saved(needs, inputs | stored | copies, copies)

        # A saved copy has a history too, through which second derivatives flow.
        reached = {*stored, *finals, *(it for step in steps for it in step.sources())}
        candidates = [*stored.items(), *copies.items()]
        candidates += zip(finals, range(-len(finals), 0), strict=True)
        results = [(it, slot) for it, slot in candidates if it.requires_grad and it in reached]
        wanting = [it for it in inputs if it.requires_grad and it in reached]
        self.results = [slot for _, slot in results]
        self._wanting = [inputs[it] for it in wanting]
        self.backward = fuse(Backward(name, needs, steps, [it for it, _ in results], wanting))

    def _place_saved(
        self, needs: Needs, slots: dict[Value, int], copies: Container[Value]
    ) -> Needs:
        """Notes where each call finds what it saves, and puts that in the order of saving."""
        tensors = [it for it in needs.saved if it.is_tensor]
        numbers = [it for it in needs.saved if not it.is_tensor and it not in copies]
        seeds = [it for it in needs.saved if not it.is_tensor and it in copies]
        self.saved_tensors, self.saved_numbers, self.saved_seeds, self.sized = (
            [slots[it] for it in values] for values in (tensors, numbers, seeds, needs.sized)
        )
        return needs._replace(saved=[*tensors, *numbers, *seeds])

    def _add_output(self, traced: _C.Traced) -> int:
        self.outputs.append(traced)
        return self._input_count + len(self.outputs) - 1

    def _find_stored(self, tape: Tape) -> dict[Value, int]:
        """The slots of the outputs that get a history of their own. The others are views of those
        or of inputs, so that autograd knows of the memory that they share."""
        groups: dict[Variable, dict[int, Variable]] = defaultdict(dict)
        for slot, output in enumerate(tape.outputs, self._input_count):
            if output.value.is_tensor and output not in tape.inputs:
                has_history = tape.current(output).requires_grad
                groups[output.origin if has_history else output.root][slot] = output
        stored: dict[Value, int] = {}
        for root, group in groups.items():
            if root in tape.inputs:
                base = tape.inputs.index(root)
                group = {slot: it for slot, it in group.items() if tape.current(it).requires_grad}
            elif len(group) == 1 or _are_disjoint([*group.values()]):
                stored |= {tape.current(it): slot for slot, it in group.items()}
                continue
            else:
                own = (slot for slot, it in group.items() if it is root)
                base = stored[tape.current(root)] = next(own, None) or self._add_output(root.traced)
            self._views += [
                (slot, base, not tape.current(it).requires_grad)
                for slot, it in group.items()
                if slot != base and it.traced.dtype is root.traced.dtype
            ]
        return stored

    def _add_copies(self, tape: Tape, saved: list[Value], at_hand: set[Any]) -> dict[Value, int]:
        """Gives the kernel an output for each saved value that is in no slot, or may change."""
        variables = tape.variables | {it.value: it for it in tape.inputs}
        copies = {}
        for value in saved:
            if value in tape.snapshots:
                copies[value] = self._add_output(tape.snapshots[value])
            elif value not in at_hand:
                traced = variables[value].traced
                copy = tape.record("clone", traced) if value.is_tensor else traced
                copies[value] = self._add_output(copy)
        return copies

    @never_compiled
    def accepts(self, *inputs: Any) -> bool:
        """A tape takes its inputs to share no memory. A write that autograd forbids is left for
        PyTorch to refuse, before anything has changed."""
        if is_transforming() or torch.is_inference_mode_enabled():
            return False
        if not self._written:
            return True
        spans = {id(inputs[it]): _span(inputs[it]) for it in self._arrays}
        for written in (inputs[it] for it in self._written):
            start, end = spans[id(written)]
            if sum(start < it[1] and it[0] < end for it in spans.values()) > 1:
                return False
        return all(_may_get_history(inputs[it]) for it in self._rewritten)

    @never_compiled
    def attach(self, result: Any, *objects: Any) -> Any:
        """Turns the kernel's result into the function's. `objects` begin with the inputs."""
        if not torch.is_grad_enabled():  # The function itself has enabled it for a while.
            with torch.enable_grad():
                return self.attach(result, *objects)
        first = self._input_count
        slots = [*objects[:first], *(result if type(result) is tuple else [result])]
        for it in self._rewritten:
            slots.append(slots[it].detach())
        if self.results:
            results = _apply((self, slots), *[slots[it] for it in self._wanting])
            for slot, it in zip(self.results, results, strict=True):
                slots[slot] = it
        for position, it in enumerate(self._rewritten, -len(self._rewritten)):
            slots[it].copy_(slots[position])  # The memory is the same, so only the history moves.
        for slot, base, is_detached in self._views:
            view = _view_of(slots[base], slots[slot])
            slots[slot] = view.detach() if is_detached else view
        own = slots[first : first + self._own_count]
        result = own[0] if len(own) == 1 else tuple(own) or None
        return result if self._rebuild is None else self._rebuild(result, *objects[first:])


def _view_of(base: Any, like: Any) -> Any:
    skipped = (like.data_ptr() - base.data_ptr()) // like.itemsize if like.numel() else 0
    return base.as_strided(like.shape, like.stride(), base.storage_offset() + skipped)
