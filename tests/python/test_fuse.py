"""`@fuse` on our tensors and PyTorch's. The other test_fuse_ files each take one side of it."""

import collections
import inspect
import queue

import numpy as np
import pytest
import torch
from fusing import counting

import ridgeline as rl

Pair = collections.namedtuple("Pair", "first second")


def test_fused_has_eagers_bits_in_one_pass():
    def function(a, b, scale):
        return (a * (a * b) - 1 / b).to(rl.half) * (1 - scale / 3)

    a, b = rl.randn(33, 17), rl.randn(17, 33).t()
    fused = rl.fuse(function)
    assert fused(a, b, 0.1).tolist() == function(a, b, 0.1).tolist()
    assert fused.explain(a, b, 0.1).startswith("1 fusion group")


def test_new_sizes_and_numbers_do_not_trace_again():
    fused, traces = counting(lambda x, scale, n: x.view(x.shape[0] * n, -1) * scale / x.numel())
    for rows, scale, n in ((2, 8.0, 1), (4, 48.0, 2), (1, -4.0, 4)):
        result = fused(rl.ones(rows, 4), scale, n)
        assert result.tolist() == [[scale / rows / 4] * (4 // n)] * (rows * n)
    assert len(traces) == 1


def test_dtypes_ranks_and_fixed_arguments_may_be_branched_on():
    def function(x, mode, negate=False):
        x = x + 10 * x.ndim if x.dtype == torch.int64 else x
        return (-x if negate else x) * {"one": 1, "two": 2, None: 0}[mode]

    fused, traces = counting(function)
    for _ in range(2):
        for x in (torch.ones(1), torch.tensor([1]), torch.tensor([[1]])):
            for options in ({"mode": "one"}, {"negate": True, "mode": "two"}, {"mode": None}):
                assert torch.equal(fused(x, **options), function(x, **options))
    assert len(traces) == 9


@pytest.mark.filterwarnings("ignore:.*has been traced")
def test_more_kinds_of_call_than_are_cached():
    fused = rl.fuse(lambda x, repeats: x.repeat(repeats))
    assert [fused(rl.ones(0), (n, 1)).shape[0] for n in [*range(70), 0]] == [*range(70), 0]


@pytest.mark.parametrize(
    "shape",
    [
        lambda a, b: None,
        lambda a, b: (a,),
        lambda a, b: (a, b),
        lambda a, b: [a, None, b],
        lambda a, b: (a, "done", 2.5, a.numel() / 2, b.ndim),
        lambda a, b: {"x": Pair(a, (b, [])), "y": a},
    ],
)
def test_results_keep_their_structure(shape):
    a, b = rl.tensor(1), rl.tensor(2)
    assert repr(rl.fuse(shape)(a, b)) == repr(shape(a, b))


def test_writes_to_arguments_and_their_slices():
    def step(weight, velocity, gradient, rate):
        velocity *= 0.5
        velocity += gradient
        weight[1:] -= rate * velocity[:-1]
        weight[0] = rate
        torch.neg(weight, out=gradient)

    ours, theirs = ([torch.arange(4.0) + i for i in range(3)] for _ in range(2))
    assert rl.fuse(step)(*ours, 0.25) is step(*theirs, 0.25) is None
    assert all(map(torch.equal, ours, theirs))


def test_indices_may_be_arguments():
    fused = rl.fuse(lambda x, i, n: x[..., None, i, n : x.size(-1) - 1] + 0)
    x = rl.arange(24).view(2, 3, 4)
    for i, n in ((0, 0), (-1, 2)):
        assert fused(x, i, n).tolist() == x[..., None, i, n:3].tolist()


def test_pytorchs_functions_and_captured_tensors_trace():
    bias = torch.ones(3)

    def function(x):
        y = torch.nn.functional.dropout(bias - torch.add(x, bias, alpha=2), 0.5, training=False)
        return np.sqrt(4.0) * bias.mul(y).float().t() / bias

    fused, x = rl.fuse(function), torch.arange(6.0).view(2, 3)[:1].expand(3, 3)
    for _ in range(2):
        torch.testing.assert_close(fused(x), function(x), rtol=0, atol=0)
        bias += 1  # Each call reads it afresh.


def test_dropouts_draw_in_order_from_the_calls_generator():
    def function(x):
        return rl.dropout(x, 0.25) + torch.nn.functional.dropout(x, 0.5)

    x = torch.ones(50)
    expected = rl.dropout(x, 0.25, seed=3) + rl.dropout(x, 0.5, seed=3, offset=50)
    assert torch.equal(rl.fuse(function)(x, generator=rl.Generator(3)), expected)


def test_a_tensor_made_inside_is_new_in_each_call():
    @rl.fuse
    def accumulate(x):
        total = rl.zeros(2)
        total += x
        return total

    assert [accumulate(rl.ones(2)).tolist() for _ in range(2)] == [[1, 1]] * 2


def test_fused_functions_call_each_other():
    double = rl.fuse(lambda x: x * 2)
    assert rl.fuse(lambda x: double(double(x)))(rl.ones(1)).item() == 4


def test_it_looks_like_its_function():
    @rl.fuse
    def scale(x, factor=2):
        """Scales."""
        return x * factor

    assert (scale.__name__, scale.__doc__) == ("scale", "Scales.")
    assert str(inspect.signature(scale)) == "(x, factor=2)"
    assert scale(rl.ones(1)).item() == 2 and scale(factor=3, x=rl.ones(1)).item() == 3


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, n: x if x else -x, RuntimeError, "cannot branch on it"),
        (lambda x, n: x.item(), RuntimeError, "no data yet"),
        (lambda x, n: np.asarray(x), TypeError, "conversion to an array"),
        (lambda x, n: x + rl.rand(2).tolist()[0], RuntimeError, "cannot read these numbers"),
        (lambda x, n: x + rl.ones(3), ValueError, "do not broadcast"),
        (lambda x, n: x.matmul(x), AttributeError, "matmul is not supported"),
        (lambda x, n: torch.matmul(x, x), RuntimeError, "matmul is not supported"),
        (lambda x, n: f"{x.sum()}", RuntimeError, "elements as text"),
        (lambda x, n: setattr(x, "data", x), AttributeError, "assignment to data"),
        (lambda x, n: {x}, TypeError, "cannot return set"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        rl.fuse(function)(rl.ones(2), 2)
    assert (rl.ones(1) + 1).item() == 2  # The trace has ended.


def test_a_refusal_names_the_line_and_cannot_be_caught():
    def careful(x):
        try:
            return x.argsort(0)
        except Exception:
            return x

    line = careful.__code__.co_firstlineno + 2
    for x in (torch.ones(2), np.ones(2)):
        with pytest.raises(
            Exception, match=rf"argsort is not supported.*test_fuse.py, line {line}"
        ):
            rl.fuse(careful)(x)


def test_an_error_on_a_later_call_names_the_line_and_writes_nothing():
    @rl.fuse
    def step(a, b):
        a += 1
        return a + b

    a = np.zeros(2)
    step(a, np.ones(2))
    with pytest.raises(ValueError, match=r"do not broadcast.*test_fuse.py, line"):
        step(a, np.ones(3))
    assert a.tolist() == [1, 1]


def test_a_placeholder_cannot_outlive_its_trace():
    kept = queue.SimpleQueue()
    rl.fuse(lambda x: kept.put(x))(rl.ones(1))
    placeholder = kept.get()
    with pytest.raises(RuntimeError, match="outside the fused function"):
        placeholder + 1
    kept.put(placeholder)
    with pytest.raises(RuntimeError, match="another trace"):
        rl.fuse(lambda x: x + kept.get())(rl.ones(1))


def test_explain_changes_nothing():
    state = {"calls": 0}

    @rl.fuse
    def count(x):
        state["calls"] += 1
        x += state["calls"]

    x = rl.zeros(1)
    assert count.explain(x).startswith("1 fusion group")
    assert (state["calls"], x.item()) == (0, 0)
