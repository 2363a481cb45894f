"""Running a fused function as it is written, where PyTorch has to see each of its operators.

That is so in `torch.compile`, `torch.export`, `make_fx`, `torch.jit.trace`, the transforms of
`torch.func` and forward-mode differentiation. Our own operators then become PyTorch's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.dlpack import from_dlpack

from ridgeline import _C
from ridgeline._dynamo import never_compiled
from ridgeline._tracing.symbols import GraphFunction
from ridgeline._unfused.equivalents import equivalent_of

# Either mode is on while `make_fx` or `torch.export` runs a program.
RECORDING_MODES = (torch._C._TorchDispatchModeKey.PROXY, torch._C._TorchDispatchModeKey.FAKE)
# `is_grads_batched` uses an older `vmap` than `torch.func`'s.
BATCHED_GRADIENTS: Any = torch._C._parse_dispatch_key("VmapMode")


def _is_recording() -> bool:
    has_mode = any(torch._C._get_dispatch_mode(it) is not None for it in RECORDING_MODES)
    is_before_dispatch = torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0  # type: ignore[no-untyped-call]
    return bool(has_mode or is_before_dispatch or torch._C._is_tracing())


@never_compiled
def is_needed() -> bool:
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    is_transformed = torch._C._are_functorch_transforms_active()
    is_batched = torch._C._dispatch_tls_is_dispatch_key_included(BATCHED_GRADIENTS)
    return has_tangents or is_transformed or is_batched or _is_recording()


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


def as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.unfused if isinstance(function, GraphFunction) else function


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
