"""`jit` beside other libraries, threads and processes, and the memory that it needs."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import greenlet
import numpy as np
import pandas as pd
import pytest
import scipy.ndimage
import scipy.sparse
import xarray as xr
from jitting import X, assert_same, counts

import ridgeline as rl


@rl.jit
def anomaly(x):
    return (x - x.mean(axis=0)) * 2 + 1


def plain_anomaly(x):
    return (x - x.mean(axis=0)) * 2 + 1


def test_scipy_gets_plain_arrays():
    identity = scipy.sparse.eye(200, format="csr")

    def function(x):
        blurred = scipy.ndimage.maximum_filter(x * 2, 3)
        left = identity @ (blurred + 1)
        return (x + 1) @ identity - left

    assert_same(function, X)
    assert counts(function, X)[0] == 3


def test_pandas_keeps_its_labels():
    frame = pd.DataFrame(X, index=pd.date_range("2020", periods=200)).add_prefix("c")
    pd.testing.assert_frame_equal(anomaly(frame), plain_anomaly(frame))

    def mixed(frame, x):
        y = x * 2
        return frame.where(y > 0) + y, y * frame, pd.Series(y[0] + 1)

    for ours, theirs in zip(rl.jit(mixed)(frame, X), mixed(frame, X), strict=True):
        assert ours.equals(theirs)


def test_a_write_to_a_frames_own_array_shows_in_the_frame():
    def function(x, frame):
        x += 1
        return frame * 2

    x = X.copy()
    assert rl.jit(function)(x, pd.DataFrame(x, copy=False)).equals(pd.DataFrame(X * 2 + 2))


def noting(texts):
    """`plain_anomaly` under `jit`, which also notes what `explain` says of each call."""
    return lambda x: texts.append(anomaly.explain(x)) or anomaly(x)


def test_xarray_keeps_its_labels_and_fuses_through_apply_ufunc():
    field = xr.DataArray(X, {"time": range(200), "place": range(200, 400)}, name="heat")
    xr.testing.assert_identical(anomaly(field), plain_anomaly(field))
    texts = []
    xr.testing.assert_identical(xr.apply_ufunc(noting(texts), field), plain_anomaly(field))
    assert "4 operations fused into 1 kernel" in texts[0]


def test_dasks_blocks_are_fused():
    blocks, texts = da.from_array(np.tile(X, 4), X.shape), []
    for function in (anomaly, noting(texts)):
        result = blocks.map_blocks(function, meta=X[:0]).compute(scheduler="threads")
        np.testing.assert_array_equal(result, np.tile(plain_anomaly(X), 4))
    assert sum("4 operations fused into 1 kernel" in it for it in texts) == 4


def test_threads_share_a_function_and_its_argument():
    @rl.jit
    def function(x, steps):
        for _ in range(steps):
            x = np.sort(x * 1 + 1) if steps % 3 == 0 else x * 1 + 1
        return x

    def check(steps):
        assert type(X) is np.ndarray
        return np.array_equal(function(X, steps), function.__wrapped__(X, steps))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(check, [*range(20)] * 5))
    finally:
        sys.setswitchinterval(interval)


def test_another_thread_sees_the_values_of_an_array_that_is_pending():
    published, seen = [], []

    def read():
        while not published:
            pass
        seen.append(np.array(published[0]))

    @rl.jit
    def function(x):
        published.append(x * 2 + 1)
        while not seen:
            x = x + 0

    reader = threading.Thread(target=read)
    reader.start()
    function(X)
    reader.join()
    np.testing.assert_array_equal(seen[0], X * 2 + 1)


def test_greenlets_that_switch_inside_the_function():
    main, results = greenlet.getcurrent(), {}

    @rl.jit
    def function(x, steps):
        for _ in range(steps):
            x = x * 1 + 1
            main.switch()
        results[steps] = x * 2

    tasks = {steps: greenlet.greenlet(function) for steps in (2, 5, 1, 4, 3)}
    for steps, task in tasks.items():
        task.switch(X, steps)
    while any(tasks.values()):
        for task in filter(None, tasks.values()):
            task.switch()
    for steps in tasks:
        np.testing.assert_array_equal(results[steps], (X + steps) * 2)
    assert counts(anomaly, X) == (4, 1)


def test_an_interrupt_leaves_whole_steps_behind(run_python):
    program = """
        import signal, numpy as np, ridgeline as rl

        @rl.jit
        def count(x):
            while True:
                x += 1

        x = np.zeros(200_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(20):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            try:
                count(x)
            except KeyboardInterrupt:
                assert x.min() == x.max()
        print(x[0] > 100)
    """
    assert run_python(program) == "True"


def test_a_fork_inside_the_function(run_python):
    program = """
        import os, warnings, numpy as np, ridgeline as rl
        warnings.simplefilter("ignore", DeprecationWarning)

        @rl.jit
        def function(x):
            y = x * 2
            child = os.fork()
            total = (y + 1).sum()
            if child == 0:
                os._exit(int(total != 3 * len(x)))
            return total, os.waitpid(child, 0)[1]

        print(*function(np.ones(1_000_000)))
    """
    assert run_python(program) == "3000000.0 0"


def test_importing_needs_no_numpy(run_python):
    assert run_python("import sys, ridgeline; print('numpy' in sys.modules)") == "False"


class Filter:
    def __init__(self, gain):
        self.gain = gain
        self.fast = rl.jit(self.apply)

    def apply(self, x):
        return x * self.gain + 1


def test_pickles():
    @rl.jit
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    def reloaded(value):
        return pickle.loads(pickle.dumps(value))

    assert reloaded(anomaly) is anomaly
    assert reloaded(rl.jit(plain_anomaly)).__wrapped__ is plain_anomaly
    np.testing.assert_array_equal(reloaded(power)(X, 3), X**3)
    assert counts(reloaded(power), X, 3) == (2, 1)
    for twin in (reloaded(Filter(2)), copy.deepcopy(Filter(2))):
        twin.gain = 3
        np.testing.assert_array_equal(twin.fast(X), X * 3 + 1)


def test_the_stored_pickle_of_format_1():
    stored = pickle.loads((Path(__file__).parent / "data" / "jitted_v1.pickle").read_bytes())
    assert isinstance(stored["by name"], rl.Jitted)
    assert stored["by name"](5)[2] == 1
    if stored["python"] == sys.implementation.cache_tag:
        np.testing.assert_array_equal(pickle.loads(stored["by code"])(X), X * 2 + 1)


def test_a_pickle_from_another_python_or_a_later_format_says_so():
    load, (version, python, code) = rl.jit(lambda x: x).__reduce__()
    with pytest.raises(RuntimeError, match="runs only in cpython-27"):
        load(version, "cpython-27", code)
    with pytest.raises(ValueError, match="upgrade Ridgeline"):
        load(version + 1, python, code)


PEAK = """
    import ctypes, re, numpy as np, ridgeline as rl
    ctypes.CDLL(None).mallopt(-3, 1 << 16)  # Freed arrays then leave the process at once.

    def function(x, i):
        {body}

    def resident(kind):
        return int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

    call = {decorator}(function)
    call(np.ones(1 << 18), np.arange(1 << 18))
    x, i = np.ones(1 << 22), np.arange(1 << 22)
    before = resident("VmRSS")
    result = call(x, i)
    print(resident("VmHWM") - before)
"""


@pytest.mark.parametrize(
    "body",
    [
        "return np.sort(x) * 2 + 1",
        "return np.sort(x).reshape(-1, 4).sum(1), np.sort(x)[0]",
        "return sum(np.sort(x) for _ in range(6))",
        "return x.cumsum()",
        "x[i] = 2",
        "x[1:] = x[:-1]",
        "x[x > 0] = x * 2",
        "return [x := np.roll(x.cumsum(), 1) - x.cumsum()[::-1] for _ in range(2)][-1]",
        "y = x.copy(); y[1:-1] += y[2:] + y[:-2] - 2 * y[1:-1]; y[1:] += y[:-1] * 2; return y",
    ],
)
def test_the_peak_of_memory_is_about_numpys(body, run_python):
    theirs, ours = (int(run_python(PEAK.format(body=body, decorator=it))) for it in ("", "rl.jit"))
    assert ours <= 1.1 * theirs + 2048  # In KiB. The addend is for code that is compiled late.


def test_partial_sums_stay_within_a_tenth_of_the_arrays():
    def total(x):
        return x.sum(0)

    # Both would have 8 MiB of partial sums.
    assert counts(total, np.ones((4096, 8192), np.uint8)) == (0, 0)
    assert counts(total, np.ones((4096, 8192), np.float32)) == (1, 1)
    # Those of a pooling are never all held.
    assert counts(lambda x: x.sum((1, 3)), np.ones((1000, 2, 1000, 2), np.uint8)) == (1, 1)


def test_a_long_loop_keeps_memory_flat(run_python):
    program = """
        import resource, numpy as np, ridgeline as rl

        @rl.jit
        def relax(x, steps):
            for step in range(steps):
                x = x * 0.5 + step
                x[1:] -= x[:-1] * 0.1
            return x

        def peak_after(steps):
            relax(np.ones(20_000), steps)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        assert "too little" not in relax.explain(np.ones(20_000), 1000)
        print(-peak_after(1000) + peak_after(100_000))
    """
    assert int(run_python(program)) < 512
