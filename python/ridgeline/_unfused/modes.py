"""Whether PyTorch records or transforms what this thread does."""

from typing import Any

import torch

from ridgeline._dynamo import never_compiled

# Either mode is on while `make_fx` or `torch.export` runs a program.
RECORDING_MODES = (torch._C._TorchDispatchModeKey.PROXY, torch._C._TorchDispatchModeKey.FAKE)
# `is_grads_batched` uses an older `vmap` than `torch.func`'s.
BATCHED_GRADIENTS: Any = torch._C._parse_dispatch_key("VmapMode")


def _is_recording() -> bool:
    has_mode = any(torch._C._get_dispatch_mode(it) is not None for it in RECORDING_MODES)
    is_before_dispatch = torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0  # type: ignore[no-untyped-call]
    return bool(has_mode or is_before_dispatch or torch._C._is_tracing())


@never_compiled
def must_see_operators() -> bool:
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    is_transformed = torch._C._are_functorch_transforms_active()
    is_batched = torch._C._dispatch_tls_is_dispatch_key_included(BATCHED_GRADIENTS)
    return has_tangents or is_transformed or is_batched or _is_recording()
