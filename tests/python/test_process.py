"""Imports, threads, forks and exits, each in a process of its own where that matters."""

import concurrent.futures
import ctypes.util
import os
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


FORKING = """
    import os, warnings
    import ridgeline as rl
    warnings.simplefilter("ignore")  # Python's, about forking with threads.
    def draw(**options):
        mask = rl.fuse(lambda x: rl.dropout(x))(rl.ones(64), **options).tolist()
        return hash((*mask, *rl.rand(2, **options).tolist()))
    def in_child(work):
        if os.fork() == 0:
            work()
            os._exit(0)
        assert os.wait()[1] == 0
    def show(**options):
        print(draw(**options), flush=True)
    def show_family():
        in_child(lambda: (in_child(show), in_child(show), show()))
        in_child(show)
        in_child(show)
        show()
"""


def test_forked_children_draw_apart_and_each_run_differs(run_python):
    draws = [it for _ in range(2) for it in run_python(FORKING + "    show_family()").split()]
    assert len(set(draws)) == len(draws) == 12


def test_children_of_a_seeded_parent_draw_apart_and_repeat_with_the_seed(run_python):
    code = FORKING + "    for _ in range(2): rl.manual_seed(7), show_family()"
    draws = run_python(code).split()
    assert len(set(draws[:5])) == 5 and draws[:6] == draws[6:] and draws == run_python(code).split()
    # The first child, like the parent, has the values that the seed gives without any fork.
    assert draws[2] == draws[5] == run_python(FORKING + "    rl.manual_seed(7), show()")


def test_a_child_gets_the_stream_that_it_asks_for(run_python):
    code = """
    generator = rl.Generator(7)
    in_child(lambda: (rl.manual_seed(7), show()))
    in_child(lambda: show(generator=generator))
    show(generator=generator)
    """
    draws = run_python(FORKING + code).split()
    assert draws == draws[:1] * 3


@pytest.mark.parametrize(
    ("openmp", "ours", "expected"),
    [
        ("1", "", 1),
        (" 5 ,2", "", 5),
        ("9999", "", 1024),
        ("1", "3", 3),
        *((unreadable, "", None) for unreadable in ("0", "-1", "2x", "many")),
    ],
)
def test_the_thread_count_follows_the_environment(run_python, openmp, ours, expected):
    def count(openmp):
        code = "import ridgeline; print(ridgeline.get_num_threads())"
        return int(run_python(code, OMP_NUM_THREADS=openmp, RIDGELINE_NUM_THREADS=ours))

    assert count(openmp) == (expected or count(""))


THREADS_AND_MASKS = """
    import os, pathlib
    import ridgeline as rl
    count, main = rl.get_num_threads(), os.sched_getaffinity(0)
    rl.set_num_threads(2)
    rl.ones(1 << 24)
    def workers():
        tasks = pathlib.Path("/proc/self/task").iterdir()
        return [int(it.name) for it in tasks if (it / "comm").read_text() == "ridgeline\\n"]
    while not workers():
        pass
    assert os.sched_getaffinity(0) == main
    print(len(main), count, len(os.sched_getaffinity(workers()[0])))
"""
PROCESSORS = len(os.sched_getaffinity(0))
BINDING = {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads"}


@pytest.mark.skipif(PROCESSORS < 2, reason="binding changes nothing on one processor")
@pytest.mark.parametrize("first", ["", "import ridgeline; ridgeline.ones(1 << 14)"])
@pytest.mark.parametrize(
    "binds",
    [
        "import torch; torch.ones(1 << 22).sum()",
        f"import ctypes; ctypes.CDLL({ctypes.util.find_library('gomp')!r}).omp_get_max_threads()",
    ],
    ids=["PyTorch's", "GCC's"],
)
def test_our_threads_stay_free_when_openmp_binds_the_main_one(run_python, first, binds):
    _, count, mask = run_python(THREADS_AND_MASKS).split()
    code = f"\n    {first}\n    {binds}" + THREADS_AND_MASKS
    assert run_python(code, **BINDING).split() == ["1", count, mask]


def test_our_threads_keep_within_the_users_own_mask(run_python):
    code = """
    import os
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    import torch
    torch.ones(1 << 22).sum()"""
    assert run_python(code + THREADS_AND_MASKS, **BINDING) == "1 1 1"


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


@pytest.mark.parametrize(
    "append",
    ["torch.compile(append, backend=backend, dynamic=True)", "rl.fuse(append)"],
    ids=["PyTorch allocates", "we allocate"],
)
def test_a_growing_result_leaves_memory_flat(run_python, append):
    code = f"""
        import pathlib, resource, torch
        import ridgeline as rl
        from ridgeline.torch_backend import backend
        def resident():
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
            return pages * resource.getpagesize() >> 20
        def append(cache, row):
            return torch.cat([cache, row * 2], 1)
        append, row = {append}, torch.ones(4, 1, 1024)
        cache = append(append(torch.ones(4, 8, 1024), row), row)
        before = most = resident()
        while cache.nbytes < 12 << 20:
            cache = append(cache, row)
            most = max(most, resident())
        print(most - before)
    """
    assert int(run_python(code)) < 100  # MiB. A block left behind at each step would take 4,000.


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
