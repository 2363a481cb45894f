"""What `jit` defers and fuses, and what `explain` says of it."""

import functools
import inspect
import math
import sys

import numpy as np
import pytest
from jitting import X, assert_same, counts

import ridgeline as rl


def test_an_expression_is_one_kernel():
    def function(x, scale):
        centred = x - x.mean(axis=0)
        return np.where(centred > 0, centred * scale, -1.0)

    assert_same(function, X, 2.5)
    assert counts(function, X, 2.5) == (5, 1)


@pytest.mark.parametrize(
    "case",
    """
    np.add.reduce(y); np.maximum.accumulate(y); np.multiply.outer(y[0], y[1]); y.any(0); y.prod(1)
    np.round(y); np.sign(y); np.nansum(y, 0); np.nanmax(y, 1); np.select([y > 0], [y]); y.clip(0, 3)
    np.stack([y, y]); np.concatenate([y, x]); np.roll(y, 3, 1); np.pad(y, 2); np.diff(y)
    np.gradient(y); np.meshgrid(y[0], y[1]); np.take(y, [1, 2], 1); y.cumsum(1)
    np.linalg.norm(y, 1, 0); np.average(y, 0); np.ones_like(y); y.__array_namespace__().abs(y)
    np.add(y, 1, out=y, where=x > 0); np.add.at(y, [1, 1], 2); np.copyto(y, 7, where=x > 0); y.T + x
    np.lib.stride_tricks.sliding_window_view(y, 3, 1).max(-1); y % y[::-1]; y.astype(int) // 3
    np.polyval([1, 2], y)
    """.replace("\n", ";")
    .strip("; ")
    .split(";"),
)
def test_what_people_write_is_fused(case):
    function = eval(f"lambda x: (y := x * 2, {case})", {"np": np})
    assert_same(function, X, rtol=1e-15)
    assert " 0 operations left to NumPy" in rl.jit(function).explain(X)


def test_assignment_through_a_mask_is_fused():
    def function(x):
        y = x * 2
        y[y > 3] = 0
        return y

    assert_same(function, X)
    assert counts(function, X) == (3, 1)


def test_fusion_resumes_after_numpy():
    def function(x):
        product = (x + 1) @ x
        ordered = np.sort(product * 2 - 1)
        text = str(ordered[0, 0])
        return ordered * len(text) + 1

    assert_same(function, X)
    assert counts(function, X) == (5, 3)


def test_work_stays_pending_while_numpy_only_reads_its_inputs():
    def function(x):
        return x * 2 + np.dot(x, x)

    assert_same(function, X)
    assert counts(function, X) == (2, 1)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.dot(X, X, x),
        lambda x: np.dot(X, X, out=x),
        lambda x: np.median(x, axis=1, overwrite_input=True),
    ],
)
def test_work_runs_before_such_a_function_may_write(write):
    def function(x):
        doubled = x * 2
        write(x)
        return doubled

    assert_same(function, X.copy())


def test_arrays_that_the_function_makes_are_deferred():
    def function(n):
        grid = np.zeros((n, n))
        noise = np.random.default_rng(0).random((n, n))
        grid += noise * 2 + 1
        return grid

    assert_same(function, 200)
    assert counts(function, 200) == (3, 1)


def test_helpers_and_other_jitted_functions_join_the_kernel():
    double = rl.jit(lambda x: x * 2)

    def shift(x):
        return double(x) + 1

    assert counts(lambda x: shift(double(x)) - 3, X) == (4, 1)
    assert_same(lambda x: shift(double(x)) - 3, X)


def test_small_arrays_go_to_numpy():
    assert counts(lambda x: x * 2 + 1, X[:50]) == (0, 0)
    assert counts(lambda x: x[0, :, None] * x[1] + 1, X[:50]) == (2, 1)


def test_a_loop_runs_in_bounded_pieces_that_share_a_kernel(run_python):
    program = """
        import os, sys, numpy as np, ridgeline as rl
        os.dup2(1, 2)

        @rl.jit
        def decay(x, steps):
            for step in range(steps):
                x = x * 0.5 + step
            return x

        decay(np.ones(50_000), 16)
        print("again", flush=True)
        assert decay(np.ones(50_000), 4000)[0] == 2 * 3998
    """
    first, _, later = run_python(program, RIDGELINE_DEBUG="1").partition("again")
    assert "planned" in first
    assert "planned" not in later


def test_a_loop_over_elements_ends_the_watch():
    def function(x):
        y = x.ravel() * 2
        for i in range(1, 20_000):
            y[i] += y[i - 1]
        return y + 1

    assert_same(function, X)
    assert "too little of the work is on large arrays" in rl.jit(function).explain(X)


def test_a_function_that_deferred_nothing_is_watched_less_and_then_again():
    has_work = False

    @rl.jit
    def is_watched(x):
        if has_work:
            x * 2
        return x is not eval("X")  # A watched call gets a view.

    assert [call for call in range(10) if is_watched(X)] == [0, 2, 7]
    has_work = True
    assert [is_watched(X) for _ in range(40)][-20:] == [True] * 20


def test_sizes_that_keep_changing_are_left_to_numpy_if_planning_costs_more(monkeypatch):
    @rl.jit
    def is_watched(x):
        return (x * 2 + 1).sum() > 0 and x is not eval(f"SIZED[{len(x)}]")

    monkeypatch.setitem(globals(), "SIZED", {size: np.ones(size) for size in range(17_001, 17_101)})
    assert 5 < sum(map(is_watched, globals()["SIZED"].values())) < 20


class Model:
    gain = 3.0

    @rl.jit
    def method(self, x, *, shift=0):
        return x * self.gain + shift

    @classmethod
    @rl.jit
    def of_class(cls, x):
        return x * cls.gain + 1

    @staticmethod
    @rl.jit
    def static(x):
        return x * 3 + 1

    def plain(self, x):
        return x * self.gain + 1

    __call__ = plain


def test_methods_bind_as_functions_do():
    model = Model()
    results = (
        model.method(X, shift=1),
        Model.of_class(X),
        model.static(X),
        Model.method(model, X) + 1,
    )
    for result in results:
        np.testing.assert_array_equal(result, X * 3 + 1)


@pytest.mark.parametrize(
    "function", [Model().plain, Model(), functools.partial(Model.plain, Model()), rl.jit(Model())]
)
def test_other_callables_are_fused(function):
    assert_same(function, X)
    assert counts(function, X) == (2, 1)


def test_generators_and_compiled_functions_run_as_they_are():
    def powers(x):
        yield x * x

    np.testing.assert_array_equal(next(rl.jit(powers)(X)), X * X)
    assert rl.jit(math.hypot)(3, 4) == 5


def test_it_looks_like_its_function():
    def smooth(x, width=3):
        """Smooths."""

    jitted = rl.jit(smooth)
    assert (jitted.__name__, jitted.__doc__) == ("smooth", "Smooths.")
    assert inspect.signature(jitted) == inspect.signature(smooth)
    assert repr(jitted) == "<jitted function smooth>"
    with pytest.raises(TypeError, match=r"smooth\(\) missing 1 required"):
        jitted()
    with pytest.raises(TypeError, match="needs a function, but was given int"):
        rl.jit(3)


def test_it_works_inside_fuse_and_around_it():
    inner = rl.jit(lambda x: x * 2)
    np.testing.assert_array_equal(rl.fuse(lambda x: inner(x) + 1)(X), X * 2 + 1)
    fused = rl.fuse(lambda x: x * 2)
    assert_same(lambda x: fused(x + 1) + 1, X)


def test_a_tracer_or_a_debugger_still_sees_each_line():
    def function(x):
        y = x * 2
        return y + 1

    seen = []

    def trace(frame, event, argument):
        if frame.f_code is function.__code__ and "y" in frame.f_locals:
            seen.append(frame.f_locals["y"].sum())
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        result = rl.jit(function)(X)
    finally:
        sys.settrace(before)
    np.testing.assert_array_equal(result, X * 2 + 1)
    assert seen == [X.sum() * 2] * 2


def test_explain_tells_of_each_line():
    def pipeline(x):
        x *= 2
        y = np.exp(x) + 1
        y = np.sort(y)
        print(end="")
        return y[:5] * 2

    x = np.ones((1000, 1000))
    line = pipeline.__code__.co_firstlineno
    assert rl.jit(pipeline).explain(x).splitlines() == [
        "pipeline: 3 operations fused into 1 kernel, 2 operations left to NumPy",
        "Kernels move 24.0 MB where NumPy moves 48.0 MB, which saves 24.0 MB.",
        f"test_jit.py:{line + 1}  x *= 2",
        "    fused: *=",
        f"test_jit.py:{line + 2}  y = np.exp(x) + 1",
        "    fused: exp, +",
        f"test_jit.py:{line + 3}  y = np.sort(y)",
        "    NumPy: sort (we have no kernel for it)",
        "    runs 1 kernel for 3 operations",
        f'test_jit.py:{line + 4}  print(end="")',
        "    stops deferring: print needs plain arrays",
        f"test_jit.py:{line + 5}  return y[:5] * 2",
        "    NumPy: * (its arrays are small)",
    ]
    assert (x == 1).all()
