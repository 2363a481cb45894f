"""Finding the bytes that someone else's call reads and writes, by watching it."""

import warnings
from collections.abc import Callable
from typing import Any

from ridgeline import Tensor, _lab
from ridgeline.lab._arrays import arrays_in, memory_of


def observe_traffic(call: Callable[[], object], inputs: object) -> _lab.Traffic | None:
    """Takes the arrays in `inputs` to be read in full, and those that `call` returns to be written.

    It makes one call, and up to two more for each input that may be written. The inputs are left as
    they were. None means that nothing was seen but views, or that Ridgeline cannot hold an array.
    """
    arrays = list(arrays_in(inputs))
    tensors = _memories(arrays)
    if tensors is None:
        return None
    before = _lab.copies(tensors)
    versions = [_version(array) for array in arrays]
    try:
        returned = call()
        results = _memories(list(arrays_in(returned)))
        if results is None:
            return None
        changed = [
            tensor
            for tensor, copy, array, version in zip(tensors, before, arrays, versions, strict=True)
            if _version(array) != version or not _lab.same_bits(tensor, copy)
        ]
        # A call may write what was there already. If it does, it probably returns that input.
        suspects = [t for t in tensors if any(_lab.overlap(t, r) for r in [*changed, *results])]
        if returned is None and not changed:
            # Trying other values in the wrong array is harmless only if they are no indices.
            suspects = [tensor for tensor in tensors if tensor.dtype.is_floating_point]
        suspects = [tensor for tensor in suspects if not _lab.is_read_only(tensor)]
        overwritten = [
            tensor
            for tensor, after in zip(suspects, _lab.copies(suspects), strict=True)
            if _is_only_written(tensor, after, call, lambda: _restore(tensors, before))
        ]
    finally:
        _restore(tensors, before)

    fresh = [r for r in results if not any(_lab.overlap(r, tensor) for tensor in tensors)]
    if (results or returned is None) and not (fresh or changed or overwritten):
        return None
    read = [tensor for tensor in tensors if not any(tensor is other for other in overwritten)]
    traffic = _lab.count_traffic(read, [*fresh, *changed, *overwritten])
    return traffic if traffic.bytes_read + traffic.bytes_written > 0 else None


def _memories(arrays: list[Any]) -> list[Tensor] | None:
    try:
        tensors = [memory_of(array) for array in arrays]
    except (BufferError, RuntimeError, TypeError, ValueError):  # Complex, sparse, on a GPU...
        return None
    return tensors if all(tensor.device.type == "cpu" for tensor in tensors) else None


def _version(array: Any) -> int | None:
    """PyTorch's count of writes, which tensors made under `inference_mode` lack."""
    return None if not hasattr(array, "is_inference") or array.is_inference() else array._version


def _restore(tensors: list[Tensor], copies: list[Tensor]) -> None:
    for tensor, copy in zip(tensors, copies, strict=True):
        if not _lab.same_bits(tensor, copy):
            _lab.restore(tensor, copy)


def _is_only_written(
    tensor: Tensor, after: Tensor, call: Callable[[], object], reset: Callable[[], None]
) -> bool:
    """Whether the call leaves `after` in `tensor`, whatever that held."""
    for value in (0, 1):
        reset()
        _lab.fill(tensor, value)
        try:
            with warnings.catch_warnings(action="ignore"):
                call()
        except Exception:  # It reads the tensor, and cannot use this value.
            return False
        if not _lab.same_bits(tensor, after):
            return False
    return True
