"""Inside `@fuse`, NumPy's spelling has NumPy's meaning or is refused. NumPy is the oracle."""

import operator

import numpy as np
import pytest
from fusing import assert_alike, assert_same_calls
from hypothesis import given
from hypothesis import strategies as st

import ridgeline as rl
from ridgeline._tracing.numpy_ufuncs import OPERATORS

DTYPES = [*map(np.dtype, ["f4", "f8", "f2", "i8", "i4", "i2", "i1", "u1", "?"])]
VALUES = np.array([3, 1, 2, 0, -0.0, -4, -2.5, 0.1, 100, -1, 1e-30, 1e30, np.inf, -np.inf, np.nan])
# The ufuncs whose last bits are each library's own.
INEXACT = """arccos arccosh arcsin arcsinh arctan arctan2 arctanh cos cosh exp exp2 expm1 hypot log
    log10 log1p log2 logaddexp power sin sinh tan tanh""".split()  # noqa: SIM905
# NumPy leaves the sign of the greater of two zeros to the processor.
EXTREMES = ("maximum", "minimum", "fmax", "fmin")


def values_of(dtype):
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return VALUES.astype(dtype)
    limits = np.iinfo("u1" if dtype.kind == "b" else dtype)
    return np.array([3, 1, 2, 0, -4, 7, 100, -1, limits.min, limits.max]).astype(dtype)


dtypes = st.sampled_from(DTYPES)
arrays = dtypes.map(values_of)
numbers = st.sampled_from([2, 0, 300, -3, -1, 2**40, 2**70, 0.1, 0.5, -0.5, -2.0, 0.0, 1e5, True])
scalars = st.builds(lambda dtype, value: dtype.type(value), dtypes, st.sampled_from([0, 2, 3]))


def assert_numpys_meaning(function, *args, exact=True):
    """Both raise, or both give the same result and leave the same arguments. Returns which."""
    ours, theirs = ([it.copy() if isinstance(it, np.ndarray) else it for it in args] for _ in "ab")
    with np.errstate(all="ignore"):
        try:
            expected = function(*theirs)
        except (TypeError, ValueError, OverflowError):
            with pytest.raises((TypeError, ValueError, OverflowError)):
                rl.fuse(function)(*ours)
            return False
        actual = rl.fuse(function)(*ours)
    rtol = 0 if exact or expected.dtype.kind != "f" else 8 * np.finfo(expected.dtype).eps
    assert_alike([actual, ours], [expected, theirs], rtol)
    return True


def is_refused(name, operands):
    """The two calls on integers that the docs say are refused."""
    kind = np.result_type(*(type(it)() if type(it) is int else it for it in operands)).kind
    if name == "power":
        return kind in "ib" and isinstance(operands[1], np.ndarray)
    return name == "reciprocal" and kind != "f"


def check_ufunc(name, a, b, *, swap=False, constant=False):
    ufunc = getattr(np, name)
    a = a[:, None]

    def function(x, y):
        operands = (x, b if constant else y)[: ufunc.nin]
        result = ufunc(*operands[:: -1 if swap else 1])
        return result + result.dtype.type(0) if name in EXTREMES else result

    if is_refused(name, (a, b)[: ufunc.nin][:: -1 if swap else 1]):
        return None
    return assert_numpys_meaning(function, a, b, exact=name not in INEXACT)


@pytest.mark.parametrize("name", OPERATORS)
def test_ufuncs_on_each_dtype(name):
    outcomes = [check_ufunc(name, values_of(it), values_of(it)) for it in DTYPES]
    assert outcomes.count(True) >= 3


@pytest.mark.parametrize("name", [name for name in OPERATORS if getattr(np, name).nin == 2])
@given(a=arrays, b=arrays | numbers | scalars, swap=st.booleans(), constant=st.booleans())
def test_ufuncs_on_mixed_operands(name, a, b, swap, constant):
    check_ufunc(name, a, b, swap=swap, constant=constant)


@pytest.mark.parametrize("stem", ["add", "sub", "mul", "truediv", "iadd", "imul", "itruediv"])
@given(a=arrays, b=arrays | numbers | scalars)
def test_syntax(stem, a, b):
    assert_numpys_meaning(getattr(operator, stem), a, b)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "?"])
def test_powers_that_have_formulas(dtype):
    a = values_of(np.dtype(dtype))
    for exponent in (0, 1, 2, 0.5, -0.5, -1.0, -2.0, np.float32(0.5), np.int8(2)):
        assert assert_numpys_meaning(operator.pow, a, exponent, exact=False)
        assert assert_numpys_meaning(np.power, a, exponent, exact=False)
    if a.dtype.kind == "f":
        assert assert_numpys_meaning(operator.pow, a.dtype.type(-np.inf), 0.5)


@given(a=arrays, low=arrays | numbers | scalars | st.none(), high=numbers | scalars | st.none())
def test_clip(a, low, high):
    def function(a, low, high):
        result = np.clip(a[:, None], low, high)
        return result + result.dtype.type(0)

    assert_numpys_meaning(function, a, low, high)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i8", "?"])
def test_comparisons_beyond_the_dtypes_range(dtype):
    def function(a, n):
        return a < n, n >= a, a == n, a != 256, a > -(2**64)

    calls = [(values_of(np.dtype(dtype)), n) for n in (3, 255, 256, -1, -129, 2**63 - 1)]
    if dtype == "?":
        function = lambda a, n: (a < n, a == n)  # noqa: E731
    assert assert_same_calls(function, *calls) <= 3


def test_float64_is_rounded_to_float16_once():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = (halves + np.append(halves[1:], 2**16)) / 2
    near = np.concatenate([ties * (1 + it) for it in (0, 2**-52, -(2**-52), 2**-25, -(2**-25))])
    x = np.concatenate([near, -near, VALUES, [1e300, 1e-300]])

    def function(x, out, number):
        out[:] = x
        return x.astype(np.float16), np.add(x, 0, out=np.zeros_like(out)), out[:1] * 0 + number

    assert_same_calls(function, (x, np.zeros(x.shape, np.float16), 1 + 2**-11 + 2**-30))


@st.composite
def laid_out(draw, shape):
    """An array that broadcasts to `shape`, in any order in memory."""
    sizes = [draw(st.sampled_from([n, n, n, 1])) for n in shape[draw(st.integers(0, 1)) :]]
    order = draw(st.permutations(range(len(sizes))))
    whole = np.arange(np.prod(sizes) * 2.0 ** len(sizes)).reshape([2 * sizes[d] for d in order])
    steps = tuple(slice(None, None, draw(st.sampled_from([2, -2]))) for _ in sizes)
    array = whole[steps].transpose(np.argsort(order))
    array = array.copy("K") if draw(st.booleans()) else array
    return np.broadcast_to(array, shape) if draw(st.integers(0, 3)) == 0 else array


@given(st.lists(laid_out((2, 3, 2, 4)), min_size=3, max_size=3))
def test_results_have_numpys_order_in_memory(operands):
    def function(a, b, c):
        return [
            *(
                a + b,
                +a,
                a * np.float32(2),
                a.astype("f4") - b,
                np.where(a, b, c),
                np.clip(a, b, c),
            ),
            *(a.copy(), np.copy(a), np.zeros_like(a), a.sum(1), a.max((0, -1), keepdims=True)),
            a.astype("i8") // b.astype("i4"),
        ]

    def strides(array):
        return [step for step, size in zip(array.strides, array.shape, strict=True) if size > 1]

    with np.errstate(all="ignore"):
        ours, theirs = rl.fuse(function)(*operands), function(*operands)
    assert_alike(ours, theirs)
    assert [*map(strides, ours)] == [*map(strides, theirs)]


@pytest.mark.parametrize(
    "function",
    [
        lambda s, a: (
            s,
            s + 1,
            np.exp(s * 0),
            s * a,
            a[0, 0],
            a.sum(),
            a[0, 0, ...],
            s[...],
            s[()],
        ),
        lambda s, a: (
            s.astype("f4"),
            s.copy(),
            s.T,
            s.reshape(-1),
            np.asarray(s),
            np.where(s, s, 0),
        ),
        lambda s, a: (
            np.full(2, s),
            np.full_like(a, s),
            np.ndim(s),
            np.shape(a),
            np.result_type(s, a),
        ),
        lambda s, a: (float(s), str(s), f"{s:.1f}", {1: 5}.get(s), a if s > 1 else -a, s.item()),
        lambda s, a: (a[int(s)], a + [s, 1, 2], np.arange(a.shape[1]) * s, a.itemsize),  # noqa: RUF005
    ],
)
def test_numpys_scalars(function):
    a = np.arange(9, dtype="f4").reshape(3, 3)
    kinds = (np.float64, np.float16, np.int8, np.int64, np.uint8)
    assert_same_calls(function, *[(kind(value), a) for kind in kinds for value in (1, 2)])


def test_a_scalar_as_an_index_needs_no_new_trace():
    calls = [(np.arange(6).reshape(3, 2), np.int64(i)) for i in range(3)]
    assert assert_same_calls(lambda a, i: a[i] + a[:i].sum(0), *calls) == 1


def test_copies_and_views():
    def function(a):
        results = [+a, np.array(a), np.asarray(a), a.astype(a.dtype, copy=False), a.clip(), a[0, 0]]
        results += [a.astype(a.dtype), np.floor(a), a**1, a.T.reshape(-1), a[:1].reshape(-1)]
        a += 1
        return results

    assert_same_calls(function, (np.ones((2, 3)),), (np.ones((2, 3), int, "F"),))


def test_assignment():
    def function(a, n):
        a[0] = a.sum(0, keepdims=True)[None]
        a[1, :2] = [n, 2]
        a[1, 2] = n

    calls = [(np.ones((2, 3), dtype), n) for dtype in ("f2", "i4", "?") for n in (2.7, -3, 1e6)]
    assert_same_calls(function, *calls)


def test_integers_divide_in_float64():
    a = np.array([2**24 + 1], np.int32)
    assert rl.fuse(lambda a: a / 1)(a).tolist() == [2**24 + 1]
    assert rl.fuse(lambda a: rl.div(a, 1))(a).dtype == np.float32


def test_an_int_argument_must_fit_on_every_call():
    fused, a = rl.fuse(lambda a, n: a + n), np.zeros(1, np.uint8)
    assert fused(a, 255).tolist() == [255]
    with pytest.raises(OverflowError, match="256 out of bounds for uint8"):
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
    assert assert_numpys_meaning(function, np.arange(1, 7, dtype=np.int32).reshape(2, 3))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.where(a - 3, a, 0.5),
        lambda a: np.clip(a, 1.5, 4) + a.clip(max=2),
        lambda a: np.sum(a, axis=0) + a.sum(),
        lambda a: a.mean(-1, keepdims=True),
        lambda a: np.max(a, (0, 1)) + a.min(axis=1),
        lambda a: np.var(a, 1) + a.std(ddof=1),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_selections_and_reductions(function, dtype):
    assert assert_numpys_meaning(function, np.arange(1, 7, dtype=dtype).reshape(2, 3), exact=False)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a.argsort(), "ndarray.argsort"),
        (lambda a: np.unique(a), "unique"),
        (lambda a: np.spacing(a), "spacing"),
        (lambda a: np.add.reduceat(a, [0]), "add.reduceat"),
        (lambda a: np.add(a, a, order="F", subok=False), "add with order, subok"),
        (lambda a: np.sum(a, initial=1), "sum with these arguments"),
        (lambda a: a.reshape(2, copy=True), "ndarray.reshape with these arguments"),
        (lambda a: a == None, "conversion of a NoneType"),  # noqa: E711
        (lambda a: 2 ** a.astype(int), "power with an array of signed integers"),
        (lambda a: np.reciprocal(a.astype(int)), "reciprocal of integers"),
        (np.errstate(divide="raise")(lambda a: a / 0), "errstate"),
        (lambda a: a * 1j, "conversion of a complex"),
    ],
)
def test_the_rest_is_refused(function, message):
    with pytest.raises((TypeError, AttributeError), match=f"NumPy's {message}.* not supported"):
        rl.fuse(function)(np.ones(2, np.float32))


@pytest.mark.parametrize("view", [lambda x: x[:], lambda x: x.reshape(-1), lambda x: x.T])
def test_a_view_of_all_of_an_argument_is_another_object(view):
    x = np.arange(3.0)
    fused = rl.fuse(lambda x: (view(x), x))
    for _ in range(2):
        result, same = fused(x)
        assert result is not x and result.base is not None and np.shares_memory(result, x)
        assert same is x


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x: x.astype(">i2"), lambda x: (x * 2).astype(x.dtype), lambda x: x.dtype.isnative),
        *(lambda x: x.copy(), np.zeros_like, np.copy, lambda x: np.ones(x.shape, ">f4")),
        *(lambda x: x + 1, lambda x: x[0], np.max, lambda x: x.astype(">f4").reshape(-1, 1)),
        *(lambda x: np.asarray(x, float), lambda x: np.where(x > 0, x, x), lambda x: x),
    ],
)
def test_byte_order_is_numpys(function):
    x = np.arange(3.0)
    assert_same_calls(function, (x,), (x.astype(x.dtype.newbyteorder()),))


def test_an_array_that_is_read_through_a_copy_has_no_views_or_writes():
    fused = rl.fuse(lambda x: x[1:])
    for x in (np.ones(3, ">f8"), np.ones(3, [("a", "f8"), ("b", "i4")])["a"]):
        fused(np.ones(3))
        with pytest.raises(RuntimeError, match="view of an array with swapped bytes"):
            fused(x)
        with pytest.raises(RuntimeError, match="write to an array with swapped bytes"):
            rl.fuse(lambda x: np.negative(x, out=x))(x)


def test_numpys_functions_give_ndarrays_for_our_tensors():
    function = lambda x: (np.exp2(x), np.where(x > 0, x, 0).std(), np.ones_like(x), x * 2)  # noqa: E731
    assert_same_calls(function, (rl.arange(4.0),), rtol=1e-6)


def test_an_integer_scalar_repeats_a_sequence():
    assert_same_calls(lambda n: (n * [0], (1,) * n), (np.int64(2),), (np.int64(3),))


def test_a_view_of_a_real_array_is_written_by_neither_side_unseen():
    def write_later(x):
        real = np.linspace(0, 1, 4)
        view = np.reshape(real, x.shape)
        real[0] = 9
        return view * x

    assert_same_calls(write_later, (np.ones((2, 2)),), (np.ones((4, 1)),))
    fused = rl.fuse(lambda x: np.reshape(np.linspace(0, 3, 4), x.shape))
    fused(np.ones(4))[:] = 7
    assert fused(np.ones(4)).tolist() == [0, 1, 2, 3]


def shifted(x):
    result = np.zeros(x.shape)
    result[1:] = x[:-1]
    return result


def masked(x):
    np.zeros(x.shape)[x > 0] += 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sort(shifted(x)), "sort is not supported"),
        (lambda x: np.sort(x * float(np.ones(3)[0])), "sort is not supported"),
        (lambda x: shifted(x) + np.ones(2), "do not broadcast"),
        (masked, "what a mask selects depends on data"),
        (lambda x: np.greater(x, 0, out=x.shape[0] / 2), "array"),
    ],
)
def test_a_refusal_names_the_real_cause(function, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        rl.fuse(function)(np.ones(3))
