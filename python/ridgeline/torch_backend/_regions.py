"""Choosing which nodes share a kernel, and where in the graph it runs.

PyTorch's nodes keep their order. Ours start as a step each. A step then moves forward into its
first reader, or back into the last step that it depends on, if that is one of ours too. So no step
passes one that depends on it, and results live about as long as in eager mode.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef

from ridgeline.torch_backend._lowering import hint, name_of, objection, results_of
from ridgeline.torch_backend._sizes import Sizes

# Cheaper to do again in each step that needs them than to pass on. So are views.
REPEATED = {
    "_unsafe_view",
    "unsafe_split",
    "unsafe_chunk",
    "scalar_tensor",
    "full",
    "zeros",
    "ones",
}


@dataclass(eq=False)
class Step:
    """One of PyTorch's nodes, or the nodes of one kernel."""

    nodes: list[fx.Node]
    is_fused: bool
    position: int
    before: set["Step"] = field(default_factory=set)
    after: set["Step"] = field(default_factory=set)

    def follow(self, earlier: "Step") -> None:
        if earlier is not self:
            self.before.add(earlier)
            earlier.after.add(self)

    def absorb(self, other: "Step") -> None:
        for earlier in other.before:
            earlier.after.remove(other)
            self.follow(earlier)
        for later in other.after:
            later.before.remove(other)
            later.follow(self)
        self.nodes += other.nodes
        other.nodes = []


class Regions:
    def __init__(self, graph: fx.Graph, sizes: Sizes) -> None:
        self.reasons: dict[fx.Node, str] = {}
        self._sizes = sizes
        self._order = {node: i for i, node in enumerate(graph.nodes)}
        self._step_of: dict[fx.Node, Step] = {}
        self._readers: dict[Any, list[Step]] = defaultdict(list)  # by storage
        self._writers: dict[Any, Step] = {}
        self.steps: list[Step] = []
        for node in graph.nodes:
            self._add(node)
        self._allocates = [not it.is_fused and _bytes(it.nodes) > 0 for it in self.steps]
        while self._merge():
            self.steps = [step for step in self.steps if step.nodes]
        for step in self.steps:
            step.nodes.sort(key=self._order.__getitem__)

    def is_repeated(self, node: fx.Node) -> bool:
        """Whether the node is in no step, but is done by each that needs it."""
        return node in self._order and node not in self._step_of

    def sources(self, node: fx.Node) -> Iterator[fx.Node]:
        """The node's inputs, looking through those that are repeated."""
        for source in node.all_input_nodes:
            yield from self.sources(source) if self.is_repeated(source) else [source]

    def inputs(self, step: Step) -> list[fx.Node]:
        """What the step needs from other steps."""
        needed = (source for node in step.nodes for source in self.sources(node))
        return [source for source in dict.fromkeys(needed) if self._step_of[source] is not step]

    def _objection(self, node: fx.Node) -> str | None:
        if reason := objection(node):
            return reason
        if isinstance(node.meta["val"], list | tuple) and any(
            user.target is not operator.getitem for user in node.users
        ):
            return "its results are used as a list"
        if _is_repeatable(node) or name_of(node) == "copy_":
            return None
        for result in results_of(node):
            if not all(map(self._sizes.knows, (*result.shape, *result.stride()))):
                return "its size does not follow from the graph's inputs"
            if not isinstance(result.storage_offset(), int) or result.storage_offset() != 0:
                return "its result lies inside a larger storage"
        return None

    def _add(self, node: fx.Node) -> None:
        is_fused = False
        if node.target is operator.getitem:
            whole = node.all_input_nodes[0]
            if self.is_repeated(whole):
                return
            if self._step_of[whole].is_fused:
                self._step_of[node] = self._step_of[whole]
                self._step_of[node].nodes.append(node)
                return
        elif node.op == "call_function" and (reason := self._objection(node)):
            self.reasons[node] = reason
        elif node.op == "call_function":
            if _is_repeatable(node):
                return
            is_fused = True
        step = self._step_of[node] = Step([node], is_fused, len(self.steps))
        self.steps.append(step)
        for source in self.sources(node):
            step.follow(self._step_of[source])
        self._order_around_writes(step, node)

    def _order_around_writes(self, step: Step, node: fx.Node) -> None:
        for storage in storages(node.all_input_nodes):
            if storage in self._writers:
                step.follow(self._writers[storage])
            self._readers[storage].append(step)
        if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            written = node.all_input_nodes[: 1 if name_of(node) == "copy_" else None]
            for storage in storages(written):
                for reader in self._readers[storage]:
                    step.follow(reader)
                self._writers[storage] = step

    def _merge(self) -> bool:
        """One sweep in each direction. Returns whether anything moved."""
        count = len(self.steps)
        position = operator.attrgetter("position")
        for step in reversed(self.steps):
            first = min(step.after, key=position, default=None)
            if step.is_fused and first and first.is_fused and not self._would_hoard(step, first):
                self._move(step, first)
        for step in self.steps:
            movable = step.is_fused and step.nodes and step.before
            if movable and (last := max(step.before, key=position)).is_fused:
                self._move(step, last)
        return sum(bool(step.nodes) for step in self.steps) < count

    def _would_hoard(self, step: Step, into: Step) -> bool:
        """Whether the move would keep more memory alive across PyTorch's steps than it saves."""
        between = range(step.position + 1, into.position)
        if not any(map(self._allocates.__getitem__, between)):
            return False
        kept = [
            source
            for source in self.inputs(step)
            if source.op == "call_function"
            and all(it.position <= step.position for it in self._step_of[source].after)
        ]
        own = set(step.nodes)
        saved = [node for node in step.nodes if not own.issuperset(node.users)]
        return _bytes(kept) > _bytes(saved)

    def _move(self, step: Step, into: Step) -> None:
        self._step_of.update(dict.fromkeys(step.nodes, into))
        into.absorb(step)


def _is_repeatable(node: fx.Node) -> bool:
    return getattr(node.target, "is_view", False) or name_of(node) in REPEATED


def _tensors(nodes: Iterable[fx.Node]) -> Iterator[torch.Tensor]:
    values = (value for node in nodes for value in results_of(node))
    return (it for it in values if isinstance(it, torch.Tensor) and it.layout == torch.strided)


def _bytes(nodes: list[fx.Node]) -> int:
    return sum((hint(it.numel()) or 0) * it.element_size() for it in _tensors(nodes))


def storages(nodes: Iterable[fx.Node]) -> set[Any]:
    identify: Any = StorageWeakRef
    return {identify(tensor.untyped_storage()) for tensor in _tensors(nodes)}
