"""Finding the bytes that someone else's call reads and writes, by watching it work on copies."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ridgeline import Tensor, _lab
from ridgeline.lab._arrays import (
    arrays_in,
    copied,
    is_array,
    memory_of,
    reachable_arrays,
)


def observe_call(
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object] | None = None,
    held: Sequence[Any] = (),
) -> _lab.Traffic | None:
    """`observe_traffic` for a call whose inputs are its arguments."""
    if is_array(owner := getattr(function, "__self__", None)):
        method = getattr(type(owner), function.__name__, None)
        if method is None:
            return None
        function, arguments = method, (owner, *arguments)
    inputs = (function, tuple(arguments), dict(keywords or {}))
    return observe_traffic(lambda given: given[0](*given[1], **given[2]), inputs, held)


def observe_traffic(
    call: Callable[[Any], object], inputs: object, held: Sequence[Any] = ()
) -> _lab.Traffic | None:
    """Takes the arrays in `inputs` to be read in full, and those that `call` returns to be written.

    `call` is given `inputs` with copies in place of those arrays: once, and up to twice more for
    each input that may be written. `inputs` should include the functions that it calls. `held` are
    further arrays that it reads. None means that nothing was seen but views, or that the call could
    not be made on copies.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            traffic = _watch(call, inputs, held)
    except Exception:  # If the call itself is at fault, it will raise this again when it is timed.
        return None
    return traffic if traffic and traffic.bytes_read + traffic.bytes_written > 0 else None


def _watch(
    call: Callable[[Any], object], inputs: object, held: Sequence[Any]
) -> _lab.Traffic | None:
    originals = _memories(inputs)
    weights = _memories(list(held))
    given = copied(inputs)
    arrays, tensors = list(arrays_in(given)), _memories(given)
    versions = [_version(array) for array in arrays]
    returned = call(given)
    results = _memories(returned)
    changed = [
        tensor
        for tensor, original, array, version in zip(
            tensors, originals, arrays, versions, strict=True
        )
        if _version(array) != version or not _lab.same_bits(tensor, original)
    ]

    def may_be_written(tensor: Tensor) -> bool:
        if returned is None and not changed:
            # Trying other values in the wrong array is harmless only if they are no indices.
            return tensor.dtype.is_floating_point
        # A call may write what was there already. If it does, it probably returns that input.
        return _overlaps(tensor, [*changed, *results])

    suspects = [
        i
        for i, tensor in enumerate(tensors)
        if may_be_written(tensor)
        and not _lab.is_read_only(tensor)
        and not _overlaps(tensor, originals)  # Another library's array is not copied.
    ]
    if suspects and _reaches_other_arrays(inputs):
        suspects = []  # The call might pass our made-up values on to an array of the user's.
    overwritten = [tensors[i] for i in suspects if _is_only_written(call, inputs, i, tensors[i])]

    fresh = [result for result in results if not _overlaps(result, [*tensors, *weights])]
    if (results or returned is None) and not (fresh or changed or overwritten):
        return None
    read = [tensor for tensor in tensors if not any(tensor is other for other in overwritten)]
    # A weight that is also an input has been counted as its copy.
    read += [weight for weight in weights if not _overlaps(weight, originals)]
    return _lab.count_traffic(read, [*fresh, *changed, *overwritten])


def _memories(value: object) -> list[Tensor]:
    """Raises for an array that Ridgeline cannot hold, such as a complex or a sparse one."""
    tensors = [memory_of(array) for array in arrays_in(value)]
    if any(tensor.device.type != "cpu" for tensor in tensors):
        raise ValueError("bytes are counted only on the CPU")
    return tensors


def _overlaps(tensor: Tensor, others: list[Tensor]) -> bool:
    return any(_lab.overlap(tensor, other) for other in others)


def _version(array: Any) -> int | None:
    """PyTorch's count of writes, which tensors made under `inference_mode` lack."""
    return None if not hasattr(array, "is_inference") or array.is_inference() else array._version


def _reaches_other_arrays(inputs: object) -> bool:
    known = {id(array) for array in arrays_in(inputs)}
    return any(id(array) not in known for array in reachable_arrays(inputs))


def _is_only_written(
    call: Callable[[Any], object], inputs: object, position: int, after: Tensor
) -> bool:
    """Whether the call leaves `after` in the input array at `position`, whatever that held."""
    for value in (0, 1):
        given = copied(inputs)
        tensor = _memories(given)[position]
        _lab.fill(tensor, value)
        try:
            call(given)
        except Exception:  # It reads the tensor, and cannot use this value.
            return False
        if not _lab.same_bits(tensor, after):
            return False
    return True
