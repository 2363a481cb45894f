"""Whatever Python sees of a fused function's arguments is as it would be undecorated."""

import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import gc
import math
import numbers
import operator
import statistics
import types
import typing
import warnings
import weakref

import numpy as np
import pytest
import torch
from fusing import assert_alike, assert_same_calls, counting
from hypothesis import given
from hypothesis import strategies as st

import ridgeline as rl

X = np.array([1.0, -2.0, 3.0])
Line = collections.namedtuple("Line", "slope offset")


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


VALUES = [
    *(X, X.astype("i4"), np.array(2.0), np.float32(2), np.float64(2), np.int64(2), np.True_),
    *(torch.ones(2), torch.nn.Parameter(torch.ones(2), requires_grad=False), rl.ones(2)),
    *(2, 2.5, 2**70, True, None, "two", Level.LOW, (1, 2), (1.5, X), [X], {"a": 1}, Line(1, 2.0)),
]
KINDS = [
    *(np.ndarray, np.generic, np.floating, np.integer, torch.Tensor, torch.nn.Parameter, rl.Tensor),
    *(int, float, bool, tuple, list, dict, Line, Level, int | float, numbers.Number, numbers.Real),
    *(numbers.Integral, collections.abc.Sequence, collections.abc.Mapping),
    *(collections.abc.Iterable, collections.abc.Sized, collections.abc.Hashable),
    *(collections.abc.Container, typing.SupportsIndex),
]


@functools.singledispatch
def dispatched(value):
    return "other"


for _kind in (np.ndarray, torch.Tensor, int, float, list):
    dispatched.register(_kind, lambda value, name=_kind.__name__: name)


def matched(value):
    match value:
        case np.ndarray() | torch.Tensor():
            return "array"
        case bool() | int() | float():
            return "number"
        case [_, *_]:
            return "sequence"
        case {"a": _}:
            return "mapping"
    return "other"


@pytest.mark.parametrize(
    "look",
    [
        lambda it: [isinstance(it, kind) for kind in KINDS],
        lambda it: [type(it) is kind for kind in KINDS],
        lambda it: type(it).__name__,
        lambda it: (torch.is_tensor(it), np.isscalar(it), np.iterable(it), callable(it)),
        lambda it: [hasattr(it, name) for name in ("shape", "astype", "to", "cumsum", "real", "x")],
        lambda it: getattr(it, "relu", None) is None,
        dispatched,
        matched,
    ],
)
def test_type_tests_see_the_real_kinds(look):
    fused = rl.fuse(look)
    assert [fused(it) for it in VALUES] == [look(it) for it in VALUES]


def test_type_tests_and_arithmetic_read_nothing():
    def function(x, n, scale):
        if isinstance(n, int) and type(scale) is float and np.isscalar(scale):
            return x * (scale**2 / (n + x.shape[0]) - n // 2 % 5)

    assert assert_same_calls(function, (X, 1, 0.5), (X[:2], 7, -3.0), (X, -9, 1e9)) == 1


@pytest.mark.parametrize(
    "look",
    [
        *(str, repr, hash, float, int, round, bool, math.exp, math.floor, copy.deepcopy),
        lambda n: f"{n:.2f}",
        lambda n: "%d" % n,  # noqa: UP031
        lambda n: {1: "one", 2.5: "more"}.get(n),
        lambda n: n in (2, 3),
        lambda n: (n > 1) is True,
        lambda n: max(n, 2),
        lambda n: divmod(7, n + 1),
        lambda n: n.as_integer_ratio(),
        lambda n: n * 1j,
        lambda n: fractions.Fraction(1, 3) + n,
        lambda n: np.array([n, 2]),
        lambda n: np.float32(n),
        lambda n: np.sqrt(n) if np.sqrt(n) > 1 else None,
        lambda n: torch.tensor(n),
        lambda n: str(decimal.Decimal(n)),
        lambda n: datetime.timedelta(hours=n),
        lambda n: statistics.mean([n, 2]),
        lambda n: float.is_integer(n * 0.5),
        lambda n: sum([1e16, n * 1.0, -1e16]),
        lambda n: {n: 1},
    ],
)
def test_a_number_that_is_read_guards_the_trace(look):
    assert_same_calls(look, (1,), (3,), (0,), (2.5,), (1.0,), (0.0,), (-0.0,))


def test_compiled_code_gets_real_sizes_and_ints():
    def function(x, seed):
        generator = torch.Generator().manual_seed(seed)
        return len(collections.deque(range(9), maxlen=x.shape[0])), generator.initial_seed()

    assert_same_calls(function, (X, 1), (X[:2], 1), (X, 2))


def test_identity_of_nan_and_infinity():
    look = lambda n: (n is np.nan, n in (math.nan,), n is math.inf)  # noqa: E731
    assert_same_calls(look, (1.0,), (np.nan,), (float("nan"),), (math.nan,), (math.inf,), (1e999,))


def test_the_functions_own_error_has_real_numbers_and_needs_one_run(capsys):
    def function(n):
        print("ran")
        raise ValueError(n)

    with pytest.raises(ValueError) as caught:
        rl.fuse(function)(3)
    assert_alike(caught.value.args, (3,))
    assert capsys.readouterr().out == "ran\n"


def test_results_that_are_one_object_stay_one():
    def function(x, items, model):
        y, total = x * 2, x.sum()
        items[0] += 1
        return {"y": y, "again": [total, y, total], "items": items, "model": model}

    fused, traces = counting(function)
    for _ in range(3):
        items, model = [X.copy()], types.SimpleNamespace()
        result = fused(X, items, model)
        assert result["items"] is items and result["model"] is model
        assert result["again"][1] is result["y"]
        assert_alike([result["again"], items], [[X.sum(), X * 2, X.sum()], [X + 1]])
    assert len(traces) == 1


def test_a_branch_guards_only_its_outcome():
    calls = [(np.ones(n), n / 4) for n in range(1, 10)]
    assert assert_same_calls(lambda x, t: x * t if t > 1 else -x, *calls) == 2
    assert assert_same_calls(lambda x, t: x if x.shape[0] % 2 else -x, *calls) == 2


@pytest.mark.parametrize("make", [np.ones, torch.ones, rl.ones])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / len(x),
        lambda x: sum(row * i for i, row in enumerate(x)),
        lambda x: [x * i for i in range(x.shape[0])],
        lambda x: (x.shape, x.shape == (2, 3), x.shape[1:], isinstance(x.shape, torch.Size)),
        lambda x: f"{x.shape}",
    ],
)
def test_sizes_can_be_read(make, function):
    assert_same_calls(function, *[(make((rows, 3)),) for rows in (2, 1, 4)])


def test_ranks_and_numbers_of_pieces_follow_the_sizes():
    calls = [(torch.ones(rows, 2),) for rows in (1, 2, 5)]
    assert_same_calls(lambda x: x * x.squeeze().ndim, *calls)
    assert_same_calls(lambda x: (x.unbind(0), x.chunk(4), x.split(2)), *calls)


ints = (
    st.integers(-4, 70) | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), 2**53 + 1])
)
floats = st.sampled_from([0.0, -0.0, 0.1, 1.0, -2.0, 2.0**53]) | st.floats()


@pytest.mark.parametrize(
    "name",
    "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le eq ne".split(),  # noqa: SIM905
)
def test_arithmetic_on_numbers_is_pythons(name):
    function = getattr(operator, name)
    fused = rl.fuse(lambda a, b: function(-a, abs(b) if name == "add" else b))
    for first in ((3, 2), (3.0, 2), (3, 2.0), (3.0, 2.0)):  # Later calls then start in the graph.
        if name in ("and_", "or_", "xor", "lshift", "rshift") and float in map(type, first):
            continue
        fused(*first)

    @given(ints | floats, ints | floats)
    def check(a, b):
        if name in ("pow", "lshift") and type(b) is int and b > 100:
            return  # The result could fill the memory.
        try:
            expected = fused.__wrapped__(a, b)
        except (ArithmeticError, TypeError, ValueError) as error:
            with pytest.raises(type(error)):
                fused(a, b)
        else:
            assert repr(fused(a, b)) == repr(expected)

    with warnings.catch_warnings(action="ignore"):
        check()


def test_a_caught_error_of_pythons_guards_the_trace():
    def function(x, n):
        try:
            return x * (1 / n)
        except ZeroDivisionError:
            return x * 0

    assert assert_same_calls(function, (X, 0), (X, 2), (X, 4)) == 2


def test_identity_of_arrays():
    def function(a, b):
        return a is b, a.add_(0) is a, a.to(a.dtype) is a, a[...] is a, a + 0 is a

    fused, a, b = rl.fuse(function), torch.ones(2), torch.ones(2)
    for arguments in ((a, b), (a, a), (b, a), (b, b)):
        assert fused(*arguments) == function(*arguments)


def test_an_operator_that_may_return_its_input():
    def function(x):
        return x.contiguous() is x, x.is_contiguous(), x.flatten() is x, x.float() is x

    fused, square = rl.fuse(function), torch.ones(2, 2)
    for x in (square, square.t(), square[0], square[:, 0].double(), square):
        assert fused(x) == function(x)


def test_pytorchs_own_tuples():
    assert_same_calls(lambda x: (x.max(0), x.shape + (1,), (1,) + x.shape), (torch.ones(2, 3),))  # noqa: RUF005


def test_copies_of_an_array_are_copies():
    def function(x):
        y = copy.deepcopy(x)
        y += 1
        return y

    assert_same_calls(function, (X,), (torch.ones(2),), (rl.ones(2),))


def test_nested_arguments():
    def function(x, line, options):
        return [x * line.slope + line.offset + it for it in options["terms"]], options.get("name")

    calls = [(X, Line(t, X * t), {"terms": [t, X + t]}) for t in (0.5, 2.0, 3.0)]
    assert assert_same_calls(function, *calls) == 1
    other = (X, Line(1, 2), {"terms": (), "name": "none"})
    assert assert_same_calls(function, *calls, other) == 2


def test_a_step_over_lists_of_tensors():
    def step(weights, gradients, rate):
        for i, gradient in enumerate(gradients):
            weights[i] -= rate * gradient

    fused, traces = counting(step)
    for count in (3, 3, 20, 20):
        ours, theirs = ([torch.ones(i) for i in range(count)] for _ in range(2))
        gradients = [torch.rand(i) for i in range(count)]
        fused(ours, gradients, 0.5), step(theirs, gradients, 0.5)
        assert_alike(ours, theirs)
    assert len(traces) == 2


def test_a_change_to_a_list_argument_is_made_on_each_call_or_refused():
    log = []
    note = rl.fuse(lambda x, log: log.append(x.shape[0]))
    note(X, log), note(X, log)
    with pytest.raises(RuntimeError, match="cannot keep an array"):
        rl.fuse(lambda x, log: log.append(x + 1))(X, log)
    assert log == [3, 3]


@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    negates: bool = False

    @rl.fuse
    def __call__(self, x):
        return self.sign(x * self.weight)

    def sign(self, x):
        return -x if self.negates else x

    @classmethod
    @rl.fuse
    def doubled(cls, x):
        return x * 2

    @staticmethod
    @rl.fuse
    def halved(x):
        return x / 2


def test_methods_share_traces_between_instances_and_keep_none_alive():
    layers = [Layer(X * i, i % 2 == 0) for i in range(100)]
    for layer in layers:
        assert_alike(layer(X), layer.sign(X * layer.weight))
    assert len(Layer.__call__._kept_traces()) == 2
    assert_alike(layer.halved(layer.doubled(X)), X)
    references = [weakref.ref(it) for it in (layers[0], layers[0].weight)]
    del layers
    assert [it() for it in references] == [None, None]


def test_objects_and_functions_as_arguments():
    unset = object()
    function = lambda x, mode, f: f(x) if mode is unset else x  # noqa: E731
    calls = [(X, mode, f) for mode in (object(), unset) for f in (np.abs, np.negative, Layer(X))]
    fused = rl.fuse(function)
    for arguments in calls * 2:
        assert_alike(fused(*arguments), function(*arguments))


def test_traces_are_bounded_and_one_warning_names_the_line():
    def function(x, t):
        return x * math.exp(t)

    fused, line = rl.fuse(function), function.__code__.co_firstlineno + 1
    with pytest.warns(RuntimeWarning, match=f"reads a size or a number .*line {line}") as caught:
        for t in range(200):
            assert_alike(fused(X, t), function(X, t))
    assert len(caught) == 1 and caught[0].filename == __file__
    assert len(fused._kept_traces()) == 64


def test_a_function_that_holds_itself_is_collected():
    def make():
        module = torch.nn.ReLU()
        module.forward = rl.fuse(module.forward)
        module(torch.ones(1))
        return weakref.ref(module)

    reference = make()
    gc.collect()
    assert reference() is None
