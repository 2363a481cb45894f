"""Splitting a joint graph into its forward and backward graphs, which see the same random numbers.

To save memory, PyTorch's partitioner may compute a forward node again in the backward graph. It
replays the generator's state only for the random nodes inside a checkpoint. Any other would draw
new numbers, and so give the gradient of another function.
"""

from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

REPLAYED = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)


def partition(joint: fx.GraphModule, inputs: Any, **options: Any) -> Any:
    for node in _unreplayed(joint).values():
        node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    forward, backward = min_cut_rematerialization_partition(joint, inputs, **options)
    drawn_twice = _unreplayed(forward).keys() & _unreplayed(backward).keys()
    if not drawn_twice:
        return forward, backward
    # With a memory budget of 0 the partitioner saves only the inputs, whatever the tags say.
    random_nodes = _unreplayed(joint)
    for name in drawn_twice:
        random_nodes[name].meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
    return min_cut_rematerialization_partition(joint, inputs, **options)


def _unreplayed(module: fx.GraphModule) -> dict[str, fx.Node]:
    """The random nodes outside checkpoints, by name, which a node keeps in both graphs."""
    return {
        node.name: node
        for node in module.graph.nodes
        if _is_random(node) and node.meta.get("recompute") not in REPLAYED
    }


def _is_random(node: fx.Node) -> bool:
    target: Any = node.target
    if torch.Tag.nondeterministic_seeded not in getattr(target, "tags", ()):
        return False
    # Attention has that tag even without dropout, and a budget should be free to recompute it.
    for position, parameter in enumerate(target._schema.arguments):
        if parameter.name == "dropout_p":
            given = node.args[position : position + 1]
            return bool(given[0] if given else node.kwargs.get("dropout_p"))
    return True
