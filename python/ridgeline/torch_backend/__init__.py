"""`torch.compile(model, backend="ridgeline")`. Installing Ridgeline registers the name."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

from ridgeline.torch_backend._decompositions import decompositions
from ridgeline.torch_backend._dropout import seed_dropouts
from ridgeline.torch_backend._program import Program

__all__ = ["backend"]

Report = Callable[[str], object]


def _partition(joint: fx.GraphModule, inputs: Any, **options: Any) -> Any:
    seed_dropouts(joint)
    return min_cut_rematerialization_partition(joint, inputs, **options)


def _compile(title: str, report: Report | None, module: fx.GraphModule, _inputs: Any) -> Any:
    if title == "inference":
        seed_dropouts(module)
    program = Program(module)
    if report is not None:
        report(program.describe(title))
    return program


def backend(
    module: fx.GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Fuses what Ridgeline can of a graph and of its backward pass. PyTorch runs the rest.

    The option "report" is a function, such as `print`. It is given a text for each graph, which
    says what was fused, what stayed with PyTorch, and why.
    """
    unknown = dict(options or {})
    report = unknown.pop("report", None)
    if unknown:
        raise ValueError(f'ridgeline has no option "{min(unknown)}"; its only one is "report"')
    if report is not None and not callable(report):
        raise TypeError(f'the option "report" must be a function, such as print, not {report!r}')
    for tensor in inputs:
        if isinstance(tensor, torch.Tensor) and tensor.device.type != "cpu":
            if report is not None:
                report(f"the whole graph stays with PyTorch: it has tensors on {tensor.device}")
            return module.forward
    compiler = aot_autograd(
        inference_compiler=functools.partial(_compile, "inference", report),
        fw_compiler=functools.partial(_compile, "forward", report),
        bw_compiler=functools.partial(_compile, "backward", report),
        partition_fn=_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compiler(module, inputs)
    return compiled
