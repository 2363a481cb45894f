"""What the examples with a backward pass share."""

from collections.abc import Callable

import torch


def forward_and_backward(
    function: Callable[..., torch.Tensor], constants: int = 0
) -> Callable[..., tuple[torch.Tensor, ...]]:
    """A function of the result's gradient and the arguments, which gives the result and the
    gradients of all arguments but the last `constants`."""

    def step(gradient: torch.Tensor, *arguments: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = [it.detach().requires_grad_() for it in arguments[: len(arguments) - constants]]
        result = function(*leaves, *arguments[len(leaves) :])
        return result.detach(), *torch.autograd.grad(result, leaves, gradient)

    return step
