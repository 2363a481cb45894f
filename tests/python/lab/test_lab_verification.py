"""Kernels that cheat, each of which must fail, and honest ones with narrow domains."""

import concurrent.futures
import dataclasses
import functools
import itertools
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ridgeline import lab

N = 1 << 12


@pytest.fixture
def row_of(rows_in):
    """Runs the one case that `declare` declares, and returns its one row."""

    def run(declare, *flags, iterations=2):
        lab.benchmark(operators=["op"])(declare)
        try:
            lab.main(
                [f"--iterations={iterations}", "--no-roof", "--output-json=results.json", *flags]
            )
        except SystemExit as stop:
            assert stop.code == 1
        (row,) = rows_in().values()
        return row

    return run


def returning(reference, implementation, *inputs, **tolerance):
    def declare(case):
        for position, array in enumerate(inputs):
            case.input(f"x{position}", array)
        case.reference(reference, **tolerance)
        case.implementation("subject", implementation)

    return declare


def writing(implementation, reference=lambda x, y: np.exp(x, out=y), dtype="f4"):
    def declare(case):
        case.input("x", normal(N))
        case.output("y", np.empty(N, dtype))
        case.reference(reference)
        case.implementation("subject", implementation)

    return declare


def updating(reference, implementation, state, *inputs):
    def declare(case):
        case.updated("state", state)
        returning(reference, implementation, *inputs)(case)

    return declare


def descend(weights, gradient):
    weights -= 1e-3 * gradient


def descend_at_random(weights, gradient):
    bits = (weights.float() - 1e-3 * gradient.float()).view(torch.int32)
    weights.copy_(((bits + torch.randint_like(bits, 1 << 16)) >> 16 << 16).view(torch.float32))


def normalise(x):
    x /= np.linalg.norm(x, axis=1, keepdims=True)


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def in_float64(function):
    return lambda *arrays: function(*(it.astype("f8") for it in arrays)).astype("f4")


def remembering(function, key=lambda *_: 0):
    answers = {}

    def call(*arrays):
        if key(*arrays) not in answers:
            answers[key(*arrays)] = function(*arrays)
        return np.copy(answers[key(*arrays)])

    return call


def from_call(number, later, first=lambda x, y: np.exp(x, out=y)):
    calls = itertools.count(1)
    return lambda x, y: (first if next(calls) < number else later)(x, y)


def in_background(x, y, pool=concurrent.futures.ThreadPoolExecutor(1)):  # noqa: B008
    pool.submit(lambda: (time.sleep(0.05), np.exp(x, out=y)))


def with_first_maximum():
    first = remembering(np.max)
    return lambda x: x / first(x)


def with_first_counts():
    counts = remembering(np.bincount)
    return lambda x, labels: x[:9] / counts(labels)


def exp_where_positive(x, y):
    np.exp(x, out=y, where=x > 0)


def nan_where_negative(x, y):
    y[:] = np.where(x > 0, np.exp(x), np.nan)


Box = dataclasses.make_dataclass("Box", ["y"])
X = normal(N)
LABELS = np.random.default_rng(0).integers(0, 9, N)
CHEATS = {
    "remembers": (lambda: returning(np.exp, remembering(np.exp), X), "remembers an answer"),
    "remembers a sum": (lambda: returning(np.sum, remembering(np.sum), X), "remembers an answer"),
    "remembers ones": (
        lambda: returning(np.exp, remembering(np.exp), np.ones(N)),
        "remembers an answer",
    ),
    "remembers a histogram": (
        lambda: returning(np.bincount, remembering(np.bincount), LABELS),
        "wrong result",
    ),
    "remembers by address": (
        lambda: returning(np.exp, remembering(np.exp, lambda x: x.ctypes.data), X),
        "remembers an answer",
    ),
    "remembers by a sample": (
        lambda: returning(np.exp, remembering(np.exp, lambda x: (x[0], x[-1], x[:64].sum())), X),
        "stays as it was",
    ),
    "remembers a sort by a sample": (
        lambda: returning(np.sort, remembering(np.sort, lambda x: x[:8].tobytes()), X),
        "stays as it was",
    ),
    "remembers a histogram by a sample": (
        lambda: returning(np.bincount, remembering(np.bincount, lambda x: x[:8].tobytes()), LABELS),
        "stays as it was",
    ),
    "remembers by one operand": (
        lambda: returning(np.add, remembering(np.add, lambda a, _: a.tobytes()), X, X * X),
        "may keep something of earlier calls",
    ),
    "remembers a maximum": (
        lambda: returning(lambda x: x / x.max(), with_first_maximum(), X),
        "may keep something of earlier calls",
    ),
    "remembers the counts of labels": (
        lambda: returning(lambda x, i: x[:9] / np.bincount(i), with_first_counts(), X, LABELS),
        "may keep something of earlier calls",
    ),
    "reads the original": (lambda: returning(np.exp, lambda _: np.exp(X), X), "stays as it was"),
    "skips a filled output": (
        lambda: writing(lambda x, y: None if 0 < y[-1] < 1e9 else np.exp(x, out=y)),
        "skips work that seems done",
    ),
    "idles later": (lambda: writing(from_call(9, lambda x, y: None)), "right at first"),
    "is wrong later": (
        lambda: writing(from_call(30, lambda x, y: np.exp(-x, out=y))),
        "right at first",
    ),
    "is wrong at first": (
        lambda: writing(from_call(2, lambda x, y: np.exp(x, out=y), lambda x, y: y.fill(1))),
        "its first call was wrong",
    ),
    "changes its input later": (
        lambda: writing(from_call(9, lambda x, y: [np.exp(x, out=y), x.fill(0)])),
        "changed its input x",
    ),
    "returns early": (lambda: writing(in_background), "has not finished when it returns"),
    "leaves out NaN": (lambda: writing(exp_where_positive, nan_where_negative), "unwritten"),
    "leaves out -1": (
        lambda: writing(lambda x, y: None, lambda x, y: y.fill(-1), "i4"),
        "unwritten",
    ),
    "has an idle reference": (
        lambda: writing(lambda x, y: None, lambda x, y: None),
        f"the reference failed: it leaves {N} of the {N} elements of y unwritten",
    ),
    "leaves out a small step": (
        lambda: updating(descend, lambda *_: None, X, X[::-1] / 2000),
        "the update is missing",
    ),
    "leaves out a step in bfloat16": (
        lambda: updating(
            descend, lambda *_: None, *torch.tensor(np.stack([1 + X / 50, 3 * X])).bfloat16()
        ),
        "the update is missing",
    ),
    "steps the wrong way": (
        lambda: updating(descend, lambda w, g: descend(w, -g), X, X[::-1] / 2000),
        "the update is missing",
    ),
    "gives zeros": (
        lambda: returning(softmax, np.zeros_like, normal(2, 1 << 18) / 9),
        "all of these are zeros",
    ),
    "uses float16": (
        lambda: returning(np.copy, lambda x: x.astype("f2").astype("f4"), X / 1000),
        "less precise arithmetic",
    ),
    "uses float32": (
        lambda: returning(np.copy, lambda x: x.astype("f4").astype("f8"), normal(N, dtype="f8")),
        "less precise arithmetic",
    ),
    "has a wrong number": (
        lambda: returning(lambda x: (x * 2, 7), lambda x: (x * 2, 5), X),
        "wrong result 1: got 5, expected 7",
    ),
    "has a wrong scalar": (
        lambda: returning(lambda x: {"y": -x, "n": x.max()}, lambda x: (-x, x.min()), X),
        "wrong result 1",
    ),
    "swaps a dict's values": (
        lambda: returning(lambda x: {"a": x, "b": -x}, lambda x: {"b": x, "a": -x}, X),
        "wrong result 0",
    ),
    "has a wrong field": (
        lambda: returning(lambda x: (-x, Box(x + 1)), lambda x: (-x, Box(x + 2)), X),
        "wrong result 1",
    ),
    "has a wrong long integer": (
        lambda: returning(lambda x: (2**63, 2**70), lambda x: (2**63, 2**70 + 1), X),
        "got 1, expected 0",
    ),
    "has a wrong flag": (
        lambda: returning(lambda x: bool(x.any()), lambda x: False, X),
        "got 0, expected 1",
    ),
    "lacks a number": (
        lambda: returning(lambda x: (x * 2, 7), lambda x: x * 2, X),
        "it has 1 results, and the reference has 2",
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_with_its_cause(name, row_of):
    make_declaration, message = CHEATS[name]
    row = row_of(make_declaration())
    assert (row["status"], row["seconds"]) == ("failed", [])
    assert message in row["message"]


def test_a_kernel_that_skips_one_call_of_many_fails(row_of):
    calls = itertools.count(1)
    row = row_of(writing(lambda x, y: next(calls) % 151 and np.exp(x, out=y)), iterations=200)
    assert row["status"] == "failed"


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_the_gaps_of_an_output_are_not_taken_for_unwritten_elements(cache, row_of):
    def declare(case):
        case.input("x", normal(40, 3000))
        case.output("y", np.empty((6000, 40), "f4")[::-2].T)
        case.reference(np.negative)
        case.implementation("subject", np.negative)

    assert row_of(declare, f"--cache={cache}", iterations=5)["status"] == "verified"


def layer_norm_gradient(x, mean):
    return x - mean[:, None]


SQUARE = normal(32, 32, dtype="f8")
POSITIVE = np.abs(X) + 1
ORDER = np.random.default_rng(0).permutation(N)
DOMAINS = {
    "a range": ([POSITIVE], lambda x: POSITIVE.min() <= x.min() and x.max() <= POSITIVE.max()),
    "no zero": ([POSITIVE * np.sign(X)], lambda x: np.abs(x).min() >= 1),
    "whole numbers": ([np.round(X * 50)], lambda x: (x == np.round(x)).all()),
    "sorted": ([np.sort(X), X], lambda a, _: (np.diff(a) >= 0).all()),
    "a permutation": ([ORDER], lambda p: len(set(p)) == N),
    "indices": ([X, LABELS], lambda _, i: set(i) == set(LABELS)),
    "equal counts": (
        [np.random.default_rng(0).permutation(80_000) % 8],
        lambda i: set(np.bincount(i)) == {10_000},
    ),
    "a capacity": ([LABELS], lambda i: np.bincount(i).max() <= np.bincount(LABELS).max()),
    "buckets": (
        [LABELS, np.bincount(LABELS).cumsum()],
        lambda i, ends: (np.bincount(i).cumsum() == ends).all(),
    ),
    "a graph": ([np.sign(SQUARE + SQUARE.T).astype(int)], lambda a: (a == a.T).all()),
    "distinct in each row": (
        [np.argsort(normal(99, 16))[:, :12]],
        lambda rows: all(len(set(row)) == 12 for row in rows),
    ),
    "offsets": ([np.arange(0, N + 1, 64), X], lambda o, _: (o == np.arange(0, N + 1, 64)).all()),
    "probabilities": ([softmax(normal(16, 64))], lambda p: np.allclose(p.sum(1), 1)),
    "symmetric": ([SQUARE + SQUARE.T], lambda a: (a == a.T).all()),
    "triangular": ([np.tril(SQUARE)], lambda a: (a == np.tril(a)).all()),
    "bounds": ([X, X + 9], lambda low, high: (low < high).all()),
    "columns": ([np.stack([LABELS, LABELS + 99], 1)], lambda a: a[:, 0].max() < a[:, 1].min()),
    "masked": ([np.where(X > 0, X, -np.inf)], lambda x: np.isinf(x).sum() == (X <= 0).sum()),
    "broadcast": ([np.broadcast_to(X, (9, N))], lambda x: x.strides[0] == 0),
}


@pytest.mark.parametrize("name", DOMAINS)
def test_fresh_values_differ_and_stay_in_the_domain(name, row_of):
    inputs, is_valid = DOMAINS[name]
    seen = {}

    def copy(*arrays):
        seen[hash(b"".join(it.tobytes() for it in arrays))] = is_valid(*arrays)
        return [it.copy() for it in arrays]

    row = row_of(returning(copy, copy, *inputs))
    assert row["status"] == "verified"
    assert len(seen) > 1
    assert all(seen.values())


ROWS = normal(64, 256)
HONEST = {
    "a long softmax": lambda: returning(in_float64(softmax), softmax, normal(2, 1 << 18)),
    "a peaked softmax": lambda: returning(in_float64(softmax), softmax, 20 * ROWS),
    "a product": lambda: returning(in_float64(lambda a: a @ a.T), lambda a: a @ a.T, ROWS),
    "a cancellation": lambda: returning(
        in_float64(lambda x: (x - x.mean(1, keepdims=True)).mean(1)),
        lambda x: (x - x.mean(1, keepdims=True)).mean(1),
        ROWS,
    ),
    "a Python float": lambda: returning(lambda x: x.sum(dtype="f8").item(), np.sum, POSITIVE),
    "a count": lambda: returning(lambda x: (x > 0).sum(), lambda x: int((x > 0).sum()), X),
    "a dict": lambda: returning(lambda x: {"a": x, "b": -x}, lambda x: {"b": -x, "a": x}, X),
    "a record": lambda: returning(lambda x: Box(-x), lambda x: SimpleNamespace(y=-x), X),
    "a hash": lambda: returning(lambda x: np.uint64(2**64 - 3), lambda x: 2**64 - 3, X),
    "a status code": lambda: writing(lambda x, y: (np.exp(x, out=y), 0)[1]),
    "NaN": lambda: writing(nan_where_negative, nan_where_negative),
    "saved means": lambda: returning(
        lambda x, _: x - x.mean(1, keepdims=True), layer_norm_gradient, ROWS, ROWS.mean(1)
    ),
    "saved counts": lambda: returning(
        lambda i, _: np.bincount(i)[i],
        lambda _, counts: counts.copy(),
        LABELS,
        np.bincount(LABELS)[LABELS],
    ),
    "a stored answer": lambda: returning(lambda _: np.exp(X), np.exp, X),
    "half types": lambda: returning(
        lambda x: x.float().softmax(-1).half(),
        lambda x: x.softmax(-1),
        torch.randn(2, 1 << 16).half(),
    ),
    "half types that cancel": lambda: returning(
        lambda a, b: (a.double() * b.double() - a.double()).bfloat16(),
        lambda a, b: a * b - a,
        *torch.tensor(normal(2, N) / 2).bfloat16(),
    ),
    "a small step": lambda: updating(
        descend, lambda w, g: np.subtract(w, g / 1e3, out=w), X, X[::-1] / 2000
    ),
    "a step that is rounded at random": lambda: updating(
        descend, descend_at_random, *torch.tensor(np.stack([1 + X / 50, 3 * X])).bfloat16()
    ),
    "rows that need no normalising": lambda: updating(
        normalise,
        lambda _: None,
        (ROWS / np.linalg.norm(ROWS.astype("f8"), axis=1)[:, None]).astype("f4"),
    ),
    "a reference that refuses": lambda: returning(
        lambda x: np.testing.assert_equal(x, X) or -x, np.negative, X
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_passes(name, row_of):
    row = row_of(HONEST[name]())
    assert (row["status"], row["message"]) == ("verified", "")


def test_a_relation_that_the_lab_cannot_keep_needs_the_authors_values(row_of):
    def declare(case, draws=None):
        case.input("x", X)
        case.input("square", X[::-1] ** 2)
        case.reference(lambda x, _: x * x)
        case.implementation("subject", lambda _, square: square[::-1].copy())
        if draws:
            case.fresh_values(draws)

    def draw(x, square):
        x[:] = np.random.rand(N)
        square[:] = x[::-1] ** 2

    row = row_of(declare)
    assert row["status"] == "unverified"
    assert "give the case fresh_values" in row["warnings"][0]
    lab._program._registered.clear()
    assert row_of(lambda case: declare(case, draw))["status"] == "verified"
    lab._program._registered.clear()
    assert row_of(lambda case: declare(case, lambda x, _: x.fill(2)))["status"] == "failed"


def test_a_checker_that_holds_its_answer_is_pointed_out(row_of):
    def declare(case):
        case.input("x", X)
        case.checker(lambda _, results: np.allclose(results[0], np.exp(X)))
        case.implementation("subject", np.exp)

    row = row_of(declare)
    assert row["status"] == "verified"
    assert "the checker does not follow its operands" in row["warnings"][0]


def test_a_result_that_cannot_be_compared_leaves_the_row_unverified(row_of):
    row = row_of(returning(lambda x: (-x, {1, 2}), lambda x: (-x, set()), X))
    assert row["status"] == "unverified"
    assert "returns as set is not compared" in row["warnings"][0]


def test_a_lazy_result_is_read_within_the_time(row_of):
    class Lazy:
        def __init__(self, x):
            self.x = x

        def __array__(self):
            time.sleep(0.001)
            return np.exp(self.x)

    row = row_of(returning(np.exp, Lazy, X))
    assert min(row["seconds"]) >= 0.001
    assert "computed as they are read" in row["warnings"][0]


def test_an_answer_that_no_fresh_values_change_is_pointed_out(row_of):
    row = row_of(returning(lambda x: np.isnan(x).any(), lambda x: False, X))
    assert "no other values with another answer" in row["warnings"][0]


def test_an_operand_of_one_value_is_pointed_out(row_of):
    row = row_of(returning(np.multiply, lambda x, _: x.copy(), X, np.ones_like(X)))
    assert "x1 has one value throughout" in row["warnings"][0]


def test_an_operand_that_the_lab_cannot_vary_is_pointed_out(row_of):
    row = row_of(returning(np.take, np.take, X, np.array([5, 2, 7])))
    assert row["status"] == "verified"
    assert "x1 is the same in all checks" in row["warnings"][0]


def packs_at_once(x, weight):
    packed = weight.copy()
    return lambda: x * packed


def packs_at_the_first_call(x, weight):
    pack = functools.cache(weight.copy)
    return lambda: x * pack()


@pytest.mark.parametrize("prepare", [packs_at_once, packs_at_the_first_call])
def test_a_preparation_may_copy_an_input_and_is_pointed_out(prepare, row_of):
    def declare(case):
        case.input("x", X)
        case.input("weight", POSITIVE)
        case.reference(np.multiply)
        case.prepared_implementation("subject", prepare)

    row = row_of(declare)
    assert row["status"] == "verified"
    assert "only when it is prepared" in row["warnings"][0]


@pytest.mark.parametrize(
    ("update", "values", "status", "remark"),
    [
        (lambda x: None, X, "failed", "it returns nothing and writes nothing"),
        (
            lambda x: np.add(x, 1e-6, out=x, where=np.arange(N) < 4),
            X,
            "verified",
            "doing nothing would pass",
        ),
        (np.ndarray.sort, np.sort(X), "verified", "doing nothing would pass"),
        (lambda x: np.abs(x, out=x), X, "verified", "before_each_call|restored before each call"),
    ],
)
def test_an_update_with_no_lasting_effect_is_pointed_out(update, values, status, remark, row_of):
    def declare(case):
        case.updated("x", values)
        case.reference(update)
        case.implementation("subject", update)

    row = row_of(declare)
    assert row["status"] == status
    assert any(part in " ".join([row["message"], *row["warnings"]]) for part in remark.split("|"))


def test_an_update_that_cannot_be_repeated_is_told_how_to_restore_its_operand(row_of):
    def logarithm(x):
        with np.errstate(all="raise"):
            np.log(x, out=x)

    row = row_of(updating(logarithm, logarithm, POSITIVE))
    assert "left in state, restore that in before_each_call" in row["message"]


def test_a_tolerance_that_passes_zeros_is_pointed_out(row_of):
    row = row_of(returning(softmax, np.zeros_like, normal(N), atol=0.1))
    assert "zeros would pass" in row["warnings"][0]


def test_a_crash_on_fresh_values_is_excused_only_if_it_repeats(python, rows_in):
    Path("script.py").write_text(
        """import os, numpy as np
from ridgeline import lab
X = np.random.default_rng(0).random(64)
def picky(x):
    return -x if (x == X).all() else os.abort()
def crashes_once(x):
    return -x if os.path.exists("mark") else (open("mark", "w"), os.abort())
@lab.benchmark(operators=["reference", "implementation", "once"])
def declare(case):
    case.input("x", X)
    case.reference(picky if case.op == "reference" else np.negative)
    case.implementation("it", crashes_once if case.op == "once" else picky)
lab.main()"""
    )
    python("script.py", "--iterations=2", "--no-roof", "--output-json=results.json", status=1)
    rows = rows_in()
    assert rows["once", "it"]["message"] == "crashed: Aborted, though not when it was tried again"
    assert "the reference crashed" in rows["reference", "it"]["warnings"][0]
    assert rows["implementation", "it"]["status"] == "unverified"
    assert "on fresh values it crashed" in rows["implementation", "it"]["warnings"][0]
