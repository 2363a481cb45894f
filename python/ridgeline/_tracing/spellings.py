"""Each array library's `Spelling`. NumPy and PyTorch are optional, so theirs load on first use."""

import functools
from collections.abc import Callable
from typing import Any

from ridgeline import _C, _factories
from ridgeline._tracing import factories
from ridgeline._tracing.placeholders import Placeholder
from ridgeline._tracing.tracer import Spelling, record


def _apply_syntax(name: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    return record(name + "_" * in_place, *operands)


def _translate(function: Any) -> Callable[..., Any] | None:
    """Only our factories need translating, since our operators call the tracer themselves."""
    name = getattr(function, "__name__", "")
    if name in factories.BY_NAME and function is getattr(_factories, name):
        return functools.partial(factories.BY_NAME[name], "ridgeline", _C.float32)
    return None


@functools.cache
def spelling_of(family: str) -> Spelling:
    if family == "numpy":
        from ridgeline._tracing.numpy_spelling import SPELLING
    elif family == "torch":
        from ridgeline._tracing.torch_spelling import SPELLING
    else:
        return Spelling(Placeholder, _apply_syntax, _translate)
    return SPELLING
