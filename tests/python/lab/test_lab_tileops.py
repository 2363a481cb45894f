import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ridgeline
from ridgeline.lab import _session
from ridgeline.lab.tileops import (
    BenchmarkBase,
    BenchmarkReport,
    DropoutFwdOp,
    DropoutOp,
    Runner,
    get_backend_name,
)


class Given(BenchmarkBase[tuple]):
    def calculate_flops(self):
        return self.workload[0]

    def calculate_memory(self):
        return self.workload[1]


@pytest.fixture(autouse=True)
def brief_session(monkeypatch):
    monkeypatch.setattr(_session, "settings", _session.Settings(min_run_time=0.001))
    yield
    BenchmarkReport.clear()


def test_profile_gives_the_rates_that_are_known():
    x = torch.ones(1000, device=get_backend_name(), requires_grad=True)
    modes = set()
    result = Given((3000, 8000)).profile(lambda x: modes.add(torch.is_grad_enabled()) or x + 1, x)
    assert modes == {False}
    assert result["tflops"] == pytest.approx(3000 / result["latency_ms"] / 1e9)
    assert result["bandwidth_tbs"] == pytest.approx(8000 / result["latency_ms"] / 1e9)
    assert result["fraction_of_roof"] > 0
    assert list(Given((None, None)).profile(int)) == ["latency_ms"]
    with pytest.raises(ZeroDivisionError):
        Given((1, 1)).profile(lambda: 1 / 0)


def test_record_names_a_case_by_its_plain_locals(rows_in):
    def benchmark(shape, dtype):
        op, _private = torch.nn.ReLU(), 1
        x = torch.ones(shape, dtype=dtype)
        result = Given((None, None)).profile(op, x)
        BenchmarkReport.record(op, locals(), result)
        BenchmarkReport.record(op, locals(), {"latency_ms": 2}, tag="stored")

    _session.settings.roof = False
    benchmark((2, 8), torch.float16)
    BenchmarkReport.dump("results.json")
    BenchmarkReport.dump("report.txt")
    name = "ReLU_shape(2,8)_dtypetorch.float16"
    assert rows_in()[name, "tileops"]["bytes_written"] == 32
    assert rows_in()[name, "stored"]["seconds"] == [0.002]
    assert (
        0
        < Path("report.txt").read_text().index("## Environment")
        < Path("report.txt").read_text().index("## ReLU")
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_dropout_repeats_its_seeds_mask(dtype):
    x = torch.ones(3, 3, dtype=dtype)
    op = DropoutOp(N_total=9, dtype=dtype, p=0.5, seed=42)
    for _ in range(2):
        assert op(x).flatten().tolist() == [2, 2, 2, 2, 2, 0, 2, 0, 2]
    for idle in (DropoutOp(9, dtype, p=0), DropoutOp(9, dtype, training=False)):
        assert torch.equal(idle(x), x)
        assert idle(x).data_ptr() != x.data_ptr()
    with pytest.raises(ValueError, match="expected 9 elements, got 3"):
        op(x[0])
    with pytest.raises(ValueError, match="got float64"):
        op(np.ones(9))


@pytest.mark.parametrize("ones", [torch.ones, np.ones, ridgeline.ones])
def test_forward_dropout_repeats_its_mask_only_with_a_seed(ones):
    x, fresh = ones(200), DropoutFwdOp()
    with pytest.raises(RuntimeError, match="needs a call first"):
        fresh.eval_roofline()
    assert fresh(x).tolist() != fresh(x).tolist()
    assert fresh.eval_roofline() == (200, 2 * np.asarray(x).nbytes)
    idle = DropoutFwdOp(0.5, False, inplace=True)
    assert idle(x).tolist() == [1] * 200
    assert idle.eval_roofline() == (0, 0)
    expected = DropoutOp(p=0.25, seed=42)(x).tolist()
    assert DropoutFwdOp(0.25, seed=42)(x).tolist() == expected
    assert DropoutFwdOp(0.25, seed=42, inplace=True)(x) is x
    assert x.tolist() == expected
    with pytest.raises(ValueError, match="DropoutFwdOp: p must be from 0 to 1"):
        DropoutFwdOp(200)


def test_compare_takes_turns_and_records_every_tag(rows_in):
    calls = []

    def double(x):
        calls.append(("double", torch.is_grad_enabled()))
        return x * 2

    def add(x):
        calls.append(("add", torch.is_grad_enabled()))
        return x + x

    case = SimpleNamespace(inputs=(torch.ones(8),), params={"n": 8})
    assert list(Runner(double, case).compare(add)) == ["tileops", "baseline"]
    assert set(calls) == {("double", False), ("add", False)}
    assert len(list(itertools.groupby(calls))) > 10
    BenchmarkReport.dump("results.json")
    assert {
        key: (row["status"], row["bytes_read"], row["bytes_written"])
        for key, row in rows_in().items()
    } == {("double_n8", tag): ("unverified", 32, 32) for tag in ("tileops", "baseline")}


def test_compare_records_nothing_when_it_fails():
    x = np.ones(4)
    with pytest.raises(TypeError, match="needs `inputs`, a tuple"):
        Runner(abs, SimpleNamespace(inputs=x, params={}))
    with pytest.raises(TypeError, match="needs `params`"):
        Runner(abs, SimpleNamespace(inputs=(x,)))
    answers = [x]
    for given, error, message in [
        ({"tileops": abs}, ValueError, "taken by the operator"),
        ({1: abs}, TypeError, "a tag must be a name, not 1"),
        ({"pair": (abs, (x,))}, TypeError, "pair must be callable, not a tuple"),
        (lambda x: 1 / 0, ZeroDivisionError, "division"),
        ({"once": lambda x: answers.pop()}, RuntimeError, "once: .*pop from empty list"),
    ]:
        with pytest.raises(error, match=message):
            Runner(abs, SimpleNamespace(inputs=(x,), params={})).compare(given)
    assert not _session.rows


def test_a_module_with_runner_gives_each_case_its_rows(python, rows_in):
    Path("bench_it.py").write_text(
        """from types import SimpleNamespace
import numpy as np, pytest
from ridgeline.lab import tileops as bench
@pytest.mark.parametrize("n", [8, 16])
def test_it(n):
    case = SimpleNamespace(inputs=(np.ones(n, "f4"),), params={"input": ((n,), "float32")})
    results = bench.Runner(bench.DropoutFwdOp(), case).compare({"copy": np.copy})
    for it in results.values():
        assert it["tflops"] * it["latency_ms"] * 1e9 == pytest.approx(n)
        assert it["bandwidth_tbs"] * it["latency_ms"] * 1e9 == pytest.approx(8 * n)"""
    )
    python(
        *("-m", "pytest", "-p", "ridgeline.lab.pytest_plugin", "bench_it.py", "--lab-min-time=0"),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert list(rows_in("profile_run.json")) == [
        (f"DropoutFwdOp_input(({n},),'float32')", tag)
        for n in (8, 16)
        for tag in ("tileops", "copy")
    ]


def test_the_plugin_marks_reports_and_survives_failures(python, rows_in):
    Path("bench_it.py").write_text(
        """import pytest
from ridgeline.lab.tileops import *
class Bench(BenchmarkBase):
    calculate_flops = calculate_memory = lambda self: None
class Cases(FixtureBase):
    PARAMS = [("n", [pytest.param(0, marks=pytest.mark.smoke), 1,
                     pytest.param(2, marks=pytest.mark.full)]),
              ("a, b", [(3, 4)])]
@Cases
def test_it(n, a, b):
    BenchmarkReport.record("divide", locals(), Bench(None).profile(divmod, a, n), tag="python")"""
    )
    output = python(
        *("-m", "pytest", "-p", "ridgeline.lab.pytest_plugin", "bench_it.py", "--strict-markers"),
        *("-m", "not full", "--lab-min-time=0"),
        status=1,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert "1 failed, 1 passed, 1 deselected" in output
    assert "divide_n1_a3_b4" in output
    assert list(rows_in("profile_run.json")) == [("divide_n1_a3_b4", "python")]
    assert "## divide" in Path("profile_run.log").read_text()
