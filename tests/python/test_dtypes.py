"""The unsigned and float8 dtypes, and `view(dtype)`."""

import operator
import pickle

import numpy as np
import pytest
import torch

import ridgeline as rl

FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
UNSIGNED = [np.uint16, np.uint32, np.uint64]


def assert_same_values(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(actual[actual == 0].signbit(), expected[expected == 0].signbit())


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_float8_converts_as_pytorch_does(dtype):
    every_byte = torch.arange(256).to(torch.uint8).view(dtype)
    assert_same_values(rl.to(every_byte, torch.float32), every_byte.float())
    assert_same_values(torch.tensor(rl.from_dlpack(every_byte).tolist()), every_byte.float())

    # Every tie is a bfloat16, and these are those and their neighbours.
    upper_halves = torch.arange(-(2**15), 2**15, dtype=torch.int32) << 16
    wide = torch.cat([upper_halves - 1, upper_halves, upper_halves + 1]).view(torch.float32)
    expected = wide.to(dtype).float()
    assert_same_values(rl.to(wide, dtype).float(), expected)
    assert_same_values(rl.fuse(lambda x: x.to(dtype).float())(wide), expected)
    fits = wide.abs() <= torch.finfo(dtype).max
    from_numbers = rl.tensor(wide[fits].tolist(), dtype=dtype)
    assert_same_values(torch.from_dlpack(from_numbers).float(), expected[fits])


def edges(dtype):
    top = int(np.iinfo(dtype).max)
    return np.array([0, 1, 2, 7, 100, top // 2, top // 2 + 1, top - 1, top] * 3, dtype)


BINARY = "add sub mul floordiv mod truediv and_ or_ xor lshift rshift lt le eq ne gt ge pow"


@pytest.mark.parametrize("dtype", UNSIGNED)
@pytest.mark.parametrize("name", BINARY.split())
def test_unsigned_arithmetic_is_numpys(name, dtype):
    function, a = getattr(operator, name), edges(dtype)
    others = [a[:, None], a[-1], 3]
    if name in ("lt", "le", "eq", "ne", "gt", "ge"):
        others += [np.array([[-1], [0], [7]]), -1]
    for b in others:
        with np.errstate(all="ignore"):
            expected = function(a, b)
        np.testing.assert_array_equal(rl.fuse(function)(a, b), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, *UNSIGNED])
def test_unsigned_reductions_and_conversions_are_numpys(dtype):
    def function(a):
        floats = a.astype(np.float32), a.astype(np.float64)
        return a.sum(), a.max(), a.min(), *floats, (floats[1] * 0.75).astype(dtype), ~a, -a

    for ours, theirs in zip(rl.fuse(function)(edges(dtype)), function(edges(dtype)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_hash_with_constants_beyond_int64():
    def splitmix(z):
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> 31), z > 2**63

    keys = edges(np.uint64)
    np.testing.assert_array_equal(rl.fuse(splitmix)(keys), splitmix(keys), strict=True)


def test_uint64_elements_keep_their_values():
    x = rl.tensor([2**64 - 1, 5], dtype=rl.uint64)
    assert x.tolist() == pickle.loads(pickle.dumps(x)).tolist() == [2**64 - 1, 5]
    assert str(2**64 - 1) in repr(x)
    assert rl.full([], 2**63, dtype=rl.uint64).item() == 2**63
    assert float(x[0]) == x.double()[0].item() == 2.0**64


@pytest.mark.parametrize(
    "pair", [(rl.uint16, rl.int32), (rl.bool, rl.uint64), (rl.float32, rl.float8_e5m2)], ids=str
)
def test_pairs_that_pytorch_does_not_promote_are_refused(pair):
    with pytest.raises(TypeError, match="have no common dtype"):
        rl.ones(2, dtype=pair[0]) + rl.ones(2, dtype=pair[1])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64], ids=str)
def test_view_as_another_dtype(dtype):
    def function(x):
        bits = (x * 2)[1:].view(dtype)
        x.view(dtype)[0] = 0
        return bits + 1, x.view(dtype)

    ours = torch.randn(2, 5, 36)
    theirs = ours.clone()
    results = rl.fuse(function)(ours)
    torch.testing.assert_close((results, ours), (function(theirs), theirs), rtol=0, atol=0)
    assert results[1].data_ptr() == ours.data_ptr()


def test_a_view_of_the_same_size_fuses():
    exponent = rl.fuse(lambda x: ((x * 2).view(torch.int32) >> 23) - 127)
    x = torch.tensor([1.0, 3.0, 0.25])
    assert exponent(x).tolist() == [1, 2, -1]
    assert exponent.explain(x).startswith("1 fusion group")


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[:, 1:], lambda x: x[0, 0]])
def test_a_view_that_is_no_whole_elements_is_refused(view):
    with pytest.raises(RuntimeError, match="is no whole elements of int64"):
        view(rl.ones(4, 4)).view(rl.int64)


@pytest.mark.parametrize("bits", [0x7FFFFFFF, 0x7F800001, -1, 0x7FFF8000])
def test_no_nan_is_rounded_to_a_number_in_bfloat16(bits):
    wide = torch.full((40,), bits, dtype=torch.int32).view(torch.float32)
    x = torch.ones(40, dtype=torch.bfloat16)
    function = rl.fuse(lambda x, y: ((x + y).bfloat16() + x, (-y).bfloat16(), x * y[0].abs()))
    results = *function(x, wide), rl.mul(x, wide[0].item()), rl.mul(x, wide[0])
    assert all(it.isnan().all() for it in results)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.bool, torch.int16])
def test_small_integers_pass_through_a_half_type(dtype, half):
    other = torch.float16 if half == torch.bfloat16 else torch.bfloat16

    def function(x):
        y = x.to(half)
        return y, (y - 0.3) * 1.7, y.view(other).float()

    x = torch.arange(-600, 600).to(dtype)
    torch.testing.assert_close(rl.fuse(function)(x), function(x), rtol=0, atol=0, equal_nan=True)
