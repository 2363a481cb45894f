"""`save` and `load`: kernels in files that need no Python."""

import os
from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._standalone import kernel_of
from ridgeline._torchscript import ModuleKernel


def save(
    function: Callable[..., Any], path: str | os.PathLike[str], /, *args: Any, **kwargs: Any
) -> None:
    """Writes a graph file of a Kernel, or of a fused function for calls like this example.

    The saved kernel takes the function's arrays and numbers, in the order of its parameters. An
    array must have the example's dtype and rank, and its sizes may vary. Other arguments are fixed,
    and the arrays that the function captures are stored as weights.
    """
    if isinstance(function, _C.Kernel | ModuleKernel) and (args or kwargs):
        raise TypeError("save: a compiled kernel takes no example arguments")
    _C.save(kernel_of(function, args, kwargs), path)


def load(path: str | os.PathLike[str], /) -> _C.Kernel:
    """Reads a graph file, and runs no code from it. Errors give the file, line and column."""
    return _C.load(path)
