"""The other libraries in this process. Nothing here imports one."""

import contextlib
import ctypes
import platform
import sys
from collections.abc import Callable, Iterator
from typing import Any

import ridgeline

_NOTED_LIBRARIES = ("torch", "numpy", "numba", "numexpr", "jax", "triton")
# How long idle OpenMP threads spin. Less could put them to sleep between timed calls, and more
# delays each implementation's turn, which starts only when all threads sleep.
_SPIN_MILLISECONDS = 2


def loaded_torch() -> Any:
    """PyTorch if the program has imported it, or else None."""
    return sys.modules.get("torch")


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Gives PyTorch this many threads for a while."""
    torch = loaded_torch()
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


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
    """Gives Ridgeline and PyTorch the smaller of their two thread counts for a while."""
    before = ridgeline.get_num_threads()
    count = min(before, (loaded_torch() or ridgeline).get_num_threads())
    ridgeline.set_num_threads(count)
    try:
        with torch_threads(count), _brief_spinning():
            yield
    finally:
        ridgeline.set_num_threads(before)


def begin_case() -> None:
    """Does for PyTorch and NumPy what the lab has done for Ridgeline: sets threads and seeds."""
    if torch := loaded_torch():
        torch.set_num_threads(ridgeline.get_num_threads())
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
