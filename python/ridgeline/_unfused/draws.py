"""Our random operators as PyTorch sees them, with the masks and values of our generator.

Each is PyTorch's arithmetic on the result of one custom operator, which takes no tensor.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._library.effects import EffectType

from ridgeline import _C


@torch.library.custom_op("ridgeline::draw", mutates_args=())
def _draw(
    name: str,
    size: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
    bounds: Sequence[int],
    p: float,
    seed: int | None,
    offset: int,
) -> torch.Tensor:
    """What our operator `name` draws. For a dropout that is its mask."""
    enclosing = _C.set_tracer(None)
    try:
        like = torch.ones((), dtype=torch.float32 if name == "dropout" else dtype, device=device)
        options: dict[str, Any] = {} if seed is None else {"seed": seed, "offset": offset}
        numbers = (p,) if name == "dropout" else bounds
        drawn = _C.functions[name](like.expand(size), *numbers, **options)
    finally:
        _C.set_tracer(enclosing)
    return torch.empty(size, dtype=dtype, device=device).copy_(drawn)


_draw.register_fake(
    lambda name, size, dtype, device, *rest: torch.empty(size, dtype=dtype, device=device)
)
# Draws from the generator are then neither dropped, merged nor reordered.
_draw.register_effect(EffectType.ORDERED)


def _signed(word: Any) -> Any:
    return word - 2**64 if word is not None and word >= 2**63 else word


def _drawn(name: str, like: Any, dtype: Any, bounds: Any, p: Any, seed: Any, offset: Any) -> Any:
    if seed is None and torch._C._are_functorch_transforms_active():
        raise RuntimeError(f"under torch.func, rl.{name} needs a seed; or use PyTorch's {name}")
    return _draw(name, like.shape, dtype, like.device, bounds, p, _signed(seed), _signed(offset))


def native_dropout(
    input: Any, p: Any, train: Any, *, seed: Any = None, offset: Any = 0
) -> tuple[Any, Any]:
    if train is False:
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    mask = _drawn("dropout", input, torch.bool, (), p, seed, offset)
    wide = torch.promote_types(input.dtype, torch.float32)
    factors = mask.to(wide) * (0.0 if p == 1 else 1 / (1 - p))
    return (input * factors).to(input.dtype), mask


def dropout(input: Any, p: Any = 0.5, training: Any = True, **stream: Any) -> Any:
    return native_dropout(input, p, True, **stream)[0] if training else input


def like(name: str) -> Any:
    """`rand_like` or one of its kin."""

    def draw(input: Any, *bounds: Any, seed: Any = None, offset: Any = 0, **options: Any) -> Any:
        bounds += tuple(options.pop(it) for it in ("low", "high") if it in options)
        result = torch.empty_like(input, **options)
        return result.copy_(_drawn(name, result, result.dtype, bounds, 0.0, seed, offset))

    return draw
