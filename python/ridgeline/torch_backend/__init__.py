"""`torch.compile(model, backend="ridgeline")`. Installing Ridgeline registers the name."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ridgeline.torch_backend._version  # noqa: F401

# isort: split
import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch._inductor import list_mode_options

from ridgeline import cuda
from ridgeline._aten.decompositions import decompositions
from ridgeline.torch_backend._channels_last import use_channels_last
from ridgeline.torch_backend._cross_entropy import shorten_cross_entropy
from ridgeline.torch_backend._dropout import seed_dropouts
from ridgeline.torch_backend._lowering import DeviceFilter
from ridgeline.torch_backend._norms import expose_overflows, rematerialise_for_batch_norms
from ridgeline.torch_backend._partition import partition
from ridgeline.torch_backend._program import Program
from ridgeline.torch_backend._upsampling import keep_interpolations_whole

__all__ = ["backend"]

Report = Callable[[str], object]


def _rewrite(module: fx.GraphModule) -> None:
    seed_dropouts(module)
    expose_overflows(module)


def _rewrite_and_partition(joint: fx.GraphModule, inputs: Any, **options: Any) -> Any:
    _rewrite(joint)
    shorten_cross_entropy(joint)
    return partition(joint, inputs, **options)


def _decline_donated_buffers() -> None:
    """AOTAutograd offers the backward graph its saved tensors to write over, and then refuses
    `retain_graph=True`. We write over none of a graph's inputs."""
    metadata = TracingContext.get().fw_metadata
    if metadata is not None and metadata.bw_donated_idxs:
        # In place, since a graph with tensor subclasses has a second record that shares the list.
        metadata.bw_donated_idxs.clear()


def _compile(
    title: str, report: Report | None, takes: DeviceFilter, module: fx.GraphModule, _inputs: Any
) -> Any:
    if title == "inference":
        _rewrite(module)
        use_channels_last(module, takes)
    elif title == "forward":
        _decline_donated_buffers()
    else:
        rematerialise_for_batch_norms(module.graph)
    program = Program(module, takes, inputs_are_guarded=title != "backward")
    if report is not None:
        report(program.describe(title))
    return program


def backend(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """Fuses what Ridgeline can of a graph and of its backward pass. PyTorch runs the rest.

    The option "report" is a function, such as `print`. It is given a text for each graph, which
    says what was fused, what stayed with PyTorch, and why. With "cuda" set to True, it also takes
    graphs on a GPU.

    `mode` may be any of Inductor's. They choose CUDA graphs and tuning, and change nothing here.
    """
    if mode is not None and mode not in (modes := list(list_mode_options())):
        raise ValueError(f'torch.compile has no mode "{mode}"; its modes are {", ".join(modes)}')
    unknown = dict(options or {})
    report = unknown.pop("report", None)
    on_cuda = unknown.pop("cuda", False)
    if unknown:
        raise ValueError(f'ridgeline has no option "{min(unknown)}"; it has "report" and "cuda"')
    if not isinstance(on_cuda, bool):
        raise TypeError(f'the option "cuda" must be True or False, not {on_cuda!r}')
    if report is not None and not callable(report):
        raise TypeError(f'the option "report" must be a function, such as print, not {report!r}')

    def takes(device: torch.device) -> bool:
        return device.type == "cpu" or (
            on_cuda and device.type == "cuda" and cuda.is_available(str(device))
        )

    for tensor in inputs:
        if isinstance(tensor, torch.Tensor) and not takes(tensor.device):
            if report is not None:
                report(f"the whole graph stays with PyTorch: it has tensors on {tensor.device}")
            return module.forward
    keep_interpolations_whole(module)
    compiler = aot_autograd(
        inference_compiler=functools.partial(_compile, "inference", report, takes),
        fw_compiler=functools.partial(_compile, "forward", report, takes),
        bw_compiler=functools.partial(_compile, "backward", report, takes),
        partition_fn=_rewrite_and_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compiler(module, inputs)
    return compiled
