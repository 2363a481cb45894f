from pathlib import Path

import numpy as np
import pytest
import torch

from ridgeline.lab import _session
from ridgeline.lab.tileops import BenchmarkBase, BenchmarkReport, DropoutOp, get_backend_name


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
