"""Functions that make tensors."""

from typing import Any, overload

from ridgeline import _C
from ridgeline._C import Generator, Tensor
from ridgeline._typing import DeviceLike, DTypeLike, Size

__all__ = [
    "arange",
    "empty",
    "empty_strided",
    "from_dlpack",
    "full",
    "manual_seed",
    "ones",
    "rand",
    "randint",
    "randn",
    "tensor",
    "zeros",
]


def _size(given: tuple[Any, ...]) -> Any:
    return given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given


def from_dlpack(array: object, /) -> Tensor:
    """A tensor that shares the memory of anything with `__dlpack__`, and keeps it alive."""
    return _C.from_dlpack(array)


def tensor(data: object, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """A copy of an array, a number or nested lists. Numbers give bool, int64 or float32."""
    return _C.tensor(dtype, device, data)


def empty(*size: int | Size, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """A tensor whose elements are not initialised. The default dtype is float32."""
    return _C.empty(dtype, device, _size(size))


def empty_strided(
    size: Size, stride: Size, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """An uninitialised tensor with these strides, in elements. They may be zero or negative."""
    return _C.empty_strided(dtype, device, size, stride)


def zeros(*size: int | Size, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros. The default dtype is float32."""
    return _C.zeros(dtype, device, _size(size))


def ones(*size: int | Size, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """A tensor of ones. The default dtype is float32."""
    return _C.ones(dtype, device, _size(size))


def full(
    size: Size, fill_value: float, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """A tensor filled with `fill_value`, whose type gives bool, int64 or float32 by default."""
    return _C.full(dtype, device, size, fill_value)


def arange(
    start: float = 0,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """A vector from `start` up to but not including `end`. A single number is the end."""
    return _C.arange(dtype, device, *((0, start) if end is None else (start, end)), step)


def rand(
    *size: int | Size,
    generator: Generator | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor of random numbers that are uniform in [0, 1)."""
    return _C.rand(dtype, device, _size(size), generator)


def randn(
    *size: int | Size,
    generator: Generator | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor of random numbers from the standard normal distribution."""
    return _C.randn(dtype, device, _size(size), generator)


@overload
def randint(
    high: int,
    /,
    size: Size,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor: ...
@overload
def randint(
    low: int,
    high: int,
    size: Size,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor: ...
def randint(  # type: ignore[misc]
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor of random integers that are uniform in [low, high). `low` may be left out."""
    if high is None or size is None:
        low, high, size = 0, low, size if high is None else high
    return _C.randint(dtype, device, low, high, size, generator)


def manual_seed(seed: int) -> Generator:
    """Seeds the default generator, sets its offset to zero, and returns it."""
    return _C.default_generator.manual_seed(seed)
