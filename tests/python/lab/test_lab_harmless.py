"""The lab writes to none of its user's arrays, and loses no file and no finished row."""

import collections
import functools
import json
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from ridgeline import lab
from ridgeline.lab import _session
from ridgeline.lab._traffic import observe_call
from ridgeline.lab.tileops import BenchmarkBase

Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture(autouse=True)
def no_roof(monkeypatch):
    monkeypatch.setattr("ridgeline._lab.measure_roof", lambda traffic, threads: 0.0)


@pytest.fixture
def mapped():
    array = np.memmap("data", np.float64, "w+", shape=100)
    array[:] = 7
    return array


def counts(traffic):
    return traffic and (traffic.bytes_read, traffic.bytes_written)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: x, lambda x: x),
        (lambda x: [0, {"key": (x,)}], lambda it: it[1]["key"][0]),
        (lambda x: Pair(0, x), lambda it: it.second),
        (lambda x: collections.defaultdict(list, key=x), lambda it: it["key"]),
        (torch.from_numpy, lambda x: x.numpy()),
    ],
    ids=["array", "nested", "namedtuple", "defaultdict", "torch"],
)
def test_bytes_are_counted_on_copies(wrap, unwrap, mapped):
    seen = []

    def overwrite(given):
        unwrap(given)[:] = 3
        seen.append(set(np.fromfile("data")))

    assert counts(observe_call(overwrite, [wrap(mapped)])) == (0, 800)
    assert seen == [{7}] * 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("good_calls", range(4))
def test_a_timer_that_stops_half_way_has_written_nothing(error, good_calls, mapped):
    seen = []

    def read(_array):
        seen.append(set(np.fromfile("data")))
        if len(seen) > good_calls:
            raise error

    with pytest.raises(error):
        lab.Timer("read(x)", globals={"x": mapped, "read": read}, roof=True).timeit(5)
    assert all(values == {7} for values in seen)
    assert (mapped == 7).all()


def test_copies_overlap_as_the_arrays_do_and_stay_read_only():
    x, fixed = np.arange(10.0), np.ones(10)
    fixed.flags.writeable = False
    seen = []

    def look(a, b, again, c):
        seen.append((a is again, np.shares_memory(a, b), np.shares_memory(a, x), c.flags.writeable))
        return a + c

    assert counts(observe_call(look, [x, x[::-1], x, fixed])) == (160, 80)
    assert seen == [(True, True, False, False)]


def test_made_up_values_reach_no_array_that_the_callable_holds():
    class Log:
        def __init__(self):
            self.least = np.full(10, 9.0)

        def add(self, x):
            np.minimum(self.least, x, out=self.least)

    log = Log()
    lab.Timer(functools.partial(log.add, np.full(10, 7.0)), roof=True).timeit(1)
    assert (log.least == 7).all()


def test_a_method_is_counted_on_a_copy_of_its_array():
    x = torch.zeros(10)
    assert counts(observe_call(x.add_, [torch.ones(10)])) == (80, 40)
    assert not x.any()


def test_counting_changes_no_gradient_version_or_shape():
    weight, out = torch.nn.Parameter(torch.ones(10)), torch.empty(0)
    weight.grad = torch.ones(10)

    def step(weight, out):
        with torch.no_grad():
            weight.sub_(weight.grad.mul_(2))
            return torch.neg(weight, out=out)

    assert counts(observe_call(step, [weight, out])) == (40, 80)
    assert (weight._version, weight.grad.tolist(), out.shape) == (0, [1] * 10, (0,))


def test_profile_puts_no_values_of_its_own_in_an_input(mapped, monkeypatch):
    class Uncounted(BenchmarkBase):
        calculate_flops = calculate_memory = lambda self: None

    monkeypatch.setattr(_session, "settings", _session.Settings(min_run_time=0, roof=False))
    seen = set()
    Uncounted(None).profile(lambda _array: seen.add(mapped[0]), mapped)
    assert seen == {7}


@pytest.mark.parametrize(
    "command", [["--no-roof", "--iterations=2"], ["fuzz", "op", "--find=slow"]]
)
def test_a_case_works_on_copies_of_its_operands(command, mapped):
    @lab.benchmark(fuzz_strides=True)
    def op(case):
        case.updated("x", mapped)
        case.checker(lambda operands, results: operands[0].fill(0))
        case.implementation("it", lambda x: np.add(x, 1, out=x))

    lab.main([*command, "--cases=3", "--slowdown=1e6"] if "fuzz" in command else command)
    assert (mapped == 7).all()


def test_an_array_that_an_implementation_returns_is_not_poisoned(mapped, rows_in):
    table = np.full(100, 7.0)

    @lab.benchmark()
    def op(case):
        case.reference(lambda: np.full(100, 7.0))
        case.implementation("kept", lambda: table[:])
        case.implementation("mapped anew", lambda: np.memmap("data", np.float64, "r+"))

    lab.main(["--no-roof", "--iterations=2", "--output-json=results.json"])
    assert [row["status"] for row in rows_in().values()] == ["verified"] * 2
    assert (table == 7).all()
    assert (mapped == 7).all()


SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


def is_interrupted(path):
    return json.loads(Path(path).read_text())["ridgeline"]["interrupted"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [*((f"os.kill(os.getpid(), {number})", -number) for number in SIGNALS), ("sys.exit(3)", 3)],
)
def test_a_timers_file_outlives_an_unfinished_script(ending, status, python, rows_in):
    Path("results.json").write_text("complete")
    script = f"""from ridgeline import lab
lab.Timer("1 + 1").timeit(5)
lab.Timer("{ending}", "import os, sys").timeit(5)"""
    output = python("-c", script, status=status, RIDGELINE_TIMER_OUTPUT="results.json")
    assert "results.partial.json" in output
    assert Path("results.json").read_text() == "complete"
    assert list(rows_in("results.partial.json")) == [("1 + 1", "")]
    assert is_interrupted("results.partial.json")


def test_a_timers_results_follow_what_the_script_has_printed(python):
    script = "from ridgeline import lab; print('first'); lab.Timer('1 + 1').timeit(5)"
    first, results = python("-c", script, RIDGELINE_TIMER_OUTPUT="/dev/stdout").split("\n", 1)
    assert first == "first"
    assert len(json.loads(results)["ridgeline"]["rows"]) == 1


def test_a_script_is_no_output(python):
    Path("script.py").write_text(
        text := "from ridgeline import lab\nlab.benchmark(operators=['op'])(print)\nlab.main()"
    )
    assert "replace an input" in python("script.py", "--output-csv", "./script.py", status=2)
    assert Path("script.py").read_text() == text


@pytest.fixture
def session(python):
    """Runs pytest on a test that records a row, and then on one with this statement."""

    def run(statement, *flags, status):
        Path("bench_it.py").write_text(
            f"""import os
from ridgeline.lab.tileops import BenchmarkReport
def test_first(): BenchmarkReport.record("op", {{}}, {{"latency_ms": 1}})
def test_second(): {statement}
def test_third(): pass"""
        )
        plugins = ("-p", "ridgeline.lab.pytest_plugin", "-p", "xdist.plugin")
        return python(
            *("-m", "pytest", *plugins, "bench_it.py", *flags),
            status=status,
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )

    return run


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("raise KeyboardInterrupt", 2),
        ("assert False", 1),
        *((f"os.kill(os.getpid(), {number})", -number) for number in SIGNALS[1:]),
    ],
)
def test_an_unfinished_session_replaces_no_file(statement, status, session, rows_in):
    Path("profile_run.json").write_text("complete")
    output = session(statement, "-x", status=status)
    assert Path("profile_run.json").read_text() == "complete"
    assert list(rows_in("profile_run.partial.json")) == [("op", "tileops")]
    assert "## op" in Path("profile_run.log").read_text()
    assert "profile_run.partial.json" in output


def test_a_session_whose_rows_are_cleared_leaves_no_partial_file(session):
    Path("results.json").write_text("complete")
    session("BenchmarkReport.clear()", "--lab-output=results.json", status=0)
    assert [path.read_text() for path in Path().glob("*.json")] == ["complete"]


def test_rows_outlive_an_xdist_worker(session, rows_in):
    session("os._exit(1)", "-n1", status=1)
    assert list(rows_in("profile_run.json")) == [("op", "tileops")]


def test_a_default_file_that_cannot_be_written_loses_no_other(session, rows_in):
    Path("profile_run.log").mkdir()
    assert "profile_run.log: cannot write" in session("pass", status=3)
    assert not is_interrupted("profile_run.json")
    assert list(rows_in("profile_run.json")) == [("op", "tileops")]
