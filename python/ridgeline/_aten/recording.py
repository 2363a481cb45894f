"""A call of one of ATen's operators, as calls of those in our table, which has the same names."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from ridgeline import _C

# Inside a kernel the strides are ours, and may rule out a view that PyTorch's allow.
RENAMED = {"view": "reshape", "_unsafe_view": "reshape", "lift_fresh_copy": "clone"}
SCATTERS = {"slice_scatter": "slice", "select_scatter": "select"}


def name_of(node: fx.Node) -> str:
    packet = getattr(node.target, "overloadpacket", node.target)
    return str(getattr(packet, "__name__", packet))


def has_operator(name: str) -> bool:
    return name in (*RENAMED, *SCATTERS, "copy") or _C.has_operator(name)


def record_aten(
    record: Callable[..., Any], target: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Has `record` add the operators of our table that do what ATen's `target` does."""
    name = target.overloadpacket.__name__
    if name in SCATTERS or name == "copy":
        # The values may be a view of the input. Read first, they let the write happen in place.
        values = args[1] if name == "copy" else record("clone", args[1])
        result = record("clone", args[0])
        part = result if name == "copy" else record(SCATTERS[name], result, *args[2:])
        record("copy_", part, values)
        return result
    kwargs = _keywords(target) | kwargs
    if kwargs.get("layout") is torch.strided:
        kwargs["layout"] = None
    return record(RENAMED.get(name, name), *args, **kwargs)


def _keywords(target: Any) -> dict[str, Any]:
    """ATen's keyword defaults, which the overloads that only TorchScript uses lack in our table."""
    schema = target._schema.arguments
    return {it.name: it.default_value for it in schema if it.kwarg_only and it.has_default_value()}
