"""A sample of benchmarks/accuracy.py's sweep, norms that overflow, and sums beside PyTorch's."""

import math

import accuracy
import numpy as np
import pytest
import torch
from math_functions import FUNCTIONS, operator_of

import ridgeline as rl
from ridgeline import _C

BOUNDS = accuracy.stated_bounds()
# The pointwise operators that are no math function or activation. Each copies, compares, works on
# bits, or is a few correctly rounded steps. test_against_torch.py checks them.
PLAIN_ARITHMETIC = """add sub rsub mul div true_divide floor_divide remainder fmod neg positive abs
    sign signbit copysign addcmul addcdiv lerp min max minimum maximum fmin fmax clamp clamp_min
    clamp_max nan_to_num eq ne lt le gt ge isnan isinf isfinite isposinf isneginf logical_and
    logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
    bitwise_left_shift bitwise_right_shift clone contiguous"""


@pytest.mark.parametrize("dtype", accuracy.DTYPES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_stated_bounds(name, dtype):
    error, operands = accuracy.worst_error(name, dtype, step=16411, count=2000)
    assert error <= BOUNDS[name][dtype], f"at {operands}"


def test_every_function_in_the_table_has_a_bound():
    assert BOUNDS.keys() == FUNCTIONS.keys()
    names = [*map(operator_of, BOUNDS), *PLAIN_ARITHMETIC.split()]
    known = [_C.overloads(name, False) for name in names]
    assert [name for name, rows in zip(names, known, strict=True) if not rows] == []
    table = {name: _C.overloads(name, False) for name in _C.functions if not name.endswith("_")}
    pointwise = [
        name for name, overloads in table.items() if any(it["is_pointwise"] for it in overloads)
    ]
    assert [name for name in pointwise if table[name] not in known] == []


@pytest.mark.parametrize("dtype", accuracy.DTYPES, ids=str)
@pytest.mark.parametrize("length", [2, 37, 5000])
def test_stated_bounds_of_softmax(dtype, length):
    generator = torch.Generator().manual_seed(0)
    spreads = torch.logspace(-3, 1.5, 40, dtype=torch.float64)[:, None]
    x = (torch.randn(40, length, generator=generator, dtype=torch.float64) * spreads).to(dtype)
    wide = x.double().numpy().astype(np.longdouble)
    distance = wide.max(1, keepdims=True) - wide
    logs = -distance - np.log(np.exp(-distance).sum(1, keepdims=True))
    limits, is_half = torch.finfo(dtype), dtype.itemsize == 2
    for name, truth, least, bound in (
        ("softmax", np.exp(logs), limits.tiny, distance + 4),
        ("log_softmax", logs, 1, 3),
    ):
        unit = limits.eps * 2 ** np.floor(np.log2(np.maximum(abs(truth), least)))
        errors = abs(getattr(rl, name)(x, 1).double().numpy() - truth) / unit
        assert (errors <= (0.51 if is_half else bound)).all(), name


def test_the_sweep_counts_each_kind_of_error():
    truth = torch.tensor([1, 2.0**-140, 0, math.inf, math.nan, 1, math.nan, math.inf]).double()
    actual = torch.tensor([1 + 2.0**-22, 0, -0.0, 3e38, 0, math.nan, math.nan, math.inf])
    errors = accuracy.errors_in_ulps(actual, truth)
    assert errors.tolist() == [2, 512, *[math.inf] * 4, 0, 0]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_a_norm_that_overflows_gives_nan_or_the_right_value(dtype):
    x = torch.randn(2, 40, generator=torch.Generator().manual_seed(0)).to(dtype)
    # The first row's squares overflow. The second's do not, but in float64 their sum does.
    root = 2.0 ** (math.frexp(torch.finfo(dtype).max)[1] // 2)
    x[1] = x[1].sign()
    huge = x * torch.tensor([[root * 2**20], [root / 2]], dtype=dtype)
    for name in ("layer_norm", "rms_norm"):
        expected = getattr(torch, name)(x.double(), [40], eps=0).to(dtype)
        actual = getattr(rl, name)(huge, [40], eps=1e-6)
        is_nan = actual.isnan().all(1)
        torch.testing.assert_close(actual[~is_nan], expected[~is_nan])
        assert not is_nan.any() or name == "layer_norm"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_rms_norm_is_right_at_every_magnitude(dtype):
    x = torch.randn(200, generator=torch.Generator().manual_seed(0)).to(dtype)
    top = math.frexp(torch.finfo(dtype).max)[1]
    scales = torch.tensor([[2.0**it] for it in range(16 - top, top - 4)], dtype=dtype)
    expected = torch.rms_norm(x.double(), [200], eps=0).to(dtype).expand(len(scales), -1)
    torch.testing.assert_close(rl.rms_norm(x * scales, [200], eps=0), expected)
    tiny = x * scales[0]
    torch.testing.assert_close(rl.rms_norm(tiny, [200], eps=0.25), tiny * 2, rtol=0, atol=0)


@pytest.mark.parametrize("length", [1000, 16_390, 24_700, 32_776, 50_257, 100_000])
def test_a_row_has_the_same_bits_in_any_batch(length):
    x = torch.randn(256, length, generator=torch.Generator().manual_seed(0))
    assert torch.equal(rl.sum(x, 1)[:50], rl.sum(x[:50], 1))
    assert torch.equal(rl.softmax(x, 1)[:50], rl.softmax(x[:50], 1))


@pytest.mark.parametrize("height", [70, 129, 257, 700])
def test_a_long_sum_over_two_dimensions_takes_each_value_once(height):
    x = torch.randint(9, (2, height, 63, 3), generator=torch.Generator().manual_seed(0)).float()
    assert torch.equal(rl.sum(x, (1, 2)), x.sum((1, 2)))


@pytest.mark.parametrize("length", [47, 49, 63, 64, 112, 200, 224, 1001])
def test_the_mean_of_equal_values_is_that_value(length):
    x = torch.randn(3000, 1, generator=torch.Generator().manual_seed(0)).repeat(1, length)
    assert torch.equal(rl.mean(x, 1), x[:, 0])
    assert torch.equal(rl.mean(x.t().contiguous(), 0), x[:, 0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_rms_norm_of_an_infinity_is_pytorchs(dtype):
    x = torch.tensor([1, -math.inf, 2], dtype=dtype)
    torch.testing.assert_close(rl.rms_norm(x, [3]), torch.rms_norm(x, [3]), equal_nan=True)


def test_results_just_short_of_an_overflow():
    x = torch.tensor([4.05e36])
    torch.testing.assert_close(rl.lgamma(x), x.double().lgamma().float())
    largest = torch.tensor([torch.finfo(torch.float64).max, 2], dtype=torch.float64)
    assert rl.pow(largest, torch.tensor([1.0, 1024])).tolist() == [largest[0].item(), math.inf]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [((4, 100_003), 1), ((50_001, 8), 0), ((2000, 37), 1), ((2000, 64), 1), ((64, 2000), 0)],
)
def test_sums_are_no_less_accurate_than_pytorchs(dtype, shape, dim):
    generator = torch.Generator().manual_seed(0)
    x = (torch.randn(shape, generator=generator, dtype=torch.float64) + 0.25).to(dtype)
    rows = x.double().movedim(dim, 1).tolist()

    def error(sums):
        return sum(abs(math.fsum([*row, -it])) for row, it in zip(rows, sums.tolist(), strict=True))

    assert error(rl.sum(x, dim)) <= error(x.sum(dim))


INLINED_IN_FLOAT64 = "exp exp2 expm1 log log2 log10 log1p pow sinh cosh tanh asin acos atan atan2"


def float64_samples(name, count):
    """Dense where the inlined functions change their exponent, and where errors are magnified."""
    rng = np.random.default_rng(0)
    any_size = np.exp2(rng.uniform(-1074, 1024, count))
    if name in ("asin", "acos"):
        return [np.concatenate([rng.uniform(-1, 1, count), np.cos(rng.normal(0, 1e-3, count))])]
    if name in ("atan", "tanh"):
        return [np.concatenate([any_size, rng.normal(0, 2, count)])]
    if name == "atan2":
        return [np.concatenate([rng.permutation(any_size), rng.normal(size=count)]) for _ in "yx"]
    if name in ("sinh", "cosh"):
        return [np.concatenate([rng.uniform(-710.4, 710.4, count), rng.normal(size=count)])]
    if name in ("exp", "exp2", "expm1"):
        return [np.concatenate([rng.uniform(-746, 709.7, count), rng.normal(size=count)])]
    if name in ("log", "log2", "log10"):
        return [np.concatenate([any_size, rng.uniform(0.3, 3, count)])]
    if name == "log1p":
        return [np.concatenate([any_size, rng.uniform(-1, 2, count), rng.normal(0, 1e-14, count)])]
    base = np.concatenate([any_size, rng.uniform(0.69, 0.72, count), rng.uniform(0.5, 2, count)])
    return [base, rng.uniform(-745, 709.7, len(base)) / np.log(base)]


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the truth needs a wider type")
@pytest.mark.parametrize("name", INLINED_IN_FLOAT64.split())
def test_the_inlined_float64_functions_on_many_inputs(name):
    inputs = float64_samples(name, 100_000)
    truth = getattr(np, name)(*(it.astype(np.longdouble) for it in inputs))
    error = abs(getattr(rl, name)(*inputs) - truth) / np.spacing(abs(truth).astype(float))
    assert error.max() <= (3 if name in ("sinh", "cosh") else 1.5)


def test_sines_and_cosines_reach_one_and_go_no_further():
    quarters = (np.arange(-8, 9) * np.pi / 2).astype(np.float32)
    assert (abs(rl.cos(quarters[::2])) == 1).all() and (abs(rl.sin(quarters[1::2])) == 1).all()
    near = quarters[:, None] + np.linspace(-1e-3, 1e-3, 5000, dtype=np.float32)
    assert max(abs(rl.cos(near)).max(), abs(rl.sin(near)).max()) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_of_their_bases_powers_are_exact(dtype):
    whole = np.arange(-120, 120).astype(dtype)
    np.testing.assert_array_equal(rl.log2(rl.exp2(whole)), whole)
    np.testing.assert_array_equal(rl.log10((10 ** np.arange(11)).astype(dtype)), np.arange(11))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the truth needs a wider type")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [4, 5, 7, 11, 16, -3, -6, -15, -16])
def test_small_whole_powers(dtype, exponent):
    """From results that underflow to those that overflow, and the special values."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.exp2(rng.uniform(-1.3, 1.3, 100_000) * info.maxexp / abs(exponent))
    x = np.concatenate([sizes, [0, 1, 3, np.inf, np.nan, info.max, info.smallest_subnormal]])
    x = np.concatenate([x, -x]).astype(dtype)
    ours = rl.pow(x, exponent)
    with np.errstate(all="ignore"):
        truth = x.astype(np.longdouble) ** exponent
        rounded = truth.astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(ours[~finite], rounded[~finite])
    assert (np.signbit(ours) == np.signbit(rounded))[~np.isnan(x)].all()
    assert (abs(ours[finite] - truth[finite]) / np.spacing(abs(rounded[finite]))).max() <= 1.5


def test_float64_powers_that_are_exact_or_special():
    for base in range(2, 40):
        exponents = np.arange(int(53 / np.log2(base)) + 1)
        np.testing.assert_array_equal(rl.pow(float(base), exponents * 1.0), base**exponents)
    values = np.array([0, 5e-324, 0.5, 1, 2, 3, 2.0**53, 2.0**53 - 1, 1.7e308, np.inf, np.nan])
    x, y = np.meshgrid(*[np.concatenate([values, -values])] * 2)
    with np.errstate(all="ignore"):
        truth = np.power(x.astype(np.longdouble), y).astype(float)
    ours = rl.pow(x, y)
    np.testing.assert_allclose(ours, truth, rtol=3e-16)
    np.testing.assert_array_equal(np.signbit(ours[truth == 0]), np.signbit(truth[truth == 0]))
