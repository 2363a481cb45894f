"""Imports, threads, forks and exits, each in a process of its own where that matters."""

import concurrent.futures
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import ridgeline as rl

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


def test_it_needs_neither_numpy_nor_torch(run_python):
    code = """
        import pickle, sys
        sys.modules["numpy"] = sys.modules["torch"] = None
        import ridgeline as rl
        fused = pickle.loads(pickle.dumps(rl.fuse(lambda x, n: x[1:].to(float) * n)))
        print(fused(rl.arange(3), 2).tolist())
    """
    assert run_python(code) == "[2.0, 4.0]"


@pytest.mark.parametrize("imports", ["ridgeline, numba, torch", "torch, numba, ridgeline"])
def test_it_lives_beside_other_users_of_llvm(run_python, imports):
    code = f"""
        import {imports}
        x = ridgeline.add(torch.ones(1), 1).numpy()
        print(ridgeline.neg(numba.njit(lambda a: a[0] * 2)(x)).item())
    """
    assert run_python(code) == "-4.0"


def test_a_forked_child_compiles_and_uses_threads(run_python):
    code = """
        import os, warnings
        import ridgeline as rl
        warnings.simplefilter("ignore")  # Python's, about forking with threads.
        rl.set_num_threads(2)
        x = rl.ones(1 << 22) + 1
        if os.fork() == 0:
            os._exit(int((x * x - x)[-1].item()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code) == "2"


def test_exit_is_clean_with_busy_daemon_threads_and_live_exports(run_python):
    code = """
        import threading, numpy
        import ridgeline as rl
        x = rl.from_dlpack(numpy.ones(1 << 18))
        kept = numpy.from_dlpack(x), x.__dlpack__()
        started = threading.Event()
        def work():
            while True:
                x + x
                started.set()
        threading.Thread(target=work, daemon=True).start()
        print(started.wait())
    """
    assert run_python(code) == "True"


def test_joining_a_growing_list_leaves_memory_flat(run_python):
    code = """
        import pathlib
        import ridgeline as rl
        def peak_after(lengths):
            for length in lengths:
                assert rl.cat([rl.ones(1)] * length).shape == (length,)
            status = pathlib.Path("/proc/self/status").read_text()
            return int(status.partition("VmHWM:")[2].split()[0])
        before = peak_after(range(1, 700))
        print((peak_after(range(700, 1200)) - before) >> 10)
    """
    assert int(run_python(code)) < 50  # MiB. Keeping a graph for each length would take 200.


def test_large_work_releases_the_gil():
    x, go, ran = rl.ones(1 << 22), threading.Event(), []
    x + x  # Compiling would release it too.
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only a release lets the other thread run.
    try:
        other.start()
        go.set()
        for _ in range(2000):
            if not ran:
                x + x
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_fused_function():
    fused = rl.fuse(lambda x, n: x * n + x)

    def check(n):
        x = np.arange(n * 5000).astype(["f4", "f8", "i8"][n % 3])
        return np.array_equal(fused(x, n), x * n + x)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(60)))


def test_a_trace_leaves_other_threads_eager():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        fused = rl.fuse(lambda x: x * pool.submit(lambda: (rl.ones(1) + 2).item()).result())
        assert fused(rl.ones(1)).item() == 3


def test_the_command():
    def run(*words):
        command = [sys.executable, "-m", "ridgeline", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert run("--version").stdout == f"ridgeline {rl.__version__}\n"
    assert run("fuzz", "neg", "--cases", "2").returncode == 0
    assert run("nonsense").returncode != 0


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_examples_check_themselves(path):
    subprocess.run([sys.executable, path], check=True, timeout=120)
