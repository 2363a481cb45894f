#!/usr/bin/env python3
"""Times functions that index, slide or scan: under `fuse`, and in eager PyTorch.

It takes the flags of `ridgeline bench`.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from peers import summarise

import ridgeline as rl
from ridgeline import lab

Function = Callable[..., Any]

# For each name, the function and what makes its inputs from a dtype.
WORKLOADS: dict[str, tuple[Function, Function]] = {}


def normal(*shape: int) -> Function:
    return lambda dtype: torch.randn(shape).to(dtype)


def below(end: int, *shape: int) -> Function:
    return lambda dtype: torch.randint(end, shape)


def add(name: str, function: Function, *makers: Function) -> None:
    WORKLOADS[name] = function, lambda dtype: [make(dtype) for make in makers]


def message_passing(x: Any, source: Any, target: Any, weight: Any) -> Any:
    return torch.zeros_like(x).index_add_(0, target, (x[source] * weight[:, None]).relu())


def blur(x: Any) -> Any:
    return F.avg_pool2d(F.pad(x, (1, 1, 1, 1), mode="reflect"), 3, stride=1)


def laplacian(x: Any) -> Any:
    return x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) - 4 * x


matrix, images, edges = normal(2048, 2048), normal(8, 64, 112, 112), below(20_000, 300_000)
table, tokens = normal(30_000, 768), below(30_000, 8, 512)

add("embedding", lambda w, i, place: F.embedding(i, w) + place, table, tokens, normal(512, 768))
add("gather", lambda x, i: x.gather(1, i), matrix, below(2048, 2048, 2048))
add("cross_entropy", F.cross_entropy, normal(256, 32_000), below(32_000, 256))
add("message_passing", message_passing, normal(20_000, 64), edges, edges, normal(300_000))
add("index_add", lambda x, i, y: x.index_add(0, i, y), matrix, below(2048, 2048), matrix)
add("scatter_add", lambda x, i, y: x.scatter_add(1, i, y), matrix, below(2048, 2048, 2048), matrix)
add("bincount", lambda i: i.bincount(minlength=256), below(256, 1 << 22))
add("blur", blur, images)
add("laplacian", laplacian, matrix)
add("max_pool", lambda x: F.max_pool2d(x.relu(), 3, 2, 1), images)
add("global_pool", lambda x: F.adaptive_avg_pool2d(x, 1), images)
add("nearest", lambda x: F.interpolate(x, scale_factor=2), normal(8, 64, 56, 56))
add("bilinear", lambda x: F.interpolate(x, (150, 150), mode="bilinear"), normal(8, 32, 56, 56))
add("cumsum_rows", lambda x: x.cumsum(1), matrix)
add("cumsum_columns", lambda x: x.cumsum(0), matrix)
add("cumsum_flat", lambda x: x.cumsum(0), normal(1 << 22))


@lab.benchmark(
    lab.cross_product_configs(dtype=[torch.float32, torch.bfloat16]),
    operators=list(WORKLOADS),
    summary=lambda rows: summarise(rows, "indexing"),
)
def indexing(case: lab.Case, dtype: torch.dtype) -> None:
    function, make_inputs = WORKLOADS[case.op]
    inputs = make_inputs(dtype)
    for position, tensor in enumerate(inputs):
        case.input(f"x{position}", tensor)
    exact = function(*(it.double() if it.is_floating_point() else it for it in inputs))

    def check(operands: Any, results: list[torch.Tensor]) -> None:
        """Against float64, with room for PyTorch's rounding of half types at each step."""
        share = max(1e-5, 8 * torch.finfo(dtype).eps) if exact.is_floating_point() else 0
        bound = share * exact.abs().max().item()
        torch.testing.assert_close(results[0].to(exact.dtype), exact, atol=bound, rtol=0)

    case.checker(check)
    case.implementation("ridgeline", rl.fuse(function), array="torch")
    case.implementation("torch", function, array="torch")


if __name__ == "__main__":
    lab.main()
