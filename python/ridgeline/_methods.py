"""The methods that only call other methods, for tensors and placeholders alike."""

import builtins
from collections.abc import Callable
from typing import Any, TypeVar

from ridgeline import _C

Self = TypeVar("Self")


def _conversion(target: object) -> Callable[[Self], Self]:
    def convert(self: Any) -> Any:
        return self.to(target)

    convert.__doc__ = f"The same as `to({target!r})`."
    return convert


class Shorthands:
    __slots__ = ()

    bool = _conversion(_C.bool)
    byte = _conversion(_C.uint8)
    char = _conversion(_C.int8)
    short = _conversion(_C.int16)
    int = _conversion(_C.int32)
    long = _conversion(_C.int64)
    half = _conversion(_C.float16)
    bfloat16 = _conversion(_C.bfloat16)
    float = _conversion(_C.float32)
    double = _conversion(_C.float64)
    cpu = _conversion("cpu")

    def cuda(self: Self, device: Any = None) -> Self:
        """This tensor on a GPU, given by name or index. Without one, it stays on any GPU it has."""
        tensor: Any = self
        if device is None:
            device = tensor.device if tensor.is_cuda else "cuda"
        moved: Self = tensor.to(f"cuda:{device}" if isinstance(device, builtins.int) else device)
        return moved

    @property
    def is_cuda(self: Any) -> builtins.bool:
        """Whether the memory is a GPU's."""
        return bool(self.device.type == "cuda")

    @property
    def T(self: Self) -> Self:
        """A view with the dimensions reversed."""
        tensor: Any = self
        reversed_view: Self = _C.functions["permute"](tensor, tuple(range(tensor.ndim))[::-1])
        return reversed_view

    def detach(self: Self) -> Self:
        """This tensor, which never has a gradient."""
        return self

    def dim(self: Any) -> builtins.int:
        """The number of dimensions."""
        return int(self.ndim)

    def element_size(self: Any) -> builtins.int:
        """The bytes in one element."""
        return int(self.dtype.itemsize)

    def is_floating_point(self: Any) -> builtins.bool:
        """Whether the dtype is a floating one."""
        return bool(self.dtype.is_floating_point)


def _to_array(self: _C.Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """NumPy falls back on this for the dtypes that the buffer protocol lacks."""
    return self.numpy().__array__(dtype, copy=copy)


def _format(self: _C.Tensor, spec: str) -> str:
    return format(self.item() if self.ndim == 0 else repr(self), spec)


def install() -> None:
    """Copies the shorthands into Tensor, which is defined in C++ and cannot inherit them."""
    methods = {name: it for name, it in vars(Shorthands).items() if not name.startswith("_")}
    for name, method in {**methods, "__array__": _to_array, "__format__": _format}.items():
        setattr(_C.Tensor, name, method)
