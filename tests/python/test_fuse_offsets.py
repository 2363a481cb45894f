"""Views whose start changes from call to call: they give NumPy's results, and share a plan."""

import itertools

import numpy as np
import pytest
from fusing import assert_same_calls

import ridgeline as rl

SIDE = 6


def recurrence(x, i, j):
    x[i] = x[i - 1] * 2 + x[j]


def column_recurrence(x, i, j):
    x[:, i] += x[:, j]


def swap(x, i, j):
    kept = x[i].copy()
    x[i] = x[j]
    x[j] = kept


def sliding_copy(x, i, j):
    flat = x.reshape(-1)
    flat[i + 8 : i + 16] = flat[j + 8 : j + 16] + 1


def row_of_totals(x, i, j):
    x[i] = x.sum(0) + x[0]
    return x[j] * 1


def write_then_read_all(x, i, j):
    x[i, j] = -1
    return x * 2


def write_through_a_temporary(x, i, j):
    y = x * 2
    y[i] = x[j]
    return y, y[j] + 1


FUNCTIONS = [
    lambda x, i, j: x[i] * x[j],
    lambda x, i, j: x[i, j] + x.T[j],
    lambda x, i, j: x[1:][::-1, i][j : j + 2] * 2,
    lambda x, i, j: x[i:j] + 1,
    lambda x, i, j: x[i:j:-2, j::3] + 1,
    lambda x, i, j: (x[i], x[:, j : j + 2], x[i][j]),
    lambda x, i, j: x[i].view(np.int32)[j] + 1,
    recurrence,
    column_recurrence,
    swap,
    sliding_copy,
    row_of_totals,
    write_then_read_all,
    write_through_a_temporary,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_pair_of_offsets_gives_numpys_result(function):
    x = np.arange(SIDE * SIDE, dtype=np.float64).reshape(SIDE, SIDE)
    offsets = itertools.product(range(1 - SIDE, SIDE), repeat=2)
    assert assert_same_calls(function, *((x, i, j) for i, j in offsets)) == 1


def test_a_returned_view_shares_the_arguments_memory():
    row = rl.fuse(lambda x, i: x[i])
    x = np.zeros((SIDE, SIDE))
    for i in range(SIDE):
        row(x, i)[:] = i
    np.testing.assert_array_equal(x[:, 0], np.arange(SIDE))


@pytest.mark.parametrize("index", [SIDE, -SIDE - 1, 2**62, -(2**63)])
def test_an_index_out_of_range_raises_after_one_in_range(index):
    x = rl.zeros(SIDE, SIDE)
    for function in (lambda x, i: x[i] + 1, lambda x, i: x.narrow(1, i, 1) + 1):
        fused = rl.fuse(function)
        fused(x, 1)
        with pytest.raises(IndexError, match=str(index)):
            fused(x, index)


def test_bytes_are_viewed_as_words_only_from_a_multiple_of_their_size():
    words = rl.fuse(lambda x, i: x[i : i + 4].view(rl.int32) + 0)
    x = rl.ones(16, dtype=rl.uint8)
    assert words(x, 4).tolist() == words(x, 8).tolist() == [0x01010101]
    with pytest.raises(RuntimeError, match="no whole elements"):
        words(x, 5)


STEPS = """
import numpy as np, ridgeline as rl

@rl.fuse
def step(h, x, t):
    h[t] = np.tanh(h[t - 1] + x[:, t] + x[t : t + 2].sum(0))

h, x = np.zeros((50, 50)), np.ones((50, 50))
for t in range(1, 48):
    step(h, x, t)
"""


def test_a_loop_over_steps_makes_one_plan(log_of):
    assert log_of(STEPS, "1").count("planned a graph") == 1
