"""Stands in for PyTorch's `operator_benchmark`."""

from ridgeline.lab._configs import config_list, cross_product_configs
from ridgeline.lab.operator_benchmark import benchmark_runner
from ridgeline.lab.operator_benchmark._base import TorchBenchmarkBase
from ridgeline.lab.operator_benchmark._lists import attr_probs, op_list, random_sample_configs
from ridgeline.lab.operator_benchmark._registry import (
    generate_pt_gradient_test,
    generate_pt_gradient_tests_from_op_list,
    generate_pt_test,
    generate_pt_tests_from_op_list,
)

__all__ = [
    "TorchBenchmarkBase",
    "attr_probs",
    "benchmark_runner",
    "config_list",
    "cross_product_configs",
    "generate_pt_gradient_test",
    "generate_pt_gradient_tests_from_op_list",
    "generate_pt_test",
    "generate_pt_tests_from_op_list",
    "op_list",
    "random_sample_configs",
]
