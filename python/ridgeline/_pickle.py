"""Pickles of tensors and kernels.

A pickle names a `load_` function here and gives it a version. Both must work for ever.
"""

from typing import Any

from ridgeline import _C

VERSION = 1


def check_version(version: int, latest: int = VERSION) -> None:
    if version > latest:
        raise ValueError(
            f"the pickle has format {version}, and Ridgeline {_C.__version__} reads only up to "
            f"{latest}; upgrade Ridgeline"
        )


def load_tensor(version: int, state: dict[str, Any]) -> _C.Tensor:
    check_version(version)
    tensor = _C.read_elements(state["dtype"], state["shape"], state["strides"], state["bytes"])
    return tensor.to(state["device"]) if state["device"] != "cpu" else tensor


def load_kernel(version: int, state: dict[str, Any]) -> _C.Kernel:
    check_version(version)
    return _C.read_kernel(state)


def _reduce_tensor(tensor: _C.Tensor) -> tuple[Any, ...]:
    strides, elements = _C.write_elements(tensor)
    state = {
        "dtype": tensor.dtype,
        "device": str(tensor.device),
        "shape": tensor.shape,
        "strides": strides,
        "bytes": elements,
    }
    return load_tensor, (VERSION, state)


def _reduce_kernel(kernel: _C.Kernel) -> tuple[Any, ...]:
    return load_kernel, (VERSION, _C.write_kernel(kernel))


def install() -> None:
    for kind, reduce in ((_C.Tensor, _reduce_tensor), (_C.Kernel, _reduce_kernel)):
        kind.__reduce__ = reduce  # type: ignore[assignment]
