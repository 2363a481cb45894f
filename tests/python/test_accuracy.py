"""A sample of benchmarks/accuracy.py's sweep, and sums beside PyTorch's."""

import math

import accuracy
import pytest
import torch

import ridgeline as rl


@pytest.mark.parametrize("name", accuracy.PROMISED_ULPS)
def test_promised_bounds(name):
    assert accuracy.worst_float32(name, 4099)[0] <= 4


def test_the_sweep_counts_each_kind_of_error():
    truth = torch.tensor([1, 2.0**-140, 0, math.inf, math.nan, 1, math.nan, math.inf]).double()
    actual = torch.tensor([1 + 2.0**-22, 0, -0.0, 3e38, 0, math.nan, math.nan, math.inf])
    errors = accuracy.errors_in_ulps(actual, truth)
    assert errors.tolist() == [2, 512, *[math.inf] * 4, 0, 0]


def test_results_just_short_of_an_overflow():
    x = torch.tensor([4.05e36])
    torch.testing.assert_close(rl.lgamma(x), x.double().lgamma().float())
    largest = torch.tensor([torch.finfo(torch.float64).max, 2], dtype=torch.float64)
    assert rl.pow(largest, torch.tensor([1.0, 1024])).tolist() == [largest[0].item(), math.inf]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("shape", "dim"), [((4, 100_003), 1), ((50_001, 8), 0), ((2000, 37), 1)])
def test_sums_are_no_less_accurate_than_pytorchs(dtype, shape, dim):
    generator = torch.Generator().manual_seed(0)
    x = (torch.randn(shape, generator=generator, dtype=torch.float64) + 0.25).to(dtype)
    rows = x.double().movedim(dim, 1).tolist()

    def error(sums):
        return sum(abs(math.fsum([*row, -it])) for row, it in zip(rows, sums.tolist(), strict=True))

    assert error(rl.sum(x, dim)) <= error(x.sum(dim))
