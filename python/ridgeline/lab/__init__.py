"""Checks and times anyone's kernels, beside what the memory system could do with the same bytes.

`Timer`, `Measurement`, `Compare` and `Fuzzer` have the interface of `torch.utils.benchmark`.
`benchmark` and `main` make a program with the commands of `ridgeline`. The modules
`torch_benchmark`, `operator_benchmark` and `tileops` stand in for other tools.
"""

from ridgeline._lab import Row
from ridgeline.lab._case import Case
from ridgeline.lab._compare import Compare
from ridgeline.lab._configs import config_list, cross_product_configs
from ridgeline.lab._fuzzer import FuzzedParameter, FuzzedTensor, Fuzzer, ParameterAlias
from ridgeline.lab._measurement import Measurement, TaskSpec
from ridgeline.lab._program import benchmark, main
from ridgeline.lab._results import write_results
from ridgeline.lab._timer import Timer

__all__ = [
    "Case",
    "Compare",
    "FuzzedParameter",
    "FuzzedTensor",
    "Fuzzer",
    "Measurement",
    "ParameterAlias",
    "Row",
    "TaskSpec",
    "Timer",
    "benchmark",
    "config_list",
    "cross_product_configs",
    "main",
    "write_results",
]
