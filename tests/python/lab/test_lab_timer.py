import functools
import gc
import inspect
import json
import operator
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.utils.benchmark as theirs

import ridgeline as rl
from ridgeline import lab
from ridgeline.lab import torch_benchmark as ours


class SimulatedTime:
    """Reading the clock and making a call each cost a set time, with a repeating jitter."""

    def __init__(self, call, jitter):
        self.now, self.call, self.jitter, self.readings = 0.0, call, jitter, 0

    def read(self):
        self.readings += 1
        self.now += 1e-7
        return self.now

    def work(self):
        self.now += self.call * (1 + self.jitter * (self.readings * 7 % 11))

    def timer(self, module):
        return module.Timer("work()", timer=self.read, globals={"work": self.work})


def parameters_of(function):
    listed = inspect.signature(function).parameters.values()
    return [
        (p.name, p.kind, p.default if isinstance(p.default, int | float | str) else None)
        for p in listed
    ]


CALLABLES = """Timer Timer.timeit Timer.blocked_autorange Timer.adaptive_autorange
TaskSpec Measurement
Measurement.merge Measurement.meets_confidence Compare Compare.extend_results Compare.colorize
Compare.trim_significant_figures Compare.highlight_warnings Compare.print Fuzzer Fuzzer.take
FuzzedParameter FuzzedTensor ParameterAlias select_unit unit_to_english trim_sigfig
ordered_unique set_torch_threads"""


@pytest.mark.parametrize("path", CALLABLES.split())
def test_signatures_are_pytorchs(path):
    mine, real = (
        parameters_of(functools.reduce(getattr, path.split("."), m)) for m in (ours, theirs)
    )
    assert mine[: len(real)] == real
    assert all(kind is inspect.Parameter.KEYWORD_ONLY for _, kind, _ in mine[len(real) :])


@pytest.mark.parametrize(("call", "jitter"), [(3e-5, 0), (2.3e-4, 0.002), (7e-3, 0.1), (0.9, 0.01)])
@pytest.mark.parametrize(
    "measure",
    [
        lambda timer, seen: timer.timeit(250),
        lambda timer, seen: timer.blocked_autorange(lambda *block: seen.append(block), 0.11),
        lambda timer, seen: timer.adaptive_autorange(
            0.05, max_run_time=2, callback=lambda *block: seen.append(block)
        ),
    ],
    ids=["timeit", "blocked", "adaptive"],
)
def test_blocks_are_pytorchs(call, jitter, measure):
    my_blocks, real_blocks = [], []
    mine = measure(SimulatedTime(call, jitter).timer(ours), my_blocks)
    real = measure(SimulatedTime(call, jitter).timer(theirs), real_blocks)
    assert (mine.number_per_run, mine.raw_times) == (real.number_per_run, real.raw_times)
    assert my_blocks == real_blocks


def test_the_task_is_pytorchs():
    arguments = {"stmt": "\n  y = x\n  y + 1\n  ", "setup": "\n  x = torch.ones(1)", "env": "a"}
    mine, real = (module.Timer(**arguments).timeit(1) for module in (ours, theirs))
    assert vars(mine.task_spec) == vars(real.task_spec)
    assert mine.title == real.title


def test_setup_runs_before_each_block_and_the_collector_is_off():
    log = []
    names = {"log": log, "gc": gc}
    lab.Timer("log.append(gc.isenabled())", "log.append('setup')", globals=names).timeit(1)
    assert log == ["setup", False, False, "setup", False]
    assert gc.isenabled()


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_threads_are_set_and_restored_whatever_happens(error):
    def counts():
        return torch.get_num_threads(), rl.get_num_threads()

    def call():
        seen.append(counts())
        if error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        return 1 / 0

    before, seen = counts(), []
    with pytest.raises(error):
        lab.Timer(call, num_threads=3).blocked_autorange()
    assert seen == [(3, 3)]
    assert counts() == before


@pytest.mark.parametrize(
    ("measure", "words"),
    [
        (lambda: lab.Timer(3), "text or a callable"),
        (lambda: lab.Timer("x;", language="c++"), "not supported"),
        (lambda: lab.Timer(language="rust"), "rust"),
        (lambda: lab.Timer(num_threads=0).timeit(1), "num_threads"),
        (lambda: lab.Timer().timeit(0), "at least 1"),
        (lambda: lab.Timer().blocked_autorange(min_run_time=float("nan")), "min_run_time"),
        (lambda: lab.write_results([], "results.txt"), "ends in one of"),
    ],
)
def test_bad_input_is_named(measure, words):
    with pytest.raises(ValueError, match=words):
        measure()


@pytest.mark.parametrize(
    ("stmt", "read", "written"),
    [
        ("x + y", 800, 400),
        ("x * x", 400, 400),
        ("z = x + row", 440, 400),
        ("x.sum()", 400, 4),
        ("x += y", 800, 400),
        ("x.copy_(y)", 400, 400),
        ("x.copy_(same)", 400, 400),
        ("x.relu_()", 400, 400),
        ("x.ceil_()", 400, 400),
        ("torch.add(y, row, out=x)", 440, 400),
        ("torch.cat([x, y])", 800, 800),
        ("learned * 2", 400, 400),
        ("np.copyto(a, b)", 80, 80),
        ("a += b", 160, 80),
        ("np.copyto(ones, b)", 80, 80),
        ("a.sum()", 80, 0),
        ("made + 1", 20, 20),
        ("x.t()", 0, 0),
        ("x.contiguous()", 0, 0),
        ("complex_ + 1", 0, 0),
        ("hidden()", 0, 0),
        ("rl.add(b, b, out=a)", 80, 80),
        ("np.maximum(a, b / 2, out=a)", 160, 80),
        ("opaque(np.multiply, b, 2, out=a)", 80, 80),
        ("opaque(np.multiply, b, 1, out=ones)", 80, 80),
        ("opaque(np.add, a, b, out=a)", 160, 80),
        ("opaque(torch.relu_, x)", 400, 400),
        ("opaque(torch.t, x)", 0, 0),
        ("opaque(np.copyto, ones, b)", 160, 0),
        ("grown.resize(4)", 0, 0),
    ],
)
def test_bytes_of_a_statement(stmt, read, written, rows_in, monkeypatch):
    monkeypatch.setattr("ridgeline._lab.measure_roof", lambda traffic, threads: 0.0)
    x = torch.rand(10, 10)
    names = {"x": x, "y": torch.rand(10, 10), "row": torch.rand(10).expand(10, 10), "np": np}
    names |= {"same": x.clone(), "learned": torch.rand(100, requires_grad=True)}
    names |= {"a": np.zeros(10), "b": np.ones(10), "complex_": torch.zeros(3, dtype=torch.cfloat)}
    names |= {"ones": np.ones(10), "hidden": lambda: x + 1}
    names |= {"rl": rl, "opaque": functools.partial(operator.call)}
    setup = "made = torch.ones(5); grown = np.ones(2); global x, a"
    timer = lab.Timer(stmt, setup, globals=names, roof=True)
    lab.write_results([timer.timeit(1)], "results.json")
    (row,) = rows_in().values()
    assert (row["bytes_read"], row["bytes_written"]) == (read, written)


def test_counting_bytes_leaves_the_inputs_alone():
    x = np.zeros(4096)
    measured = lab.Timer(functools.partial(np.add, x, 1, out=x), roof=True).timeit(1)
    assert (x == 3).all()  # Two calls to warm up, and one that is timed
    assert measured.bytes_per_second == pytest.approx(2 * x.nbytes / measured.median)
    assert measured.fraction_of_roof > 0
    assert "of the roof" in repr(measured)


def test_an_unchanged_script_keeps_its_results_at_ctrl_c_with_no_torch_or_numpy(python, rows_in):
    Path("script.py").write_text(
        """import signal, sys
sys.modules["torch"] = sys.modules["numpy"] = None
from ridgeline.lab import operator_benchmark, tileops, torch_benchmark
torch_benchmark.Timer("1 + 1", label="sum", description="python").timeit(5)
torch_benchmark.Timer("signal.raise_signal(2)", "import signal").timeit(5)"""
    )
    python("script.py", status=-signal.SIGINT, RIDGELINE_TIMER_OUTPUT="results.json")
    assert list(rows_in()) == [("sum: 1 + 1", "python")]
    assert json.loads(Path("results.json").read_text())["ridgeline"]["interrupted"]
