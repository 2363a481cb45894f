"""NVIDIA GPUs: counting them, choosing a stream, and waiting."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ridgeline import _C
from ridgeline._typing import DeviceLike

__all__ = ["current_device", "device_count", "is_available", "stream", "synchronize"]


def current_device() -> int:
    """The index of the GPU that "cuda" names, which this thread chose in PyTorch, CuPy or CUDA."""
    return _C.current_device().index or 0


def device_count() -> int:
    """The number of GPUs; 0 if there is no driver."""
    return _C.device_count()


def is_available(device: DeviceLike = "cuda") -> bool:
    """Whether tensors can be made on this GPU."""
    return _C.is_available(_C.device(device))


def synchronize(device: DeviceLike = "cuda") -> None:
    """Waits for all work on a GPU. Raises RuntimeError if any divided an integer by zero."""
    _C.synchronize(_C.device(device))


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    if not isinstance(stream, int) or stream < 0:
        raise TypeError(f"stream: needs a CUDA stream or its handle, not {stream!r}")
    return stream


@contextlib.contextmanager
def stream(stream: object, device: DeviceLike = "cuda") -> Iterator[None]:
    """Queues this thread's work on a stream of PyTorch's or CuPy's, or on a raw handle.

    A call that has a torch.Tensor on the GPU follows PyTorch's stream.
    """
    with contextlib.closing(_C.StreamScope(_C.device(device), _handle_of(stream))):
        yield
