"""Helpers for the tests of `jit`, whose oracle is the undecorated function."""

import copy
import re
import warnings

import numpy as np
from fusing import assert_alike

import ridgeline as rl

# Large enough to be deferred. Sums of these values are exact in any order.
X = np.arange(200.0 * 200).reshape(200, 200) % 17 - 5
X.flags.writeable = False


def counts(function, *args, **kwargs):
    """How many operations one call fuses, and into how many kernels."""
    found = re.search(
        r"([\d,]+) operations? fused into ([\d,]+)", rl.jit(function).explain(*args, **kwargs)
    )
    return tuple(int(it.replace(",", "")) for it in found.groups()) if found else (0, 0)


def outcome(function, args):
    args = copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            return [function(*args), args]
    except Exception as error:
        return [repr(error), args]


def assert_same(function, *args, rtol=0):
    """Two calls return or raise what the function does, and write the same to their arguments."""
    jitted = rl.jit(function)
    for _ in range(2):
        assert_alike(outcome(jitted, args), outcome(function, args), rtol)
