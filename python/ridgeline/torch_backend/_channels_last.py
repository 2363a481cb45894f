"""Running convolutions in the channels-last layout, which spares oneDNN two reorders each.

Every node keeps its traced strides. The copies to and from the layout fuse with their neighbours,
and a kernel between two convolutions needs neither. Weights are converted in each call: a write
through `.data` leaves no mark, so a kept copy could go stale.
"""

from typing import Any

import torch
from torch import fx

from ridgeline.torch_backend._lowering import DeviceFilter
from ridgeline.torch_backend._regions import is_view, objection_to_fusing
from ridgeline.torch_backend._sizes import Sizes, is_dense_in

aten = torch.ops.aten


def use_channels_last(module: fx.GraphModule, takes: DeviceFilter) -> None:
    graph = module.graph
    sizes = Sizes(graph)
    converted: dict[fx.Node, fx.Node] = {}  # The same values as each key, but channels-last.

    def convert(node: fx.Node) -> fx.Node:
        if node not in converted and not _is_channels_last(node.meta["val"]):
            converted[node] = _clone(graph, node, torch.channels_last)
        return converted.get(node, node)

    for node in list(graph.nodes):
        if node.target is aten.convolution.default and _gains(node):
            operands: Any = node.args[:2]
            with graph.inserting_before(node):
                result = _call(graph, node.target, *map(convert, operands), *node.args[2:])
                as_traced = _clone(graph, result, torch.contiguous_format)
            converted[as_traced] = result
            node.replace_all_uses_with(as_traced)
            graph.erase_node(node)
        elif sources := converted.keys() & node.all_input_nodes:
            for source in sources if _ignores_strides(node, sizes, takes) else ():
                node.replace_input_with(source, converted[source])
    for node in converted:
        if node.target is aten.clone.default and not node.users:
            graph.erase_node(node)


def _ignores_strides(node: fx.Node, sizes: Sizes, takes: DeviceFilter) -> bool:
    """A kernel's results have their traced strides, whatever its inputs have. A node that is left
    to PyTorch follows its inputs' strides, and any view may be left to it."""
    return (
        node.op == "call_function"
        and not is_view(node)
        and node.target is not aten.copy_.default
        and objection_to_fusing(node, sizes, takes) is None
    )


def _gains(node: fx.Node) -> bool:
    operands: Any = node.args[:2]
    x, weight = (it.meta["val"] for it in operands)
    result = node.meta["val"]
    return bool(
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.mkldnn.enabled
        and x.is_cpu
        and x.dim() == 4
        and x.dtype in (torch.float32, torch.bfloat16)
        and not node.args[6]  # It is not transposed.
        and all(isinstance(it, int) for it in weight.shape)
        and not _is_channels_last(result)
    )


def _is_channels_last(value: torch.Tensor) -> bool:
    return is_dense_in(value, (0, 2, 3, 1))


def _call(graph: fx.Graph, target: Any, *args: Any, **kwargs: Any) -> fx.Node:
    node = graph.call_function(target, args, kwargs)
    values = fx.node.map_arg(args, lambda it: it.meta["val"])
    with args[0].meta["val"].fake_mode:
        node.meta["val"] = target(*values, **kwargs)
    return node


def _clone(graph: fx.Graph, node: fx.Node, layout: torch.memory_format) -> fx.Node:
    return _call(graph, aten.clone.default, node, memory_format=layout)
