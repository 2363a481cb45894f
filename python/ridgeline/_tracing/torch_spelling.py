"""PyTorch's functions, called on placeholders, as our operators of the same names."""

import sys
from typing import Any

from ridgeline import _C

RENAMED_KEYWORDS = {"train": "training"}
IGNORED_KEYWORDS = {"_stacklevel"}
# PyTorch's own names for torch.special.erf and torch.linalg.vector_norm start with these.
NAMESPACES = ("special_", "linalg_")


def _operator_name(function: Any) -> str | None:
    torch = sys.modules["torch"]
    name = getattr(function, "__name__", "")
    for spelling in (name, *(name.removeprefix(prefix) for prefix in NAMESPACES)):
        homes = (torch, torch.nn.functional, torch.Tensor, torch.special, torch.linalg)
        if spelling in _C.functions and any(
            getattr(it, spelling, None) is function for it in homes
        ):
            return spelling
    return None


def translate(function: Any, kwargs: dict[str, Any]) -> tuple[str, _C.Style, dict[str, Any]] | None:
    """The operator, its style and its keywords. None leaves Python's syntax to the placeholder."""
    name = _operator_name(function)
    if name is None:
        spelling = getattr(function, "__name__", str(function))
        if spelling.startswith("__") and not spelling.startswith(("__i", "__set")):
            return None
        # Not a TypeError, which PyTorch's `+=` and its kin would swallow.
        raise RuntimeError(
            f'PyTorch\'s {spelling} is not supported inside fuse; see "ridgeline ops"'
        )
    is_method = getattr(sys.modules["torch"].Tensor, name, None) is function
    keywords = {
        RENAMED_KEYWORDS.get(key, key): value
        for key, value in kwargs.items()
        if key not in IGNORED_KEYWORDS
    }
    if keywords.pop("inplace", False):
        name += "_"
    return name, _C.Style.method if is_method else _C.Style.function, keywords
