"""Putting PyTorch's operators in the place of ours, in a real call and for Dynamo."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.dlpack import from_dlpack

from ridgeline import _C
from ridgeline._dynamo import never_compiled
from ridgeline._tracing.symbols import as_written
from ridgeline._unfused.equivalents import equivalent_of


class Translator:
    """Stands where the tracer would, and so is handed each call of our operators."""

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], style: _C.Style) -> Any:
        is_method = style is _C.Style.method
        _C.set_tracer(None)
        try:
            if not any(isinstance(it, torch.Tensor) for it in tree_leaves((args, kwargs))):
                ours = getattr(_C.Tensor, name) if is_method else _C.functions[name]
                return ours(*args, **kwargs)
            args, kwargs = tree_map_only(_C.Tensor, from_dlpack, (args, kwargs))
            return (getattr(torch.Tensor, name) if is_method else equivalent_of(name))(
                *args, **kwargs
            )
        finally:
            _C.set_tracer(self)

    def guard_current_device(self) -> None:
        """There is no trace to guard."""


@never_compiled
def run(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(kwargs.get("generator"), _C.Generator):
        raise RuntimeError(
            "a fused function cannot take a generator here, since PyTorch runs its operators"
        )
    translator = Translator()
    enclosing = _C.set_tracer(translator)
    try:
        return as_written(function)(*args, **kwargs)
    finally:
        _C.set_tracer(enclosing)


@functools.cache
def teach_dynamo() -> None:
    """Has Dynamo trace PyTorch's function in place of each of our operators."""
    for name, ours in _C.functions.items():
        torch.compiler.substitute_in_graph(ours, skip_signature_check=True)(_substitute(name))


def _substitute(name: str) -> Callable[..., Any]:
    theirs = equivalent_of(name)

    def substitute(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        leaves = [leaf for it in given for leaf in (it if isinstance(it, list | tuple) else [it])]
        if not any(isinstance(it, torch.Tensor) for it in leaves):
            torch._dynamo.graph_break()  # The call then goes to our own operator.
        return theirs(*args, **kwargs)

    return substitute
