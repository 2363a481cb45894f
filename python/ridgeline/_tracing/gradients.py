"""Which operands a gradient can reach. The tracer and `_autograd` must agree on that."""

import sys

# These take only a shape, a dtype or a device from their `input`.
LIKE_INPUT = {
    *("zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full"),
    *("rand_like", "randn_like", "randint_like"),
}
# These take no more from their `other`.
LIKE_OTHER = {"to", "type_as", "view_as", "reshape_as", "expand_as"}

LOST_GRADIENT = (
    "a tensor requires grad, and no gradient would reach it through an array that is not "
    "PyTorch's; use tensor.detach(), or call under torch.no_grad()"
)


def passes_on(name: str, *, is_of_input: bool) -> bool:
    """Whether an operator's result requires grad, given that an operand does."""
    return name not in LIKE_INPUT and (is_of_input or name not in LIKE_OTHER)


def check_is_outside_custom_function() -> None:
    """`torch.autograd.Function` turns both modes of differentiation off while its `forward` runs.
    It cannot record itself on placeholders, so its `backward` would never be called."""
    torch = sys.modules["torch"]
    if not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()):
        raise RuntimeError(
            "inside fuse, a torch.autograd.Function cannot take a tensor that requires grad; call "
            "fused functions from its forward and backward instead"
        )
