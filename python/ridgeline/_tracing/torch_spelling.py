"""PyTorch's functions, called on placeholders, as our operators of the same names."""

import functools
import sys
from typing import Any

from ridgeline import _C

RENAMED_KEYWORDS = {"train": "training"}
IGNORED_KEYWORDS = {"_stacklevel"}
RENAMED_FUNCTIONS = {"expit": "sigmoid", "gammaln": "lgamma"}


@functools.cache
def _operator_names() -> dict[Any, str]:
    """By identity, since a function's own name may be another, such as `special_erf`."""
    torch = sys.modules["torch"]
    homes = (torch, torch.nn.functional, torch.Tensor, torch.special, torch.linalg)
    spellings = {name: name for name in _C.functions} | RENAMED_FUNCTIONS
    return {
        function: name
        for home in homes
        for spelling, name in spellings.items()
        # This one is a matrix norm for two dimensions.
        if callable(function := getattr(home, spelling, None)) and function is not torch.linalg.norm
    }


def translate(function: Any, kwargs: dict[str, Any]) -> tuple[str, _C.Style, dict[str, Any]] | None:
    """The operator, its style and its keywords. None leaves Python's syntax to the placeholder."""
    name = _operator_names().get(function)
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
        if key not in IGNORED_KEYWORDS and not (key == "out" and value is None)
    }
    if keywords.pop("inplace", False):
        name += "_"
    return name, _C.Style.method if is_method else _C.Style.function, keywords
