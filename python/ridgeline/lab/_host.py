"""The other libraries in this process. Nothing here imports one."""

import contextlib
import ctypes
import platform
import sys
from collections.abc import Callable, Iterator
from typing import Any

import ridgeline

_NOTED_LIBRARIES = ("torch", "numpy", "scipy", "numba", "numexpr", "jax", "triton")
# Numba resets OpenMP's count, which is PyTorch's, when it is first asked for its own. So PyTorch's
# is read first and set last.
_THREADED_LIBRARIES = ("numba", "numexpr", "torch")
# How long idle OpenMP threads spin. Less could put them to sleep between timed calls, and more
# delays each implementation's turn, which starts only when all threads sleep.
_SPIN_MILLISECONDS = 2

_former_counts: list[dict[str, int]] = [{}]
"""What each open `threads` will put back."""


def loaded_torch() -> Any:
    """PyTorch if the program has imported it, or else None."""
    return sys.modules.get("torch")


def _loaded_pools() -> dict[str, Any]:
    """The loaded libraries whose thread counts only Python can set. The C++ side sets BLAS's."""
    return {name: module for name in _THREADED_LIBRARIES if (module := sys.modules.get(name))}


def set_threads(count: int) -> None:
    """Gives each loaded library this many threads, until the enclosing `threads` ends."""
    pools = _loaded_pools()
    for name, module in reversed(pools.items()):
        _former_counts[-1].setdefault(name, module.get_num_threads())
    for name, module in pools.items():
        allowed = min(count, module.config.NUMBA_NUM_THREADS) if name == "numba" else count
        if module.get_num_threads() != allowed:
            module.set_num_threads(allowed)


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    """Gives PyTorch, Numba and NumExpr this many threads for a while."""
    former: dict[str, int] = {}
    _former_counts.append(former)
    try:
        set_threads(count)
        yield
    finally:
        _former_counts.pop()
        for name, before in former.items():
            sys.modules[name].set_num_threads(before)


@contextlib.contextmanager
def _brief_spinning() -> Iterator[None]:
    """Shortens the spinning of LLVM's or Intel's OpenMP threads from its default of 200 ms."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "kmp_set_blocktime"):
        yield
        return
    before = process.kmp_get_blocktime()
    process.kmp_set_blocktime(min(before, _SPIN_MILLISECONDS))
    try:
        yield
    finally:
        process.kmp_set_blocktime(before)


@contextlib.contextmanager
def threads_for_rounds() -> Iterator[None]:
    """Gives all libraries the smaller of Ridgeline's and PyTorch's thread counts for a while."""
    before = ridgeline.get_num_threads()
    count = min(before, (loaded_torch() or ridgeline).get_num_threads())
    ridgeline.set_num_threads(count)
    try:
        with threads(count), _brief_spinning():
            yield
    finally:
        ridgeline.set_num_threads(before)


def follow_our_threads() -> None:
    """Gives Ridgeline's thread count to other libraries, such as one that a case has imported."""
    set_threads(ridgeline.get_num_threads())


def begin_case() -> None:
    """Does for other libraries what the lab has done for Ridgeline: sets threads and seeds."""
    follow_our_threads()
    if torch := loaded_torch():
        torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)


def synchronizer() -> Callable[[], object] | None:
    """What waits for PyTorch's accelerator, if there is one."""
    torch = loaded_torch()
    return torch.accelerator.synchronize if torch and torch.accelerator.is_available() else None


def versions() -> list[tuple[str, str]]:
    """Notes for a results file."""
    loaded = [name for name in _NOTED_LIBRARIES if sys.modules.get(name)]
    return [
        ("python", platform.python_version()),
        *((name, str(sys.modules[name].__version__)) for name in loaded),
    ]
