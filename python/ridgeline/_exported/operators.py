"""What to record for each of ATen's operators, and for arithmetic on sizes."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from ridgeline._aten.recording import has_operator, name_of, record_aten
from ridgeline._C import Style
from ridgeline._tracing import torch_spelling
from ridgeline._tracing.factories import BY_NAME

aten = torch.ops.aten

# These repeat what export has checked, or what the program's module checks of its inputs.
ASSERTIONS = ("_assert_tensor_metadata", "_assert_scalar", "sym_constrain_range_for_size")
ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    torch.sym_max: max,
    torch.sym_min: min,
    torch.sym_float: lambda it: it * 1.0,
    torch.sym_int: int,
    torch.sym_not: operator.not_,
    torch.sym_ite: lambda condition, a, b: a if condition else b,
    torch.sym_sum: sum,
    **{it: it for it in (math.floor, math.ceil, math.trunc, math.pow, round, float)},
    torch.sym_sqrt: math.sqrt,
}


def _draw(name: str) -> Callable[..., Any]:
    make = torch_spelling.FUNCTIONS[getattr(torch, name)]
    return lambda *args, dtype=None, device=None, **_: make(*args, dtype=dtype, device=device)


def _draw_like(name: str) -> Callable[..., Any]:
    return lambda *args, dtype=None, **_: torch_spelling.apply(
        name, Style.function, *args, dtype=dtype
    )


def _native_dropout(input: Any, p: Any, train: Any) -> tuple[Any, Any]:
    wide = torch.promote_types(input.dtype, torch.float32)
    ones = torch.ones_like(input, dtype=wide)
    factors = torch_spelling.apply("dropout", Style.function, ones, p, train is not False)
    return (input * factors).to(input.dtype), factors != 0


def _empty(size: Any, *, memory_format: Any = None, **options: Any) -> Any:
    zeros = record_aten(_record, aten.zeros.default, (size,), options)
    return zeros.contiguous(memory_format=memory_format)


# The operators that the tracer has to know of, since they draw, detach or give a size.
SPECIAL: dict[str, Callable[..., Any]] = {
    **{
        it: functools.partial(torch_spelling.apply, it, Style.function)
        for it in ("dropout", "dropout_")
    },
    **{name: _draw(name) for name in BY_NAME if name.startswith("rand")},
    **{name: _draw_like(name) for name in torch_spelling.DRAWN_LIKE},
    "native_dropout": _native_dropout,
    "detach": lambda input: input.detach(),
    "detach_": lambda input: input.detach(),
    "empty": _empty,
    "sym_size": lambda input, dim: input.shape[dim],
    "sym_numel": lambda input: input.numel(),
}


def _record(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return torch_spelling.with_default_dtype(
        name, Style.internal, args, kwargs | {"family": "torch"}
    )


def _record_operator(target: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Export leaves out the last arguments if they are ATen's defaults, which ours may lack."""
    rest = (it for it in target._schema.arguments[len(args) :] if not it.kwarg_only)
    args += tuple(kwargs.pop(it.name, it.default_value) for it in rest)
    return record_aten(_record, target, args, kwargs)


def is_checked_by_export(node: fx.Node) -> bool:
    return name_of(node) in ASSERTIONS


def has_translation(target: Any) -> bool:
    name = target.overloadpacket.__name__
    return target.namespace == "aten" and (name in SPECIAL or has_operator(name))


def translation_of(node: fx.Node) -> Callable[..., Any] | None:
    """It takes the node's arguments, with placeholders for nodes. None if we lack it."""
    target: Any = node.target
    if is_checked_by_export(node) or getattr(target, "__module__", "") == "_operator":
        return target  # type: ignore[no-any-return]
    if not isinstance(target, torch._ops.OpOverload):
        return ON_NUMBERS.get(target)
    # Our batch norm only evaluates.
    if not has_translation(target) or (target is aten.batch_norm.default and node.args[5]):
        return None
    if target is aten.view.dtype:
        return functools.partial(_record, "view")
    if name_of(node) in SPECIAL:
        return SPECIAL[name_of(node)]
    return functools.partial(_record_operator, target)
