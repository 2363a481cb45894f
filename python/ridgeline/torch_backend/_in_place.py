"""Letting a kernel write where it reads, which saves memory and keeps the data in the cache."""

import operator
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx

from ridgeline._aten.recording import name_of
from ridgeline.torch_backend._regions import Region, Regions, storages
from ridgeline.torch_backend._sizes import is_dense_in

# These keep each element's place in memory.
RESHAPES = {"view", "_unsafe_view", "alias", "detach"}


def read_back_writes(graph: fx.Graph) -> None:
    """Makes the readers of an input's new value read the input, after the `copy_` that writes it.

    A write to part of an input is traced as a new tensor, which is copied back at the graph's end.
    Once only that copy reads it, the kernel builds it in place, and so writes just that part.
    """
    order = list(graph.nodes)
    positions = {node: i for i, node in enumerate(order)}
    inputs = storages(graph.find_nodes(op="placeholder"))
    returned = storages(order[-1].all_input_nodes)
    for copy in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        target, value = copy.args[:2]
        copy.replace_all_uses_with(target)
        if not _is_partial_write(value) or storages([value]) & (inputs | returned):
            continue
        between = order[positions[value] + 1 : positions[copy]]
        old = storages([target])
        if _layout(value) != _layout(target) or any(
            storages(node.all_input_nodes) & old for node in between
        ):
            continue
        value.replace_all_uses_with(target, lambda user: name_of(user) != "copy_")
        value.append(copy)


def _is_partial_write(node: fx.Node) -> bool:
    while getattr(node.target, "is_view", False):
        node = node.all_input_nodes[0]
    return any(word in name_of(node) for word in ("scatter", "index_", "put"))


def _layout(node: fx.Node) -> str:
    value = node.meta["val"]
    return str((value.dtype, value.shape, value.stride()))


def with_writes_early(nodes: list[fx.Node]) -> list[fx.Node]:
    """Moves each `copy_` up from the graph's end, so that its value need not wait in memory."""
    ordered: list[fx.Node] = []
    for node in nodes:
        position = len(ordered)
        if name_of(node) == "copy_":
            involved = storages(node.all_input_nodes)
            written = storages(node.all_input_nodes[:1])
            while position > 0 and not _must_precede(ordered[position - 1], involved, written):
                position -= 1
        ordered.insert(position, node)
    return ordered


def _must_precede(node: fx.Node, involved: set[Any], written: set[Any]) -> bool:
    result = node.all_input_nodes[0] if name_of(node) == "copy_" else node
    return bool(storages([result]) & involved or storages(node.all_input_nodes) & written)


class Donors:
    """Finds intermediate results whose last reader is a kernel, for that kernel's outputs."""

    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._last_reader = {node: it for it in regions.ordered for node in regions.inputs(it)}
        nodes = (node for region in regions.ordered for node in region.nodes)
        self._owners = Counter(storage for node in nodes for storage in storages([node]))
        self._taken: set[fx.Node] = set()

    def take(self, region: Region, output: fx.Node) -> fx.Node | None:
        """An input of the region that lies in memory as `output` must, and is dead by then."""
        later = region.nodes[region.nodes.index(output) + 1 :]
        still_read = {source for node in later for source in self._regions.sources(node)}
        for node in self._regions.inputs(region):
            if (
                node not in self._taken
                and node not in still_read
                and self._last_reader[node] is region
                and self._is_fresh(node)
                and _lie_alike(node.meta["val"], output.meta["val"])
                and all(name_of(view) in RESHAPES for view in self._views(node))
            ):
                self._taken.add(node)
                return node
        return None

    def _is_fresh(self, node: fx.Node) -> bool:
        """An ATen operator's own result, which nothing else in the graph shares."""
        is_item = node.target is operator.getitem
        source = node.all_input_nodes[0] if is_item else node
        return (
            source.op == "call_function"
            and getattr(source.target, "namespace", None) == "aten"
            and isinstance(node.meta["val"], torch.Tensor)
            and [self._owners[storage] for storage in storages([node])] == [1 + is_item]
        )

    def _views(self, node: fx.Node) -> Iterator[fx.Node]:
        for user in filter(self._regions.is_repeated, node.users):
            yield user
            yield from self._views(user)


def _lie_alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Decided without a guard on any symbolic size."""

    def same(first: Any, second: Any) -> bool:
        return str(first) == str(second)

    if a.dtype != b.dtype or not same((a.numel(), a.storage_offset()), (b.numel(), 0)):
        return False
    return same((a.shape, a.stride()), (b.shape, b.stride())) or all(map(_is_row_major, (a, b)))


def _is_row_major(tensor: torch.Tensor) -> bool:
    return is_dense_in(tensor, range(tensor.dim()))
