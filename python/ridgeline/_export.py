"""`export`: a kernel as a C header and a static library."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ridgeline import _C
from ridgeline._standalone import kernel_of


def export(
    function: Callable[..., Any],
    folder: str | os.PathLike[str],
    /,
    *args: Any,
    name: str | None = None,
    inputs: Mapping[str, object] | Iterable[str] = (),
    levels: Iterable[str] = (),
    **kwargs: Any,
) -> None:
    """Writes NAME.h and libNAME.a for a Kernel, or for a fused function with example arguments.

    `inputs` says what may vary, as the command's `--input` does: `{"x": "float32[*,4096]"}`. An
    array that it leaves out has its example's sizes, and varies where those of one that it names
    do. `name` is by default the function's. `levels` are processor levels, such as "x86-64-v3".
    """
    if name is None and (name := getattr(function, "__name__", None)) is None:
        raise TypeError("export: needs a name for the C function")
    if isinstance(inputs, Mapping):
        inputs = [f"{key}={getattr(it, '__name__', it)}" for key, it in inputs.items()]
    kernel = kernel_of(function, args, kwargs)
    for caveat in _C.export(kernel, _listed(inputs), name, folder, _listed(levels)):
        warnings.warn(caveat, stacklevel=2)


def _listed(texts: Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
