"""Helpers for the tests of `fuse`, whose oracle is the undecorated function.

They need no PyTorch, since the test of the wheel runs without it.
"""

import numpy as np

import ridgeline as rl


class Counted(rl.Fused):
    """Notes each trace in `traces`, without the function's knowing."""

    def _trace(self, /, *args, **kwargs):
        self.traces.append(1)
        return super()._trace(*args, **kwargs)


def counting(function):
    """The fused function, and a list that grows with each trace."""
    fused = Counted(function)
    fused.traces = []
    return fused, fused.traces


def assert_alike(ours, theirs, rtol=0):
    """The same types, structure, dtypes, shapes and values, and the same signs of zeros."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert_alike(list(ours.items()), list(theirs.items()), rtol)
    elif isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_alike(a, b, rtol)
    elif hasattr(theirs, "__array__") or isinstance(theirs, float):
        a, b = (np.asarray(it.detach() if hasattr(it, "detach") else it) for it in (ours, theirs))
        if b.dtype.kind != "f":
            np.testing.assert_array_equal(a, b, strict=True)
            return
        np.testing.assert_allclose(a, b, rtol=rtol, atol=0, strict=True)
        np.testing.assert_array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]))
    else:
        assert ours == theirs


def _copy(argument):
    if isinstance(argument, np.ndarray):
        return argument.copy("K")
    return argument.clone() if hasattr(argument, "clone") else argument


def assert_same_calls(function, *calls, rtol=0):
    """Makes the calls in turn, twice over, and returns how many traces they needed."""
    fused, traces = counting(function)
    for arguments in calls * 2:
        ours, theirs = [*map(_copy, arguments)], [*map(_copy, arguments)]
        with np.errstate(all="ignore"):
            assert_alike([fused(*ours), ours], [function(*theirs), theirs], rtol)
    return len(traces)
