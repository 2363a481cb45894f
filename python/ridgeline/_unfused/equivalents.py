"""For each of our operators, a function that does the same with PyTorch's. Dynamo can trace it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from ridgeline import _C
from ridgeline._unfused import draws

aten = torch.ops.aten

# Our dtypes and memory formats, each with PyTorch's. Dynamo can compare ours only by identity.
CONSTANTS = tuple(
    (it, getattr(torch, name))
    for name, it in vars(_C).items()
    if isinstance(it, _C.dtype | _C.memory_format)
)


def _index_put(input: Any, indices: Any, values: Any, accumulate: Any = False) -> Any:
    values = values if isinstance(values, torch.Tensor) else input.new_full((), values)
    return aten.index_put(input, list(indices), values, accumulate)


# Those whose parameters are not the ones of the first function of that name in HOMES.
SPECIAL: dict[str, Callable[..., Any]] = {
    "dropout": draws.dropout,
    "native_dropout": draws.native_dropout,
    **{name: draws.like(name) for name in ("rand_like", "randn_like", "randint_like")},
    "elu": aten.elu,
    "gelu": lambda input, approximate="none": F.gelu(input, approximate=approximate),
    "index": lambda input, indices: aten.index(input, list(indices)),
    "index_put": _index_put,
    "slice": aten.slice,
    **{
        f"{kind}_pool{rank}d": getattr(F, f"{kind}_pool{rank}d{ending}")
        for kind, ending in (("max", ""), ("avg", ""), ("adaptive_max", "_with_indices"))
        for rank in (1, 2, 3)
    },
    **{f"max_pool{n}d_with_indices": getattr(F, f"max_pool{n}d_with_indices") for n in (1, 2, 3)},
}
HOMES = (torch, torch.Tensor, F, torch.special, torch.linalg)


def _find(name: str) -> Callable[..., Any]:
    plain = name.removesuffix("_")
    if name in SPECIAL:
        return SPECIAL[name]
    found = (getattr(home, name, None) for home in HOMES if plain not in SPECIAL)
    if (function := next(filter(callable, found), None)) is not None:
        return function
    function = _find(plain)
    return lambda input, *args, **kwargs: input.copy_(function(input.clone(), *args, **kwargs))


def _converted(argument: Any) -> Any:
    if isinstance(argument, (_C.dtype, _C.memory_format)):
        return next(theirs for ours, theirs in CONSTANTS if ours is argument)
    return torch.device(str(argument)) if isinstance(argument, _C.device) else argument


@functools.cache
def equivalent_of(name: str) -> Callable[..., Any]:
    function = _find(name)

    def equivalent(*args: Any, **kwargs: Any) -> Any:
        if not args and "input" in kwargs and name != "where":
            args = (kwargs.pop("input"),)  # A method calls it `self`.
        keywords = {key: _converted(it) for key, it in kwargs.items()}
        return function(*[_converted(it) for it in args], **keywords)

    return equivalent
