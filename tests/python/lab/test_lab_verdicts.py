"""Figures that would mislead, and what it takes to write and compare them."""

import functools
import json
import pickle
import sys
import types
from pathlib import Path

import numba
import numexpr
import pytest
import torch

from ridgeline import lab

READ_BLAS = """import ctypes, numpy
def blas_threads():
    paths = {it.split()[-1] for it in open("/proc/self/maps") if "blas" in it or "mkl_rt" in it}
    names = "MKL_Get_Max_Threads openblas_get_num_threads scipy_openblas_get_num_threads64_".split()
    found = [getattr(ctypes.CDLL(path), name, None) for path in paths for name in names]
    return {get() for get in found if get}
"""


def counts():
    return torch.get_num_threads(), numba.get_num_threads(), numexpr.get_num_threads()


def test_the_thread_count_reaches_other_libraries_and_is_put_back():
    before, seen = counts(), set()
    lab.benchmark(operators=["op"])(
        lambda case: case.implementation("it", lambda: seen.add(counts()))
    )
    lab.main(["--threads=1", "--iterations=1", "--no-roof"])
    lab.Timer(lambda: seen.add(counts())).timeit(1)
    assert seen == {(1, 1, 1)}
    assert counts() == before


def test_the_thread_count_reaches_blas_and_a_library_that_a_call_imports(python):
    script = """
from ridgeline import lab
before, seen = blas_threads(), []
look = "seen.append(numexpr.get_num_threads())"
lab.Timer(look, "import numexpr", globals=globals()).timeit(1)
assert seen[-1] == 1
def look():
    import numba
    seen.append((blas_threads(), numba.get_num_threads()))
lab.benchmark(operators=["op"])(lambda case: case.implementation("it", look))
lab.main(["--threads=1", "--iterations=1", "--no-roof"])
import numba
assert seen[-1] == ({1}, 1), seen
assert (blas_threads(), numba.get_num_threads()) == (before, 2)
"""
    two = dict.fromkeys(
        ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS"], "2"
    )
    python("-c", READ_BLAS + script, MKL_DYNAMIC="FALSE", **two)


def idle():
    pass


def named():
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda n: lambda: n,
        lambda n: functools.partial(abs, n),
        lambda n: [n].copy,
        lambda n: types.FunctionType(idle.__code__, {}),
    ],
)
def test_callables_of_one_name_are_not_pooled(make, rows_in):
    first = make(1)
    timed = [lab.Timer(it).timeit(1) for it in (first, make(2), first, named, named)]
    timed = pickle.loads(pickle.dumps(timed))
    assert [len(one.times) for one in lab.Measurement.merge(timed)] == [2, 1, 2]
    lab.write_results(timed, "results.json")
    name = timed[0].stmt
    assert [case for case, _ in rows_in()] == [name, f"{name}#2", "named"]
    assert f"{name}#2" in str(lab.Compare(timed))


def test_a_sub_label_names_a_callable():
    timed = [lab.Timer(lambda: 1, sub_label="same").timeit(1) for _ in range(2)]
    assert len(lab.Measurement.merge(timed)) == 1


def test_writing_many_rows_takes_less_memory_than_the_file_has_bytes(python):
    script = """import os, resource
from ridgeline import lab
timed = [lab.Measurement(9, [1e-3 + i / 7e9] * 20, lab.TaskSpec(str(i), "")) for i in range(10_000)]
peak = lambda: 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = peak()
lab.write_results(timed, "many.json")
assert peak() - before < os.path.getsize("many.json"), peak() - before
"""
    python("-c", script)


def test_two_scripts_are_compared_though_one_exits_in_a_case(python):
    Path("script.py").write_text(
        """import os, sys
from ridgeline import lab
@lab.benchmark(operators=["ends", "works"])
def declare(case):
    case.implementation("it", lambda: case.op == "ends" and "NEW" in os.environ and os._exit(3))
lab.main()"""
    )
    side = f"{sys.executable} script.py --iterations=1"
    flags = ["--threshold=1000", "--output-json=changes.json"]
    python("-m", "ridgeline", "compare", "--run", side, f"NEW=1 {side}", *flags, status=1)
    ends, works = json.loads(Path("changes.json").read_text())["ridgeline_comparison"]["cases"]
    assert (ends["verdict"], ends["failure"]) == ("newly fails", "exited with status 3")
    assert works["verdict"] == "unchanged"


def test_the_arrays_of_each_compared_process_lie_elsewhere(python):
    Path("script.py").write_text(
        """import numpy as np
from ridgeline import lab
@lab.benchmark()
def placed(case):
    with open("offsets", "a") as offsets:
        print(np.empty(1000).ctypes.data % 4096, file=offsets)
    case.implementation("it", lambda: None)
lab.main()"""
    )
    side = f"PYTHONHASHSEED=0 {sys.executable} script.py --iterations=1"
    python("-m", "ridgeline", "compare", "--run", side, side, "--threshold=1000")
    # Twenty draws from 256 places
    assert len(set(Path("offsets").read_text().split())) >= 10
