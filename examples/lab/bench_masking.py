"""Dropout in Ridgeline and in NumPy, in the style of TileOPs.

pytest bench_masking.py -m smoke
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from ridgeline.lab.tileops import BenchmarkBase, BenchmarkReport, DropoutOp, FixtureBase


@dataclass
class Vector:
    length: int


class Masking(BenchmarkBase[Vector]):
    def calculate_flops(self) -> float:
        return self.workload.length

    def calculate_memory(self) -> None:
        """The lab then counts the inputs and the results."""


class Lengths(FixtureBase):
    PARAMS = (
        (
            "length",
            [
                pytest.param(10**5, marks=pytest.mark.smoke),
                pytest.param(10**7, marks=pytest.mark.full),
            ],
        ),
        ("rate", [0.1]),
    )


@Lengths
def test_masking(length: int, rate: float) -> None:
    generator = np.random.default_rng(0)
    x = generator.random(length, np.float32)

    def with_numpy(x: Any) -> Any:
        return x * (generator.random(length, np.float32) >= rate) / np.float32(1 - rate)

    bench = Masking(Vector(length))
    for tag, function in (("numpy", with_numpy), ("ridgeline", DropoutOp(length, x.dtype, rate))):
        result = bench.profile(function, x)
        BenchmarkReport.record("masking", {"length": length, "rate": rate}, result, tag=tag)
