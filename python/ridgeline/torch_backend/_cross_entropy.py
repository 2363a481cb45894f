"""Cross-entropy that never stores its log-probabilities.

PyTorch traces it as `nll_loss(log_softmax(x))`, and saves the `log_softmax` for the gradient. Here
the forward graph saves `x` and two numbers for each row, and computes only the elements that the
targets pick. The backward graph is one loop, which reads `x` and writes the gradient.
"""

import functools
import operator
from typing import Any

import torch
from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

aten = torch.ops.aten

# Each loss, by its gradient.
LOSSES: dict[Any, Any] = {
    aten.nll_loss_backward.default: aten.nll_loss_forward.default,
    aten.nll_loss2d_backward.default: aten.nll_loss2d_forward.default,
}
ALIASES = (aten.detach.default, aten.alias.default)
NO_REDUCTION, MEAN = 0, 1


def shorten_cross_entropy(joint: fx.GraphModule) -> None:
    for node in list(joint.graph.nodes):
        is_logs = node.target is aten._log_softmax.default and _value(node.args[0]).is_contiguous()
        # Under a checkpoint, the user has chosen what to save.
        if is_logs and "recompute" not in node.meta:
            if any(it.target in LOSSES.values() for it in node.users):
                _save_only_row_totals(node)
        elif node.target is aten.sum.dim_IntList and node.all_input_nodes[0].target in LOSSES:
            _sum_only_the_target(node)
    joint.recompile()


def _value(node: Any) -> Any:
    return node.meta["val"]


def _add_before(
    node: fx.Node, target: Any, *args: Any, policy: CheckpointPolicy | None = None, **kwargs: Any
) -> fx.Node:
    with node.graph.inserting_before(node):
        new = node.graph.call_function(target, args, kwargs)
    with _value(node).fake_mode:
        value = target(*fx.node.map_arg(args, _value), **kwargs)
    new.meta = node.meta | {"val": value} | ({"recompute": policy} if policy else {})
    return new


def _save_only_row_totals(node: fx.Node) -> None:
    add = functools.partial(_add_before, node)
    again = functools.partial(add, policy=CheckpointPolicy.MUST_RECOMPUTE)
    saved = functools.partial(add, policy=CheckpointPolicy.MUST_SAVE)
    x, dim, dtype = node.args[0], node.args[1], _value(node).dtype
    wide = torch.promote_types(dtype, torch.float32)
    if wide != _value(x).dtype:
        x = again(aten._to_copy.default, x, dtype=wide)
    near = again(aten.sub.Tensor, x, saved(aten.amax.default, x, [dim], True))
    total = add(aten.sum.dim_IntList, add(aten.exp.default, near), [dim], True)
    logs = again(aten.sub.Tensor, near, saved(aten.log.default, total))
    if wide != dtype:
        logs = again(aten._to_copy.default, logs, dtype=dtype)
    node.replace_all_uses_with(logs)
    node.graph.erase_node(node)
    aliases = [logs]
    for alias in aliases:
        alias.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
        aliases += [it for it in alias.users if it.target in ALIASES]


def _sum_only_the_target(node: fx.Node) -> None:
    """The gradient of `nll_loss` is 0 at every class but the target. There it is what the loss
    itself gives for an input that holds the incoming gradient."""
    spread = node.all_input_nodes[0]
    gradient, logs, target, weight, reduction, ignored, total = spread.args
    rank = _value(spread).dim()
    dims: Any = node.args[1]
    if (
        rank < 2
        or [it % rank for it in dims or ()] != [1]
        or node.args[2:] != (True,)
        or node.kwargs
    ):
        return
    add = functools.partial(_add_before, node)
    if reduction == MEAN:
        gradient = add(aten.div.Tensor, gradient, total)
    elif reduction == NO_REDUCTION:
        gradient = add(aten.unsqueeze.default, gradient, 1)
    everywhere = add(aten.expand_as.default, gradient, logs)
    pair = add(LOSSES[spread.target], everywhere, target, weight, NO_REDUCTION, ignored)
    node.replace_all_uses_with(add(aten.unsqueeze.default, add(operator.getitem, pair, 0), 1))
    node.graph.erase_node(node)
