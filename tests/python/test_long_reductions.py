"""Reductions that take several steps, because their runs are cut into chunks."""

import math

import pytest
import torch
from torch.testing import assert_close

import ridgeline as rl

# With no remainder, with a short one that joins the last chunk, and with a long one.
LENGTHS = [3 << 15, 9 * 8192 + 5, 70_001]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("length", [300, 20_000, 50_257, 70_001])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "logsumexp", "log_softmax"])
def test_a_row_has_the_same_bits_in_any_batch(name, length, dtype):
    x = torch.randn(260, length, dtype=dtype)
    if name in ("sum", "mean"):  # What these two absorb shows the order of the additions.
        x[:, 5], x[:, -70] = 1e30, -1e30
    function = getattr(rl, name)
    together = function(x, -1)
    assert torch.equal(function(x[7], -1), together[7])
    assert torch.equal(function(x[6:9], -1), together[6:9])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("length", LENGTHS)
def test_the_first_extreme_is_found_in_any_chunk(dtype, length):
    places = [0, 8191, 8192, length - 8200, length - 6, length - 1]
    x = torch.randint(1, 100, (len(places), length)).to(dtype)
    for row, place in enumerate(places):
        x[row, [place, min(place + 9000, length - 1)]] = 100
    assert rl.argmax(x, 1).tolist() == places
    assert rl.argmin(100 - x, 1).tolist() == places
    assert rl.argmax(x[3:]).item() == places[3]
    assert rl.argmax(x[3:].t()).item() == x[3:].t().argmax().item()
    assert_close(rl.max(x, 1, True), tuple(x.max(1, True)))
    if dtype.is_floating_point:
        x[:, [40_000, -1]] = math.nan
        assert rl.argmax(x, 1).tolist() == rl.argmin(x, 1).tolist() == [40_000] * len(places)


@pytest.mark.parametrize(
    ("shape", "dims"),
    [*(((2, it), 1) for it in LENGTHS), ((1000, 300), 0), ((70, 3, 9, 9), (0, 2, 3))],
)
def test_a_variance_by_chunks_is_accurate_beside_a_large_mean(shape, dims):
    x = torch.randn(shape) + torch.linspace(0, 3, math.prod(shape)).view(shape) + 1e5
    exact = torch.var_mean(x.double(), dims)
    assert_close(rl.var_mean(x, dims), tuple(it.float() for it in exact), rtol=1.2e-7, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("across", [False, True])
def test_exponentials_by_chunks_beside_masks_and_infinities(dtype, across):
    x = torch.randn(7, 70_001, dtype=dtype)
    x[0, :30_000] = -math.inf
    x[1] = -math.inf
    x[2, 50_000] = math.inf
    x[3, -1] = math.nan
    x[4, 20_000:] -= 1e4
    x[4, :20_000] = -math.inf
    x[5, 9000] = 1e4
    x, dim = (x.t().contiguous(), 0) if across else (x, 1)
    for name in "logsumexp", "log_softmax":
        exact = getattr(torch, name)(x.double(), dim).to(dtype)
        assert_close(getattr(rl, name)(x, dim), exact, equal_nan=True)


@pytest.mark.parametrize("length", [2, 3, 7, 100, 199, 70_001])
def test_equal_float64_elements_have_no_variance(length):
    column = torch.rand(300, 1, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    x = column.repeat(1, length)
    assert not rl.var(x, 1).any() and not rl.var(x.t().contiguous(), 0).any()


def test_a_float64_variance_is_exact_beside_a_huge_mean():
    steps = torch.arange(50, dtype=torch.float64) % 7 / 8
    assert rl.var(steps + 1e15).item() == pytest.approx(steps.var().item(), rel=1e-14)


def test_a_float64_variance_that_overflows_is_infinite():
    assert rl.var(torch.tensor([1e308, 0, 3e307, 7], dtype=torch.float64)).item() == torch.inf
