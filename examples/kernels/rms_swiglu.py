"""RMSNorm with SwiGLU, forward and backward: checked against eager PyTorch, and timed beside it."""

import torch
import torch.nn.functional as F
from backward import forward_and_backward

import ridgeline as rl
from ridgeline import lab


def rms_swiglu(x: torch.Tensor, gate: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.silu(gate) * x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


fused_rms_swiglu = rl.fuse(rms_swiglu)


@lab.benchmark(lab.cross_product_configs(rows=[16, 2048], columns=[2048]))
def norm(case: lab.Case, rows: int, columns: int) -> None:
    for name in ("gradient", "x", "gate"):
        case.input(name, torch.randn(rows, columns))
    case.input("weight", torch.randn(columns))
    case.reference(forward_and_backward(rms_swiglu), rtol=1e-4, atol=1e-4)
    case.implementation("eager", forward_and_backward(rms_swiglu))
    case.implementation("fused", forward_and_backward(fused_rms_swiglu))


if __name__ == "__main__":
    lab.main()
