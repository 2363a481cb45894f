"""PyTorch's gating operators, forward and backward, in operator_benchmark's style.

python operator_sweep.py --tag-filter all --output-json gates.json
"""

from collections.abc import Callable

import torch

import ridgeline.lab.operator_benchmark as op_bench

gates = op_bench.op_list(
    attr_names=["op_name", "op_func"],
    attrs=[["sigmoid_gate", torch.sigmoid], ["relu_gate", torch.relu]],
)
configs = op_bench.config_list(
    attr_names=["tokens", "width"],
    attrs=[[16, 512]],
    cross_product_configs={"device": ["cpu", "cuda"]},
    tags=["short"],
) + op_bench.cross_product_configs(tokens=[256, 2048], width=[4096], device=["cpu"], tags=["long"])


class Gate(op_bench.TorchBenchmarkBase):
    def init(
        self, tokens: int, width: int, device: str, op_func: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        self.inputs = {
            name: torch.randn(tokens, width, device=device, requires_grad=self.auto_set())
            for name in ("value", "gate")
        }
        self.activation = op_func

    def forward(self, value: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
        return value * self.activation(gate)


op_bench.generate_pt_tests_from_op_list(gates, configs, Gate)
op_bench.generate_pt_gradient_tests_from_op_list(gates, configs, Gate)

if __name__ == "__main__":
    op_bench.benchmark_runner.main()
