"""The types that signatures share."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from ridgeline._C import device, dtype, memory_format


class Array(Protocol):
    """Our Tensor, NumPy's array or PyTorch's tensor."""

    @property
    def ndim(self) -> int: ...
    def __dlpack_device__(self) -> Any: ...


Size: TypeAlias = Sequence[int]
# NumPy's and PyTorch's are taken too, but neither need be installed.
DTypeLike: TypeAlias = dtype | Any
DeviceLike: TypeAlias = device | str | Any
MemoryFormatLike: TypeAlias = memory_format | Any
