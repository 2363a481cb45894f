"""An operator that we lack, as simpler ones. Each node is taken apart by itself, since
`run_decompositions` would lose the program's `detach` calls and `no_grad` blocks."""

import functools
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._decomp import core_aten_decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx.experimental.proxy_tensor import make_fx

from ridgeline._aten.decompositions import decompositions, native_layer_norm
from ridgeline._aten.recording import name_of
from ridgeline._exported.operators import has_translation

aten = torch.ops.aten

NORMS = ("batch_norm", "batch_norm_legit", "instance_norm", "layer_norm")


# The parts of these have the operator's own gradient. Those of others may not, at a corner: the
# parts of `binary_cross_entropy` give NaN for a probability of 1.
DIFFERENTIABLE = (
    *("_norm", "_norm_legit", "_no_training", "_functional", "_copy", "_shuffle", "_unshuffle"),
    *("_prelu_kernel", "log_sigmoid_forward", "_with_logits", "rot90", "_unsafe_index"),
)


class Parts(NamedTuple):
    graph: fx.GraphModule  # of the node's input nodes
    is_differentiable: bool


def _native_group_norm(
    x: Any, weight: Any, bias: Any, count: int, channels: int, area: int, groups: int, eps: float
) -> tuple[Any, ...]:
    """PyTorch's decomposition uses `as_strided`."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    rows = wide.reshape(count, groups, channels // groups, area)
    y, mean, scale = native_layer_norm(rows, rows.shape[2:], None, None, eps)
    y = y if weight is None else y * weight.view(groups, -1, 1)
    y = y if bias is None else y + bias.view(groups, -1, 1)
    return y.reshape(x.shape).to(x.dtype), *(it.flatten(1).to(x.dtype) for it in (mean, scale))


@functools.cache
def _table() -> dict[Any, Any]:
    """Without the operators that we have, which would only come out slower or rounded otherwise."""
    table = dict(core_aten_decompositions()) | decompositions()
    table[aten.native_group_norm.default] = _native_group_norm
    return {target: function for target, function in table.items() if not has_translation(target)}


def _detach_statistics(graph: fx.Graph) -> None:
    """PyTorch passes no gradient through those that a norm returns, or writes to its buffers."""
    output = graph.output_node()
    results: Any = output.args[0]
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    uses = [(it, it.args[1]) for it in writes]
    uses += [(output, it) for it in results[1:]] if isinstance(results, tuple | list) else []
    for user, statistic in uses:
        with graph.inserting_before(user):
            detached = graph.call_function(aten.detach.default, (statistic,))
        user.replace_input_with(statistic, detached)


def decomposed(node: fx.Node) -> Parts | None:
    """None unless they hold for all the program's sizes, and give a result."""
    examples = [it.meta.get("val") for it in node.all_input_nodes]
    mode = detect_fake_mode(examples)
    if (
        mode is None
        or node.meta.get("val") is None
        or not isinstance(node.target, torch._ops.OpOverload)
    ):
        return None

    def call(*values: Any) -> Any:
        known = dict(zip(node.all_input_nodes, values, strict=True))
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
        return node.target(*args, **kwargs)  # type: ignore[operator]

    used: list[str] = []

    def noted(target: Any, /, *args: Any, **kwargs: Any) -> Any:
        before = len(used)
        result = _table()[target](*args, **kwargs)
        used[before:] = [target.overloadpacket.__name__]  # It answers for those within it.
        return result

    guards = mode.shape_env.guards if mode.shape_env else []
    count = len(guards)
    with mode, enable_python_dispatcher(), torch.no_grad():
        parts = make_fx(call, {it: functools.partial(noted, it) for it in _table()})(*examples)
    parts.graph.eliminate_dead_code()
    if name_of(node).removesuffix("_functional").endswith(NORMS):
        _detach_statistics(parts.graph)
    is_differentiable = all(it.endswith(DIFFERENTIABLE) for it in used)
    return Parts(parts, is_differentiable) if len(guards) == count else None
