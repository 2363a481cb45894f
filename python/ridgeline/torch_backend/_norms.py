"""Making a norm whose variance overflows give NaN.

A norm multiplies by `rsqrt(variance + eps)`. That is 0 for an infinite variance, and a row of zeros
looks like a result. Only PyTorch's named norms are changed. One that is written by hand keeps the
meaning of its operators.
"""

import operator

import torch
from torch import fx

aten = torch.ops.aten


def expose_overflows(module: fx.GraphModule) -> None:
    """Turns `rsqrt(v)` into `rsqrt(v * 0 + v)`, which costs two operations for each row."""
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
