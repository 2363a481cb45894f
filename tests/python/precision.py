"""How nearly each operator must agree with PyTorch. One that is not named here must be exact."""

import functools

import torch
from comparing import largest_finite
from torch.utils._pytree import tree_leaves

from ridgeline import _C

# Each result is held to a share of its own size, however small.
APPROXIMATE = """exp exp2 expm1 log log2 log10 log1p pow rsqrt hypot xlogy sin cos tan asin acos
    atan atan2 sinh cosh tanh asinh acosh atanh erf erfc sigmoid logsigmoid elu selu celu silu mish
    softplus hardswish glu prod norm vector_norm rms_norm softmax"""
# These subtract, here or in PyTorch, so an error follows the size of that element's operands.
CANCEL_IN_AN_ELEMENT = "addcmul addcdiv lerp gelu lgamma logaddexp logit"
# These subtract or sum across elements.
CANCEL_IN_A_ROW = "sum mean var std var_mean logsumexp log_softmax layer_norm"
# These are exact, but the sign of PyTorch's zero depends on the element's position.
ANY_ZERO = "min max minimum maximum fmin fmax amin amax clamp clamp_min clamp_max softshrink"


@functools.cache
def main_name(name):
    """The name above for any spelling of the same overloads, such as `arcsin_` for `asin`."""
    name = name.removesuffix("_")
    overloads = _C.overloads(name, False)
    listed = " ".join([APPROXIMATE, CANCEL_IN_AN_ELEMENT, CANCEL_IN_A_ROW, ANY_ZERO]).split()
    return next((it for it in listed if overloads and _C.overloads(it, False) == overloads), name)


def precision_of(name, args, kwargs):
    """The options of `assert_same` for a call on PyTorch's tensors, before it writes to them."""
    name = main_name(name)
    operands = tree_leaves([args, {key: it for key, it in kwargs.items() if key != "out"}])
    tensors = [it for it in operands if torch.is_tensor(it)]
    # A float64 `out` is no more precise than the float32 that it was computed in.
    sources = [it.dtype for it in tensors] if "out" in kwargs else []
    options = {"exact": False, "computed_from": sources}
    # PyTorch rounds each step of these to a half type.
    rounds_a_quotient = name == "floor_divide" or kwargs.get("rounding_mode") is not None
    has_halves = any(it.dtype in (torch.float16, torch.bfloat16) for it in tensors)
    if name in APPROXIMATE.split() or (rounds_a_quotient and has_halves):
        return options | {"scale": 0}
    # With alpha, we always use one fused multiply-add.
    if name in CANCEL_IN_AN_ELEMENT.split() or kwargs.get("alpha", 1) != 1:
        return options | {"scale": largest_in_each_place(tensors)}
    if name in CANCEL_IN_A_ROW.split():
        # The logarithms are of a sum that is at least 1.
        is_logarithm = name.startswith("log")
        return options | {"scale": 1 if is_logarithm else min(largest_finite(*tensors), 1)}
    return {"exact": True, "signed_zeros": name not in ANY_ZERO.split()}


def largest_in_each_place(tensors):
    """At most 1. Shapes that do not broadcast are refused, and need no scale."""
    sizes = [it.double().abs().nan_to_num(0).clamp(max=1) for it in tensors]
    try:
        return functools.reduce(torch.maximum, sizes, torch.zeros(()))
    except RuntimeError:
        return 0
