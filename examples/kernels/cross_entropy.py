"""A language model's loss, with capped logits and a penalty on their scale, forward and backward.

Eager PyTorch keeps several tensors of the logits' size for the backward pass. The fused function
keeps the logits, and a number for each row.
"""

import torch
from backward import forward_and_backward

import ridgeline as rl
from ridgeline import lab

IGNORED = -100


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, cap: float = 30.0) -> torch.Tensor:
    logits = cap * torch.tanh(logits / cap)
    totals = logits.logsumexp(-1)
    is_label = torch.arange(logits.shape[-1]) == labels[:, None]
    losses = totals - torch.where(is_label, logits, 0).sum(-1) + 1e-4 * totals**2
    return torch.where(labels != IGNORED, losses, 0).sum() / (labels != IGNORED).sum()


def with_pytorchs_loss(
    logits: torch.Tensor, labels: torch.Tensor, cap: float = 30.0
) -> torch.Tensor:
    logits = cap * torch.tanh(logits / cap)
    penalty = 1e-4 * logits.logsumexp(-1)[labels != IGNORED].square().mean()
    return torch.nn.functional.cross_entropy(logits, labels) + penalty


fused_cross_entropy = rl.fuse(cross_entropy)


@lab.benchmark(lab.cross_product_configs(tokens=[16, 256], vocabulary=[50257]))
def loss(case: lab.Case, tokens: int, vocabulary: int) -> None:
    labels = torch.randint(vocabulary, (tokens,))
    labels[::7] = IGNORED
    case.input("gradient", torch.tensor(float(tokens)))
    case.input("logits", 5 * torch.randn(tokens, vocabulary))
    case.input("labels", labels)
    case.reference(forward_and_backward(with_pytorchs_loss, constants=1), rtol=1e-4, atol=1e-9)
    case.implementation("eager", forward_and_backward(with_pytorchs_loss, constants=1))
    case.implementation("fused", forward_and_backward(fused_cross_entropy, constants=1))


if __name__ == "__main__":
    lab.main()
