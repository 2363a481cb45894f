"""The table of formulas, and what they share.

A formula gives the gradient of one argument, a list of them for a list, or None. The caller sums it
over any dimensions that were broadcast. It names what it needs as its parameters, and the backward
pass keeps or computes again only that:

| Parameter | Is |
|---|---|
| `g`, or `gs` | the gradient of the result, or those of all the results |
| one of the operator's | that argument, if the overload has it |
| `result`, `second` | the first and the second result |
| `shape` | the shape of the argument whose gradient this is |
| `input_shape`, `input_dtype` and so on | those of any argument |
| `result_shape` | a list with the shape of each result |
| `again` | the operator, as a function of its floating tensors alone |
| `shared` | a dict in which the formulas of one call can keep what they have in common |

Floating tensors arrive in the dtype of `g`, which is at least float32.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ridgeline import _C
from ridgeline._autograd.steps import Step, op
from ridgeline._tracing.symbols import is_array, read


class Formula(NamedTuple):
    function: Callable[..., Any]
    parameters: tuple[str, ...]


FORMULAS: dict[str, dict[str, Formula]] = {}


def define(names: str, **by_parameter: Callable[..., Any]) -> None:
    """A name such as "max.dim" is for calls that give that parameter."""
    formulas = {
        parameter: Formula(it, tuple(inspect.signature(it).parameters))
        for parameter, it in by_parameter.items()
    }
    FORMULAS.update(dict.fromkeys(names.split(), formulas))


def formula_for(step: Step, parameter: str) -> Formula:
    given = (name for name, it in step.arguments.items() if it is not None)
    names = (*(f"{step.name}.{it}" for it in given), step.name)
    formulas = next((FORMULAS[it] for it in names if it in FORMULAS), {})
    if parameter not in formulas:
        order = "second " * step.name.endswith("_backward")
        raise RuntimeError(f"inside fuse, {step.name} has no {order}derivative for its {parameter}")
    return formulas[parameter]


def refuse_second_derivative(name: str, gradient: Any) -> Any:
    """For a formula with special cases, whose own derivative would be wrong in them."""
    if gradient.requires_grad:
        raise RuntimeError(f"inside fuse, {name} has no second derivative")
    return gradient


def zeros(shape: Sequence[Any], like: Any, dtype: Any = None) -> Any:
    return op.full(tuple(shape), 0, dtype or like.dtype, None, like.device, None)


def zero_gradient(g: Any, shape: Sequence[Any]) -> Any:
    return zeros(shape, g)


def same_gradient(g: Any) -> Any:
    return g


def as_tensor(operand: Any, like: Any) -> Any:
    """A number as a tensor with no dimensions."""
    return (
        operand if is_array(operand) else op.full((), operand, like.dtype, None, like.device, None)
    )


def positions(shape: Sequence[Any], like: Any) -> Any:
    """Each element's place in row-major order."""
    return op.reshape(op.arange(math.prod(shape), _C.int64, None, like.device, None), tuple(shape))


def dim_of(dim: Any, rank: int) -> int:
    return int(read(dim)) % max(rank, 1)


def dims_of(dim: Any, rank: int) -> tuple[int, ...]:
    """In increasing order. None and an empty list mean all of them."""
    dims = dim if isinstance(dim, tuple | list) else () if dim is None else (dim,)
    return tuple(sorted(dim_of(it, rank) for it in dims)) if dims and rank else tuple(range(rank))


def pad_along(x: Any, dim: int, before: Any, after: Any) -> Any:
    return op.constant_pad_nd(x, (*(0, 0) * (x.ndim - 1 - dim), before, after))
