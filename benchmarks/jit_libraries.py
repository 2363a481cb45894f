#!/usr/bin/env python3
"""Wraps functions of SciPy, scikit-image and scikit-learn in `jit`, and says how each fares.

It needs `pip install scikit-image scikit-learn`. A ratio is the plain function's time over the
wrapped one's, each at its best of several calls in turn.
"""

import ctypes
import pkgutil
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ridgeline as rl

ROUNDS = 9
# The parameters of glibc's `mallopt`.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

rng = np.random.default_rng(0)
rgb, grey, other = rng.random((700, 900, 3)), *rng.random((2, 1000, 1200))
table, row = rng.normal(size=(20_000, 100)), rng.random(2_000_000) + 0.5

CALLS: dict[str, tuple[Any, ...]] = {
    "scipy.special:softmax": (table, 1),
    "scipy.special:logsumexp": (table, 1),
    "scipy.stats:zscore": (table,),
    "scipy.stats:skew": (table,),
    "scipy.stats:gmean": (grey,),
    "scipy.integrate:simpson": (row,),
    "scipy.integrate:cumulative_trapezoid": (row,),
    "scipy.optimize:rosen": (row,),
    "scipy.signal:gausspulse": (row / 1000,),
    "scipy.spatial.distance:canberra": (row, row[::-1]),
    "skimage.color:rgb2lab": (rgb,),
    "skimage.color:rgb2hsv": (rgb,),
    "skimage.exposure:adjust_sigmoid": (grey,),
    "skimage.metrics:structural_similarity": (grey * 255 // 1, other * 255 // 1),
    "skimage.restoration:denoise_tv_chambolle": (grey[:400, :400],),
    "skimage.filters:sobel": (grey,),
    "sklearn.preprocessing:scale": (table,),
    "sklearn.metrics:r2_score": (row, row[::-1]),
    "sklearn.metrics:mean_poisson_deviance": (row, row[::-1]),
    "sklearn.metrics.pairwise:rbf_kernel": (table[:1500], table[1500:3000]),
}
OPTIONS: dict[str, dict[str, Any]] = {"skimage.metrics:structural_similarity": {"data_range": 255}}


def seconds_of(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def error_of(ours: Any, theirs: Any) -> float:
    """The largest difference, as a part of the largest value. Another type or shape is infinite."""
    if type(ours) is not type(theirs) or np.shape(ours) != np.shape(theirs):
        return np.inf
    if np.result_type(ours) != np.result_type(theirs):
        return np.inf
    return float(np.max(np.abs(ours - theirs)) / np.max(np.abs(theirs)))


def measure(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[float, float]:
    plain = pkgutil.resolve_name(name)
    jitted = rl.jit(plain)
    calls: list[Callable[[], Any]] = [
        lambda: jitted(*args, **kwargs),
        lambda: plain(*args, **kwargs),
    ]
    error = error_of(*(call() for call in calls))
    ours, theirs = np.min([[*map(seconds_of, calls)] for _ in range(ROUNDS)], axis=0)
    summary = jitted.explain(*args, **kwargs).splitlines()[0].partition(": ")[2]
    print(f"{name:<42}{theirs / ours:>6.2f}x  error {error:<8.0e} {summary}", flush=True)
    return theirs / ours, error


def main() -> int:
    warnings.simplefilter("ignore")
    # Freed memory stays in the process, so that NumPy's time is not mostly page faults.
    for parameter, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
        ctypes.CDLL(None).mallopt(parameter, value)
    results = [measure(name, args, OPTIONS.get(name, {})) for name, args in CALLS.items()]
    print(f"geometric mean: {statistics.geometric_mean(ratio for ratio, _ in results):.2f}x")
    return int(not all(error < 1e-9 for _, error in results))


if __name__ == "__main__":
    sys.exit(main())
