"""Where PyTorch's default dtype decides a result. Our operators would take float32 there."""

from typing import Any

import torch
from torch import fx

COMPARISONS = {getattr(torch.ops.aten, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def default_dtype_in(node: fx.Node) -> torch.dtype | None:
    """The floating dtype that the node computes in, if none of its tensors has one.

    That is so for a factory, for a math function or a true division of integers, and for integers
    beside a Python float.
    """
    operands: list[Any] = [
        it.meta.get("val") if isinstance(it, fx.Node) else it for it in node.args
    ]
    tensors = (it.meta.get("val") for it in node.all_input_nodes)
    if any(isinstance(it, torch.Tensor) and it.is_floating_point() for it in tensors):
        return None
    if getattr(node.target, "overloadpacket", None) in COMPARISONS:
        has_float = any(isinstance(it, float | torch.SymFloat) for it in operands)
        return torch.get_default_dtype() if has_float else None
    result = node.meta.get("val")
    return result.dtype if isinstance(result, torch.Tensor) and result.is_floating_point() else None
