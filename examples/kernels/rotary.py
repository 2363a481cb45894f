"""Rotary position embedding in its two usual forms, forward and backward."""

import torch
from backward import forward_and_backward

import ridgeline as rl
from ridgeline import lab


def by_halves(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def by_pairs(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack((even * cos - odd * sin, odd * cos + even * sin), -1).flatten(-2)


FORMS = {"halves": by_halves, "pairs": by_pairs}


@lab.benchmark(lab.cross_product_configs(form=list(FORMS), tokens=[16, 1024]))
def rotary(case: lab.Case, form: str, tokens: int, heads: int = 32, width: int = 128) -> None:
    angles = torch.arange(tokens)[:, None] * 10000 ** (-torch.arange(0, width, 2) / width)
    case.input("gradient", torch.randn(heads, tokens, width))
    case.input("x", torch.randn(tokens, heads, width).transpose(0, 1))
    case.input("cos", angles.cos())
    case.input("sin", angles.sin())
    case.reference(forward_and_backward(FORMS[form], constants=2))
    case.implementation("eager", forward_and_backward(FORMS[form], constants=2))
    case.implementation("fused", forward_and_backward(rl.fuse(FORMS[form]), constants=2))


if __name__ == "__main__":
    lab.main()
