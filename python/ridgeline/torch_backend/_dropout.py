"""Dropout that keeps a seed for the backward graph, where PyTorch's keeps a mask."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx

import ridgeline as rl

aten = torch.ops.aten

SEED_LIMIT = 2**63 - 1


@torch.library.custom_op("ridgeline::dropout", mutates_args=())
def _dropout(x: torch.Tensor, p: float, seed: torch.Tensor) -> torch.Tensor:
    """Runs only where the call could not be fused, as when its size depends on data."""
    return torch.empty_like(x).copy_(rl.dropout(x.detach(), p, seed=int(seed)))


_dropout.register_fake(lambda x, p, seed: torch.empty_like(x))
dropout = torch.ops.ridgeline.dropout.default


def _uses(mask: fx.Node) -> Iterator[fx.Node]:
    for user in mask.users:
        if user.target in (aten.alias.default, aten.detach.default):
            yield from _uses(user)
        else:
            yield user


def _replace(old: fx.Node, x: Any, p: float, seed: fx.Node, meta: dict[str, Any]) -> None:
    with old.graph.inserting_before(old):
        new = old.graph.call_function(dropout, (x, p, seed))
    new.meta = meta | {"val": old.meta["val"]}
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)


def _erase_with_users(node: fx.Node) -> None:
    for user in list(node.users):
        _erase_with_users(user)
    node.graph.erase_node(node)


def _is_our_rate(p: Any) -> bool:
    """Our operator refuses a rate so near 1 that rounding it for the mask would bias the mean."""
    if not (type(p) is float and 0 < p < 1):
        return False
    try:
        rl.dropout(rl.ones(1), p, seed=0)
    except ValueError:
        return False
    return True


def _is_gradient(node: fx.Node, p: float) -> bool:
    """Whether it applies the mask with the scale of the dropout that made it."""
    is_backward = node.target == aten.native_dropout_backward.default
    return is_backward and bool(node.args[2] == 1 / (1 - p))


def seed_dropouts(module: fx.GraphModule) -> None:
    """Replaces each dropout, and its gradient, unless the mask has another use.

    Those on a GPU stay with PyTorch. A kernel takes its seed from the host, so every replay of a
    CUDA graph would repeat the mask.
    """
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.native_dropout.default):
        x, p, training = node.args
        value = node.meta["val"][0]
        if training is False or not _is_our_rate(p) or value.device.type != "cpu":
            continue
        if not value.is_floating_point() or any(it.target != operator.getitem for it in node.users):
            continue
        results = [user for user in node.users if user.args[1] == 0]
        gradients = [use for user in node.users if user.args[1] == 1 for use in _uses(user)]
        if not all(_is_gradient(use, p) for use in gradients):
            continue

        # PyTorch's generator gives the seed. Its node takes the dropout's annotations, such as a
        # memory budget, but not the checkpointing tag, so the seed is saved and never redrawn.
        with graph.inserting_before(node):
            options = {"device": value.device}
            seed = graph.call_function(aten.randint.default, (SEED_LIMIT, []), options)
        seed.meta["custom"] = node.meta.get("custom", {})
        with value.fake_mode:
            seed.meta["val"] = torch.empty((), dtype=torch.int64)
        for result in results:
            _replace(result, x, p, seed, node.meta)
        for gradient in gradients:
            _replace(gradient, gradient.args[0], p, seed, gradient.meta)
        _erase_with_users(node)
    module.recompile()
