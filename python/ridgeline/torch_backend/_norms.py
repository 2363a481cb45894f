"""Rewrites of PyTorch's named norms. One that is written by hand keeps its operators."""

import operator

import torch
from torch import fx

aten = torch.ops.aten

# What the gradients of a ReLU and of a residual connection are made of.
CHEAP = (aten.where.self, aten.le.Scalar, aten.add.Tensor)
# A ReLU's gradient and the sum before it. Going on would follow a chain of residual connections,
# and each block would repeat the work of all later ones.
MOST_DEPTH = 2


def expose_overflows(module: fx.GraphModule) -> None:
    """Makes a norm whose variance overflows give NaN.

    A norm multiplies by `rsqrt(variance + eps)`. That is 0 for an infinite variance, and a row of
    zeros looks like a result. `rsqrt(v * 0 + v)` costs two more operations for each row.
    """
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.rsqrt.default):
        variance = node.all_input_nodes[0]
        if not (_comes_from_a_norm(node) and _is_measured(variance)):
            continue
        with graph.inserting_before(node):
            zero_or_nan = graph.call_function(aten.mul.Tensor, (variance, 0))
            checked = graph.call_function(aten.add.Tensor, (zero_or_nan, variance))
        value = variance.meta["val"]
        with value.fake_mode:
            zero_or_nan.meta = node.meta | {"val": value * 0}
            checked.meta = node.meta | {"val": value + value}
        node.args = (checked,)
    module.recompile()


def _comes_from_a_norm(node: fx.Node) -> bool:
    """Dynamo notes the PyTorch function or module that each node was traced from."""
    sources = node.meta.get("source_fn_stack") or []
    return any("norm" in getattr(it, "__name__", "").lower() for _, it in sources[-1:])


def _is_measured(variance: fx.Node) -> bool:
    """Whether it is a reduction plus eps. A running variance is given, and may be infinite."""
    if variance.target not in (aten.add.Tensor, aten.add.Scalar):
        return False
    source = variance.all_input_nodes[0]
    if source.target is operator.getitem:
        return source.all_input_nodes[0].target is aten.var_mean.correction
    return source.target is aten.mean.dim


def rematerialise_for_batch_norms(graph: fx.Graph) -> None:
    """Gives each reader in a batch norm's gradient its own copy of the cheap nodes before it.

    That gradient takes two passes, and a node that both read would be stored in between. Reading
    its inputs again moves about as many bytes, and needs no memory.
    """
    depths = {node: 0 for node in graph.nodes if _is_in_batch_norm_gradient(node)}
    for node in reversed(graph.nodes):
        if node.target not in CHEAP or node in depths or not node.users:
            continue
        if all(depths.get(user, MOST_DEPTH) < MOST_DEPTH for user in node.users):
            for user in list(node.users):
                with graph.inserting_before(user):
                    copy = graph.node_copy(node)
                user.replace_input_with(node, copy)
                depths[copy] = depths[user] + 1
            graph.erase_node(node)


def _is_in_batch_norm_gradient(node: fx.Node) -> bool:
    return str(node.meta.get("original_aten")) == "aten.native_batch_norm_backward.default"
