"""Keeping `interpolate` one operator.

PyTorch's tracing would turn it into a gather for each corner, and its gradient into as many
scatters. Our own operator goes one dimension at a time, in a fraction of that time.
"""

from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn import functional

from ridgeline.torch_backend._sizes import is_dense_in

aten = torch.ops.aten

# The start of the name of each mode's operator in ATen.
OPERATORS = {
    "nearest": "upsample_nearest",
    "nearest-exact": "_upsample_nearest_exact",
    **{mode: f"upsample_{mode}" for mode in ("linear", "bilinear", "trilinear")},
}


def _interpolate(
    x: torch.Tensor,
    size: list[int] | None,
    scale_factor: list[float] | None,
    mode: str,
    align_corners: bool | None,
) -> torch.Tensor:
    """Runs only where the call could not be fused. The result is contiguous in some format."""
    result: torch.Tensor = functional.interpolate(x, size, scale_factor, mode, align_corners)
    return result.contiguous(memory_format=torch._prims_common.suggest_memory_format(x))


def _keep(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    x, _, ctx.factors, ctx.mode, ctx.align_corners = inputs
    ctx.shape = x.shape


def _gradient(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
    backward = getattr(aten, f"{OPERATORS[ctx.mode]}{gradient.dim() - 2}d_backward")
    aligns = [bool(ctx.align_corners)] if "linear" in ctx.mode else []
    result = backward(gradient, gradient.shape[2:], ctx.shape, *aligns, *(ctx.factors or ()))
    return result, None, None, None, None


_operator = torch.library.custom_op("ridgeline::interpolate", _interpolate, mutates_args=())
_operator.register_fake(_interpolate)
_operator.register_autograd(_gradient, setup_context=_keep)
interpolate = torch.ops.ridgeline.interpolate.default


def required_layout(node: fx.Node) -> torch.memory_format | None:
    """The layout in which a kernel must give `interpolate` its input, if that matters.

    Which element is the nearest can depend on whether the input is channels-last, and inside a
    kernel it need not have its traced strides. Doubling takes the same elements in both.
    """
    arguments: Any = node.args
    source, _, factors, mode, _ = arguments
    x, result = source.meta["val"], node.meta["val"]
    doubles = str([2 * it for it in x.shape[2:]]) == str([*result.shape[2:]])
    if "nearest" not in mode or x.dim() < 4 or (doubles and set(factors or ()) <= {2}):
        return None
    if not is_dense_in(x, (0, *range(2, x.dim()), 1)):
        return torch.contiguous_format
    return torch.channels_last if x.dim() == 4 else torch.channels_last_3d


def _arguments(
    input: fx.Node,
    size: Any = None,
    scale_factor: Any = None,
    mode: Any = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: Any = False,
) -> tuple[Any, ...] | None:
    """Those of our operator for a call of PyTorch's function, if it takes such a call."""
    x = input.meta.get("example_value")
    if type(x) is not FakeTensor or not x.is_floating_point() or x.device.type != "cpu":
        return None
    if mode not in OPERATORS or recompute_scale_factor or antialias:
        return None
    sizes, factors = (
        it if it is None else list(it) if isinstance(it, list | tuple) else [it] * (x.dim() - 2)
        for it in (size, scale_factor)
    )
    are_ints = (isinstance(_example(it), int | torch.SymInt) for it in sizes or ())
    if not all(are_ints) or not all(type(it) in (int, float) for it in factors or ()):
        return None
    return input, sizes, factors and [*map(float, factors)], mode, align_corners


def _example(value: Any) -> Any:
    return value.meta.get("example_value") if isinstance(value, fx.Node) else value


def keep_interpolations_whole(module: fx.GraphModule) -> None:
    """Takes Dynamo's graph. One with `jvp` is left alone, since our operator has no rule for it."""
    if any("dual" in str(node.target) for node in module.graph.nodes):
        return
    for node in module.graph.find_nodes(op="call_function", target=functional.interpolate):
        arguments = _arguments(*node.args, **node.kwargs)
        if arguments is not None and _example(node).dtype == _example(arguments[0]).dtype:
            node.target, node.args, node.kwargs = interpolate, arguments, {}
    module.recompile()
