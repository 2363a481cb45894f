import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "lab"
BRIEFLY = ["--iterations=1", "--no-roof", "--output-json=results.json"]


@pytest.fixture
def run_script(monkeypatch, capsys):
    """In this process, which has imported PyTorch already."""

    def run(path, *arguments):
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_own_kernel(python, rows_in):
    python(EXAMPLES / "own_kernel.py", "--min-time-per-test=0", "--output-csv=results.csv")
    assert Path("results.csv").read_text().count(",verified,") == 8
    python(EXAMPLES / "own_kernel.py", "fuzz", "axpy", "--cases=20")


@pytest.mark.parametrize("name", ["rms_swiglu", "cross_entropy", "rotary", "adamw"])
def test_fused_kernels_agree_with_pytorch(python, rows_in, name):
    python(ROOT / "examples" / "kernels" / f"{name}.py", *BRIEFLY)
    rows = rows_in().values()
    assert {row["status"] for row in rows} == {"verified"}
    assert 2 * sum(row["implementation"] == "fused" for row in rows) == len(rows) > 0


def test_random_layouts(run_script):
    assert "of the roof" in run_script(EXAMPLES / "random_layouts.py", "results.md")
    assert Path("results.md").read_text().count("| ridgeline |") == 4


def test_operator_sweep(run_script):
    output = run_script(EXAMPLES / "operator_sweep.py", "--device=cpu", *BRIEFLY)
    assert (output.count("Forward Execution"), output.count("Backward Execution")) == (2, 6)


def test_bench_masking(python):
    output = python(
        *("-m", "pytest", "-p", "ridgeline.lab.pytest_plugin", EXAMPLES / "bench_masking.py"),
        *("-m", "smoke", "-p", "no:cacheprovider", "--lab-min-time=0", "--lab-output=results.csv"),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert "1 passed" in output
    assert Path("results.csv").read_text().count(",400000,400000,") == 2


def test_peers_are_verified_in_every_suite(run_script, rows_in):
    peers = "--peers=torch,numpy,numexpr,tensorexpr"
    suites = ["binary", "repeat", "fused", "layouts", "dropout", "graphs"]
    output = run_script(ROOT / "benchmarks" / "peers.py", *suites, "--quick", peers, *BRIEFLY)
    rows = rows_in().values()
    assert {row["status"] for row in rows} == {"verified"}
    for library, its in (("ridgeline", suites), ("torch", suites), ("numpy", suites[:-1])):
        assert {row["suite"] for row in rows if row["implementation"] == library} == set(its)
    assert ("Absent: tensorexpr" in output) != any(
        row["implementation"] == "tensorexpr" for row in rows
    )
