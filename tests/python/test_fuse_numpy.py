"""Inside `@fuse`, NumPy's spelling has NumPy's meaning or is refused. NumPy is the oracle."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgeline as rl
from ridgeline import _C
from ridgeline._tracing.numpy_ufuncs import OPERATORS

DTYPES = ["f4", "f8", "f2", "i8", "i4", "i2", "i1", "u1", "?"]
ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative"}
VALUES = np.array([3, 1, 2, 7, -2.5, 0.1, 100, -1, 5])
dtypes = st.sampled_from(DTYPES).map(np.dtype)
arrays = dtypes.map(
    lambda dtype: (VALUES if dtype.kind == "f" else np.ceil(VALUES).astype(int)).astype(dtype)
)
numbers = st.sampled_from([2, 300, -3, 0.1, 1e5, True])
scalars = dtypes.map(lambda dtype: dtype.type(3))


def assert_numpys_meaning(function, *args, exact=True, may_refuse=False):
    """Both raise, or both give the same result and leave the same arguments."""
    ours, theirs = ([it.copy() if isinstance(it, np.ndarray) else it for it in args] for _ in "ab")
    with np.errstate(all="ignore"):
        try:
            expected = function(*theirs)
        except (TypeError, ValueError, OverflowError):
            with pytest.raises((TypeError, ValueError, OverflowError, RuntimeError)):
                rl.fuse(function)(*ours)
            return
        try:
            actual = rl.fuse(function)(*ours)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            if may_refuse:
                return
            raise
    assert type(actual) is np.ndarray
    for got, wanted in zip([actual, *ours], [expected, *theirs], strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        tolerance = 0 if exact or wanted.dtype.kind != "f" else 8 * np.finfo(wanted.dtype).eps
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        assert wanted.dtype.kind == "f" or np.array_equal(got, wanted)


@pytest.mark.parametrize("name", [name for name, op in OPERATORS.items() if op in _C.functions])
@given(a=arrays, b=arrays | numbers | scalars, swap=st.booleans(), constant=st.booleans())
def test_ufuncs(name, a, b, swap, constant):
    ufunc = getattr(np, name)

    def function(x, y):
        operands = (x, b if constant else y)[: ufunc.nin]
        return ufunc(*operands[:: -1 if swap else 1])

    # Beyond arithmetic, PyTorch's operators refuse some integers and bools that NumPy's take.
    exact = name in ARITHMETIC
    may_refuse = not exact and a.dtype.kind != "f"
    assert_numpys_meaning(function, a, b, exact=exact, may_refuse=may_refuse)


@pytest.mark.parametrize("stem", ["add", "sub", "mul", "truediv", "iadd", "imul", "itruediv"])
@given(a=arrays, b=arrays | numbers | scalars)
def test_syntax(stem, a, b):
    assert_numpys_meaning(getattr(operator, stem), a, b)


def test_integers_divide_in_float64():
    a = np.array([2**24 + 1], np.int32)
    assert rl.fuse(lambda a: a / 1)(a).tolist() == [2**24 + 1]
    assert rl.fuse(lambda a: rl.div(a, 1))(a).dtype == np.float32


def test_an_int_argument_must_fit_on_every_call():
    fused, a = rl.fuse(lambda a, n: a + n), np.zeros(1, np.uint8)
    assert fused(a, 255).tolist() == [255]
    with pytest.raises(ValueError, match="256 is out of range for uint8"):
        fused(a, 256)


def swap_ends(a):
    first = a[0, 0]
    a[0, 0] = a[-1, -1]
    first += 1
    a[-1, -1] = first
    return a


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a.reshape(-1, 2).T * a.size,
        lambda a: np.transpose(np.reshape(a, (3, 1, 2)), (1, 0, 2)).transpose() + a.shape[0],
        lambda a: a.transpose(1, 0).astype("f2").copy(),
        lambda a: a[::-1, None, 1:] * (a.dtype == np.int32),
        lambda a: np.multiply(a, 2, out=a),
        lambda a: np.arange(3) / a,
        swap_ends,
    ],
)
def test_functions_and_methods(function):
    assert_numpys_meaning(function, np.arange(1, 7, dtype=np.int32).reshape(2, 3))


NEEDING_OPERATORS = [
    ("where", lambda a: np.where(a - 3, a, 0.5)),
    ("maximum", lambda a: np.clip(a, 1.5, 4) + a.clip(max=2)),
    ("sum", lambda a: np.sum(a, axis=0) + a.sum()),
    ("mean", lambda a: a.mean(-1, keepdims=True)),
    ("amax", lambda a: np.max(a, (0, 1)) + a.min(axis=1)),
    ("var", lambda a: np.var(a, 1) + a.std(ddof=1)),
]


@pytest.mark.parametrize(
    ("name", "function"), NEEDING_OPERATORS, ids=lambda it: it if isinstance(it, str) else ""
)
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_functions_run_if_their_operator_exists(name, function, dtype):
    a = np.arange(1, 7, dtype=dtype).reshape(2, 3)
    if name in _C.functions:
        assert_numpys_meaning(function, a, exact=False)
    else:
        with pytest.raises(TypeError, match="not supported"):
            rl.fuse(function)(a)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a.repeat(2), "ndarray.repeat"),
        (lambda a: a.view(np.int32), "ndarray.view"),
        (lambda a: np.repeat(a, 2), "repeat"),
        (lambda a: np.sign(a), "sign"),
        (lambda a: np.add.reduce(a), "add.reduce"),
        (lambda a: np.add(a, a, where=True, dtype="f8"), "add with where, dtype"),
        (lambda a: np.sum(a, dtype="f8"), "sum with these arguments"),
        (lambda a: a.reshape(2, order="F"), "ndarray.reshape with these arguments"),
        (lambda a: np.add(a, [1, 2]), "conversion of a list"),
    ],
)
def test_the_rest_is_refused(function, message):
    with pytest.raises((TypeError, AttributeError), match=f"NumPy's {message}.* not supported"):
        rl.fuse(function)(np.ones(2, np.float32))
