"""Cases as tests of pytest, and choosing among them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from ridgeline import lab

BENCHMARKS = """import os, time
import numpy as np, pytest
from ridgeline import lab

def double(x):
    return x * 2

@lab.benchmark(lab.cross_product_configs(n=[16, 32]) + [{"n": 64, "tags": "long"}])
def doubling(case, n):
    case.input("x", np.random.rand(n))
    case.reference(double)
    case.implementation("sum", lambda x: x + x)
    case.implementation("square", lambda x: x * x if n == 32 else double(x))

@lab.benchmark()
def test_absent(case):
    case.skip("no such device")

@pytest.mark.skip(reason="marked")
@lab.benchmark()
def marked(case):
    raise AssertionError

def test_plain():
    pass
"""


@pytest.fixture
def session(python):
    Path("test_it.py").write_text(BENCHMARKS)

    def run(*flags, status=0):
        plugin = ["-p", "ridgeline.lab.pytest_plugin", "-p", "xdist", "--strict-markers"]
        brief = ["--lab-min-time=0.001", "--lab-no-roof"]
        return python(
            *["-m", "pytest", *plugin, *brief, *flags],
            status=status,
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )

    return run


@pytest.mark.parametrize("flags", [[], ["-n2"]])
def test_each_case_is_a_test(flags, session, rows_in):
    output = session("--lab-output=results.json", *flags, status=1)
    assert "1 failed, 3 passed, 2 skipped" in output
    assert "FAILED test_it.py::doubling_n32" in output
    assert "square: wrong result: 32 of 32 elements differ" in output
    assert len(rows_in()["doubling_n32", "sum"]["seconds"]) == 20


def test_a_case_with_no_tag_leaves_no_file(session):
    Path("test_it.py").write_text(BENCHMARKS.replace('"long"', '""'))
    assert "1 passed" in session("-k", "n64")
    assert not list(Path().glob("profile_run*"))


def test_cases_implementations_and_axes_are_chosen_and_no_file_is_left(session):
    assert "1 passed" in session("-m", "long")
    assert "1 passed" in session("test_it.py::doubling_n32", "--lab-implementations=sum")
    output = session("-v", "-k", "doubling", "--lab-set=n=5,1e3")
    assert "doubling_n1000 PASSED" in output
    assert "2 passed" in output
    assert "no benchmark has that axis" in session("--lab-set=m=5", status=2)
    assert "no benchmark has that axis" in session("--lab-set=m=5", "-n2", status=1)
    assert not list(Path().glob("profile_run*"))


def test_a_case_fails_against_a_far_faster_baseline(session):
    session("-k", "n16", "--lab-output=old.json")
    stored = json.loads(Path("old.json").read_text())
    for row, seconds in zip(stored["ridgeline"]["rows"], (1e-12, 1), strict=True):
        row["seconds"] = [seconds] * 20
    Path("old.json").write_text(json.dumps(stored))
    output = session("-k", "n16 or n64", "--lab-baseline=old.json", status=1)
    assert "1 slower, 1 faster" in output
    assert "the baseline has no time for doubling_n64" in output
    session("-k", "n16", "--lab-baseline=old.json", "--lab-implementations=square")
    typo = session("--lab-implementations=smu", "--lab-output=old.json", status=4)
    assert "no case has an implementation named smu" in typo
    assert json.loads(Path("old.json").read_text()) == stored
    refusal = session("--lab-baseline=old.json", "--lab-output=old.json", status=4)
    assert "would replace the baseline" in refusal


def test_an_axis_takes_values_that_were_not_declared():
    declared = {"a": np.float32, "b": torch.int8, "c": np.dtype("f4"), "d": "x", "e": (1,)}
    seen = []

    @lab.benchmark([declared])
    def op(case, **attributes):
        seen.append(attributes)
        case.implementation("it", int)

    settings = ["a=int16", "b=bfloat16", "c=float64", "d=y", "e=[2,3]"]
    lab.main(["--iterations=1", "--no-roof", *(f"--set={it}" for it in settings)])
    assert seen == [
        {"a": np.int16, "b": torch.bfloat16, "c": np.dtype("f8"), "d": "y", "e": (2, 3)}
    ]
