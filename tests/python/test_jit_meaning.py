"""Whatever a function can observe under `jit` is what it would observe undecorated."""

import collections.abc
import contextlib
import copy
import dataclasses
import hashlib
import io
import operator
import os
import pickle
import types
import warnings
import weakref

import jit_fuzzer
import numpy as np
import pytest
from jitting import X, assert_same, counts

import ridgeline as rl

SCALE = int(os.environ.get("RIDGELINE_TEST_SCALE", "1"))


class Subclass(np.ndarray):
    def __mul__(self, other):
        return "its own product"


class Foreign:
    __array_ufunc__ = None

    def __radd__(self, other):
        return type(other), other[0, 1]


@dataclasses.dataclass
class Record:
    array: np.ndarray


# In each, `y` is pending.
USES = """
type(y); y.__class__; isinstance(y, np.ndarray); isinstance(y, collections.abc.Hashable); dir(y)
hasattr(y, "__array_interface__"); hasattr(y, "values"); y.nope; hash(y); weakref.ref(y)() is y
y.flags.owndata; y.base is None; y.strides; y.data.tobytes(); hashlib.md5(y).hexdigest(); repr(y)
f"{y}"; f"{y:.2f}"; "%s" % y; io.BytesIO().write(y); pickle.loads(pickle.dumps(y)); copy.deepcopy(y)
Record(y).array; list(reversed(y)); sorted(y[0]); sum(y); min(y, y); 1 in y; [y] == [y]; not y
round(y); float(y); range(y); divmod(2, y); pow(y, 2, 3); 2**y; [1] + y; "a" + y
np.float32(2) * y; np.int32(y); y * 1j; y + 10**30; y.astype("u1") + 300; y.astype("u1") < -1
y.astype("u8") + (2**64 - 1); y.astype("q").dtype.char; y.astype(">f8"); y.astype(str)[0]
y + Foreign(); y * X.view(Subclass); y + np.ma.masked_less(X, 0); y * np.matrix(X); X[y > 0]
np.array([y, y]); np.asarray(y) is y; np.require(y) is y; np.full(y.shape, y); np.ones(3, like=y)
np.dtype(y); np.r_[y, y]; np.frombuffer(y); np.ndarray.sum(y); np.vectorize(abs)(y); np.unique(y)
np.frompyfunc(abs, 1, 1)(y); np.apply_along_axis(np.sum, 0, y); np.modf(y); np.add(y, 1, y) is y
np.divmod(y, 2, out=(y, None)); np.empty_like(y.T).strides; np.result_type(y, 1); np.where(y > 0)
np.random.default_rng(0).standard_normal(out=y); np.random.default_rng(0).normal(y); X.dot(y)
X.sum(0, out=y[0]); y.imag; y.real is y; y.flat[3]; y.item(3); y.T.reshape(-1); y.sum(axis=())
y[True]; y[()]; y[0, 0, 0]; y[1.5]; y[[]]; y[[0, 1], [0, 1]]; y[0, 0, ...]; y[5:5] + 1; y[::0]
y[[200]]; y.sum(foo=1); y.astype(float, copy=False) is y; y.max(); y.argmax(); (y > 99).any()
np.broadcast_to(y, (2, 200, 200)).flags.writeable; locals()["y"]; eval("y + 1"); y.view("u1")
operator.eq(y, None); y.sum.__name__; list(map(np.ndarray.flatten, (y, x))); (y * 1e9).prod()
max([y, x], key=np.ndarray.max); 1 / np.maximum(y * -0.0, 0); 1 / np.minimum(0, y * -0.0)
y.astype("f4") + (2**60 + 2**36 + 1); np.cumsum(y * -0.0)
"""


@pytest.mark.parametrize(
    "use", [it for line in USES.strip().splitlines() for it in line.split("; ")]
)
def test_uses_of_a_pending_array(use):
    names = {
        **globals(),
        "modules": (collections.abc, copy, hashlib, io, operator, pickle, weakref),
    }
    exec(f"def function(x):\n    y = x * 2 + 1\n    return ({use}), y", names)
    assert_same(names["function"], X)


@pytest.mark.parametrize(
    "argument", [X.view(Subclass), X.astype(">f8"), X.astype(complex), X.astype(object), X[:0]]
)
def test_arrays_that_no_kernel_takes(argument):
    assert_same(lambda x: [x * 2, x + 1], argument)


def test_writes_whose_operands_overlap_their_target():
    def function(x):
        y, mask = (x * 2).ravel(), x > 0
        y[::2] = y[:20_000]
        mask[mask.T] = False
        with contextlib.suppress(TypeError):
            x[x > 0] = np.ones((1, 1))
        return y, mask

    assert_same(function, X)


@pytest.mark.parametrize("dtype", ["i8", "u1", "f8", "?"])
def test_an_array_assigned_to_one_element_of_a_plain_one(dtype):
    def function(x, holder):
        holder[0][0] = x * 2

    assert_same(function, X, [np.zeros(3, dtype)])
    assert_same(lambda x: int(x * 2), X)


def test_a_product_meets_its_zero_before_it_can_overflow():
    assert_same(lambda x: [(x * 1).prod(), x.reshape(2, -1).prod(1)], np.arange(40_000.0))
    assert_same(lambda x: (x / 1000 + 1).prod(0), X.astype("f4"))


def test_a_masked_array_keeps_its_mask():
    x = np.ma.masked_less(X, 0)
    assert rl.jit(lambda x: (x * 2).mean())(x) == (x * 2).mean()


def test_arithmetic_has_numpys_bits():
    def function(a, b):
        return (a * b + a) / (b - 0.1) - np.sqrt(abs(a)) * np.float32(1.1)

    for dtype in ("f2", "f4", "f8"):
        assert_same(function, *np.random.default_rng(0).normal(size=(2, 50_000)).astype(dtype))


def test_a_plain_array_may_change_after_it_is_read():
    for scratch in (np.zeros(200), np.zeros((200, 2))[::-1, 1], np.zeros((200, 200))):

        def function(x, holder):
            total = 0
            for step in range(3):
                holder.scratch[...] = X[0] * step
                total = total + x * holder.scratch
            return total

        result = rl.jit(function)(X, types.SimpleNamespace(scratch=scratch))
        np.testing.assert_array_equal(result, X * X[0] * 3)


shared = None


def by_global(x, _):
    x += 1
    return shared * 2


def by_attribute(x, holder):
    before = x * 2
    holder.inner.view[...] = 0
    return before + x


def by_item(x, holder):
    x *= 3
    return holder.table["rows"][0] + 1


def by_computed_name(x, holder):
    x *= 3
    view = getattr(holder.inner, "".join(["vi", "ew"]))
    x += 1
    return view * 2


def by_helper(x, holder):
    x -= 1
    return by_global(x, holder)


@pytest.mark.parametrize(
    "function", [by_global, by_attribute, by_item, by_computed_name, by_helper]
)
def test_an_argument_that_is_also_reached_another_way(function, monkeypatch):
    def run(function):
        x = X.copy()
        monkeypatch.setitem(globals(), "shared", x)
        inner = types.SimpleNamespace(view=x[::-1])
        return function(x, types.SimpleNamespace(inner=inner, table={"rows": [x.T]})), x

    np.testing.assert_array_equal(run(rl.jit(function)), run(function))


class Wrapper:
    def __init__(self, array):
        self.hidden = array

    def __array__(self, dtype=None, copy=None):
        return self.hidden


def as_attribute_of_function(x):
    def function():
        pass

    function.array = x
    return function


def in_object_array(x):
    holder = np.empty(1, object)
    holder[0] = x
    return holder


@pytest.mark.parametrize(
    ("hide", "read"),
    [
        (Wrapper, "return np.sum(it)"),
        (Record, "match it:\n        case Record(found): return found.sum()"),
        (Record, "return '{0.array}'.format(it)"),
        (in_object_array, "return it[0].sum()"),
        (as_attribute_of_function, "return it.array.sum()"),
        (lambda x: x.flat, "return it[0]"),
        (np.nditer, "return it[0] + 0"),
        (lambda x: weakref.WeakValueDictionary(key=x), "return it['key'].sum()"),
        (lambda x: x.data, "return it[0, 0]"),
    ],
)
def test_an_argument_that_another_object_hides(hide, read):
    names = dict(globals())
    exec(f"def function(x, it):\n    x += 1\n    {read}", names)
    ours, theirs = X.copy(), X.copy()
    assert rl.jit(names["function"])(ours, hide(ours)) == names["function"](theirs, hide(theirs))


def test_arguments_that_overlap():
    def function(a, b):
        a += 1
        b *= 2
        return a - b

    def run(function):
        x = X.copy()
        return function(x[1:], x[:-1]), function(x, x), function(x, np.asarray(x.data)), x

    for ours, theirs in zip(run(rl.jit(function)), run(function), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_an_argument_that_is_returned_or_stored_is_itself():
    def function(x, holder, items):
        x += 1
        holder.array = x
        items.append(x)
        return x, {"again": [x]}

    x, holder, items = X.copy(), types.SimpleNamespace(), []
    first, second = rl.jit(function)(x, holder, items)
    assert all(it is x for it in (first, second["again"][0], holder.array, items[0]))
    assert rl.jit(lambda x: id(x))(x) == id(x)


def test_a_change_to_an_arguments_flags_or_shape_reaches_the_caller():
    def freeze(x):
        x.flags.writeable = False

    def function(x, others):
        x += 1
        x.shape = -1
        freeze(x)

    for has_alias in (False, True):
        x = X.copy()
        with warnings.catch_warnings(action="ignore"):
            rl.jit(function)(x, [x] * has_alias)
        assert (x.shape, x.flags.writeable, x[1]) == ((40_000,), False, X[0, 1] + 1)
    rl.jit(lambda x: x.setflags(write=True))(x)
    assert x.flags.writeable


def test_an_argument_that_a_helper_resizes_under_another_name():
    def shrink(items):
        items[0].resize(10, refcheck=False)

    x = X.copy()
    rl.jit(lambda x, items: shrink(items))(x, [x])
    assert x.shape == (10,)


def test_a_result_that_no_memory_holds_raises_at_its_line():
    def function(x):
        x += 1
        try:
            return abs(x[:, None] - x).sum()
        except MemoryError:
            return "caught"

    assert_same(function, np.ones(20_000_000, np.float32))


def test_results_own_their_memory():
    result = rl.jit(lambda x: (x @ x) * 2 + 1)(X)
    assert type(result) is np.ndarray and result.base is None
    result.resize(50_000, refcheck=False)
    assert result[0] == (X @ X)[0, 0] * 2 + 1


def test_an_exception_comes_from_its_own_line_after_the_earlier_writes():
    def function(x, indices):
        x += 1
        kept = x * 2
        x[indices] = 0
        x += 1
        return kept

    x = X.ravel().copy()
    with pytest.raises(IndexError, match="index 40000 is out of bounds") as raised:
        rl.jit(function)(x, np.arange(1, 40_001))
    last = raised.traceback[-1]
    assert last.lineno + 1 == function.__code__.co_firstlineno + 3
    np.testing.assert_array_equal(x, X.ravel() + 1)
    np.testing.assert_array_equal(last.locals["kept"], x * 2)


def test_floating_point_errors_that_are_to_raise():
    def inside(x):
        y = 1 / x
        with np.errstate(divide="raise"):
            return y + 1 / x

    invert = rl.jit(lambda x: 1 / x + 1)
    with pytest.raises(FloatingPointError), warnings.catch_warnings(action="ignore"):
        rl.jit(inside)(X)
    with pytest.raises(FloatingPointError), np.errstate(divide="raise"):
        invert(X)
    with pytest.raises(RuntimeWarning), warnings.catch_warnings(action="error"):
        invert(X)
    calls = []
    with np.errstate(divide="call", call=lambda kind, flag: calls.append(kind)):
        invert(X)
    assert calls == ["divide by zero"]
    with (
        pytest.raises(RuntimeWarning),
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="error"),
    ):
        rl.jit(lambda x: np.nanmax(x * np.nan))(X)
    assert counts(invert, X) == (2, 1)


@pytest.mark.parametrize("batch", range(4 * SCALE))
def test_random_programs(batch):
    faults = map(jit_fuzzer.check, range(500 * batch, 500 * (batch + 1)))
    assert next(filter(None, faults), None) is None


def test_most_random_programs_run_kernels():
    def fuses(seed):
        names, arguments = jit_fuzzer.world(seed, rl.jit)
        exec(jit_fuzzer.Writer(seed).source(), names)
        try:
            return counts(names["program"], *arguments.values())[1] > 0
        except Exception:
            return False

    with warnings.catch_warnings(action="ignore"):
        assert sum(map(fuses, range(100))) > 75


def test_the_fuzzer_finds_a_lost_write():
    def on_copies(function):
        return lambda *args: function(*map(copy.copy, args))

    assert any(jit_fuzzer.check(seed, on_copies) for seed in range(20))
