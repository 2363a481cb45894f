"""Choosing which nodes share a kernel, and where in the graph it runs.

Each node starts as a region of its own, and PyTorch's keep their order. One of ours then merges
into its first reader, or into the last region that it depends on, if that is ours too. So no region
moves beyond one that depends on it, and results live about as long as in eager mode. Last, two
of ours that stand side by side merge if they read the same large tensor.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef

from ridgeline._aten.recording import SCATTERS, name_of
from ridgeline.torch_backend._lowering import DeviceFilter, device_of, hint, objection, results_of
from ridgeline.torch_backend._products import is_thin_product
from ridgeline.torch_backend._sizes import Sizes

# Views and constants cost less to rematerialise in each region that needs them than to store.
UNMARKED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_chunk"}  # Their `is_view` is false.
CONSTANTS = {"scalar_tensor", "full", "zeros", "ones", "new_empty"}


@dataclass(eq=False)
class Region:
    """One of PyTorch's nodes, or the nodes of one kernel."""

    nodes: list[fx.Node]
    is_fused: bool
    position: int
    before: set["Region"] = field(default_factory=set)
    after: set["Region"] = field(default_factory=set)

    def follow(self, earlier: "Region") -> None:
        if earlier is not self:
            self.before.add(earlier)
            earlier.after.add(self)

    def can_absorb(self, other: "Region") -> bool:
        # Inside a product, what makes its rows would be repeated for each column.
        first, second = self.nodes[0], other.nodes[0]
        return (
            self.is_fused
            and device_of(first) == device_of(second)
            and not (is_thin_product(first) or is_thin_product(second))
        )

    def absorb(self, other: "Region") -> None:
        for earlier in other.before:
            earlier.after.remove(other)
            self.follow(earlier)
        for later in other.after:
            later.before.remove(other)
            later.follow(self)
        self.nodes += other.nodes
        other.nodes = []


class Regions:
    def __init__(self, graph: fx.Graph, sizes: Sizes, takes: DeviceFilter) -> None:
        self.reasons: dict[fx.Node, str] = {}
        self._sizes = sizes
        self._takes = takes
        self._order = {node: i for i, node in enumerate(graph.nodes)}
        self._region_of: dict[fx.Node, Region] = {}
        self._readers: dict[Any, list[Region]] = defaultdict(list)  # by storage
        self._writers: dict[Any, Region] = {}
        self.ordered: list[Region] = []
        for node in graph.nodes:
            self._add(node)
        self._allocates = [not it.is_fused and _bytes(it.nodes) > 0 for it in self.ordered]
        while self._merge():
            self.ordered = [region for region in self.ordered if region.nodes]
        self._merge_siblings()
        for region in self.ordered:
            region.nodes.sort(key=self._order.__getitem__)

    def is_repeated(self, node: fx.Node) -> bool:
        """Whether the node is in no region, but is done by each that needs it."""
        return node in self._order and node not in self._region_of

    def sources(self, node: fx.Node) -> Iterator[fx.Node]:
        """The node's inputs, looking through those that are repeated."""
        for source in node.all_input_nodes:
            yield from self.sources(source) if self.is_repeated(source) else [source]

    def inputs(self, region: Region) -> list[fx.Node]:
        """What the region needs from other regions."""
        needed = (source for node in region.nodes for source in self.sources(node))
        return [it for it in dict.fromkeys(needed) if self._region_of[it] is not region]

    def _add(self, node: fx.Node) -> None:
        is_fused = False
        if node.target is operator.getitem:
            whole = node.all_input_nodes[0]
            if self.is_repeated(whole):
                return
            if self._region_of[whole].is_fused:
                self._region_of[node] = self._region_of[whole]
                self._region_of[node].nodes.append(node)
                return
        elif node.op == "call_function":
            if reason := objection_to_fusing(node, self._sizes, self._takes):
                self.reasons[node] = reason
            elif _is_repeatable(node):
                return
            is_fused = not reason
        region = self._region_of[node] = Region([node], is_fused, len(self.ordered))
        self.ordered.append(region)
        for source in self.sources(node):
            region.follow(self._region_of[source])
        self._order_around_writes(region, node)

    def _order_around_writes(self, region: Region, node: fx.Node) -> None:
        for storage in storages([*node.all_input_nodes, *self.sources(node)]):
            if storage in self._writers:
                region.follow(self._writers[storage])
            self._readers[storage].append(region)
        if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            written = node.all_input_nodes[: 1 if name_of(node) == "copy_" else None]
            for storage in storages(written):
                for reader in self._readers[storage]:
                    region.follow(reader)
                self._writers[storage] = region

    def _merge(self) -> bool:
        """One sweep in each direction. Returns whether anything moved."""
        count = len(self.ordered)
        position = operator.attrgetter("position")
        for region in reversed(self.ordered):
            first = min(region.after, key=position, default=None) if region.is_fused else None
            if first and first.can_absorb(region) and not self._would_hoard(region, first):
                self._move(region, first)
        for region in self.ordered:
            movable = region.is_fused and region.nodes and region.before
            if movable and (last := max(region.before, key=position)).can_absorb(region):
                self._move(region, last)
        return sum(bool(region.nodes) for region in self.ordered) < count

    def _merge_siblings(self) -> None:
        """Joins neighbours whose largest input is the same, so that one pass may serve both."""
        kept: list[Region] = []
        previous: set[fx.Node] = set()
        for region in self.ordered:
            sizes = {it: _bytes([it]) for it in self.inputs(region)} if region.is_fused else {}
            most = max(sizes.values(), default=0)
            largest = {it for it, size in sizes.items() if size == most > 0}
            if largest & previous and kept[-1].can_absorb(region):
                self._move(region, kept[-1])
            else:
                kept.append(region)
            previous = largest
        self.ordered = kept

    def _would_hoard(self, region: Region, into: Region) -> bool:
        """Whether the move would keep more memory alive across PyTorch's nodes than it saves."""
        between = range(region.position + 1, into.position)
        if not any(map(self._allocates.__getitem__, between)):
            return False
        kept = [
            source
            for source in self.inputs(region)
            if source.op == "call_function"
            and all(it.position <= region.position for it in self._region_of[source].after)
        ]
        own = set(region.nodes)
        saved = [node for node in region.nodes if not own.issuperset(node.users)]
        return _bytes(kept) > _bytes(saved)

    def _move(self, region: Region, into: Region) -> None:
        self._region_of.update(dict.fromkeys(region.nodes, into))
        into.absorb(region)


def objection_to_fusing(node: fx.Node, sizes: Sizes, takes: DeviceFilter) -> str | None:
    """Why the node can be in no kernel: its operator, or how its result is laid out or used."""
    if reason := objection(node, takes):
        return reason
    if isinstance(node.meta["val"], list | tuple) and any(
        user.target is not operator.getitem for user in node.users
    ):
        return "its results are used as a list"
    if _is_repeatable(node) or name_of(node) == "copy_":
        return None
    for result in results_of(node):
        if not all(map(sizes.knows, (*result.shape, *result.stride()))):
            return "its size does not follow from the graph's inputs"
        offset = result.storage_offset()
        if (not isinstance(offset, int) or offset != 0) and not _is_only_scattered(node):
            return "its result lies inside a larger storage"
    return None


def is_view(node: fx.Node) -> bool:
    """Whether it shares the memory of its first input, as an item of a `split` does too."""
    whole = node.all_input_nodes[0] if node.target is operator.getitem else node
    return getattr(whole.target, "is_view", False) or name_of(whole) in UNMARKED_VIEWS


def _is_repeatable(node: fx.Node) -> bool:
    return is_view(node) or name_of(node) in CONSTANTS


def _is_only_scattered(node: fx.Node) -> bool:
    """Whether it is only the value of assignments to slices, which read it wherever it lies."""
    return all(name_of(it) in SCATTERS and it.args[0] is not node for it in node.users)


def _tensors(nodes: Iterable[fx.Node]) -> Iterator[torch.Tensor]:
    values = (value for node in nodes for value in results_of(node))
    return (it for it in values if isinstance(it, torch.Tensor) and it.layout == torch.strided)


def _bytes(nodes: list[fx.Node]) -> int:
    return sum((hint(it.numel()) or 0) * it.element_size() for it in _tensors(nodes))


def storages(nodes: Iterable[fx.Node]) -> set[Any]:
    identify: Any = StorageWeakRef
    return {identify(tensor.untyped_storage()) for tensor in _tensors(nodes)}
