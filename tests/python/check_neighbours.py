"""Checks an installed package beside others that bring an LLVM, a SLEEF or a zstd of their own."""

import subprocess
import sys


def ridgeline():
    import numpy as np

    import ridgeline as rl
    import ridgeline.lab

    x = np.linspace(0, 1, 100_000) + len(done)
    # `tan` is SLEEF's. Each call has a new power, so that LLVM compiles again.
    fused = rl.fuse(lambda x: np.tan(x) * x ** (len(done) + 2))
    np.testing.assert_allclose(fused(x), np.tan(x) * x ** (len(done) + 2), rtol=1e-13)
    try:
        rl.add(rl.ones(2), rl.ones(3))
    except ValueError as error:
        assert "add" in str(error)
    else:
        raise AssertionError("an error was lost")


def torch():
    import torch

    x = torch.linspace(0, 1, 1000, dtype=torch.float64)
    torch.testing.assert_close(x.tan(), x.sin() / x.cos())
    if "ridgeline" in done:
        compiled = torch.compile(lambda x: x.tan() * 2 + 1, backend="ridgeline")
        torch.testing.assert_close(compiled(x), x.tan() * 2 + 1)


def numba():
    import numba

    assert numba.njit(lambda x: x * 2 + 1)(20) == 41


def jax():
    import jax

    assert jax.jit(lambda x: x * 2 + 1)(20) == 41


def zstandard():
    import zstandard

    assert zstandard.decompress(zstandard.compress(b"ridge" * 100)) == b"ridge" * 100


done = []
if sys.argv[1:]:
    for step in sys.argv[1:]:
        globals()[step]()
        done.append(step)
else:
    others = ["torch", "numba", "jax", "zstandard"]
    orders = [order for it in others for order in (["ridgeline", it], [it, "ridgeline"])]
    for order in (*orders, ["ridgeline", *others], [*others, "ridgeline"]):
        # The first works again once the others are loaded.
        subprocess.run([sys.executable, __file__, *order, order[0]], check=True)
    print(f"the package works before and after {', '.join(others)}")
