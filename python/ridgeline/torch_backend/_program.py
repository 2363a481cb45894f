"""An FX graph in which each of our regions is one call of a kernel."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from ridgeline import _C
from ridgeline.torch_backend._dropout import dropout
from ridgeline.torch_backend._in_place import Donors, with_writes_early
from ridgeline.torch_backend._lowering import SYMBOLS, KernelBuilder, example, name_of
from ridgeline.torch_backend._regions import Regions, Step
from ridgeline.torch_backend._sizes import Sizes


class Program:
    """PyTorch allocates every result, with the strides that it promised, and a kernel fills it."""

    def __init__(self, module: fx.GraphModule) -> None:
        # AOTAutograd then passes a list, which we empty, so each input is freed after its last use.
        self._boxed_call = True
        self._sizes = Sizes(module.graph)
        self._sizes.detach_from_results()
        regions = self._regions = Regions(module.graph, self._sizes)
        self._graph = fx.Graph()
        self._copies: dict[fx.Node, fx.Node] = {}
        self._shared = {source for step in regions.steps for source in regions.inputs(step)}
        self._donors = Donors(regions)
        for step in regions.steps:
            if step.is_fused:
                self._add_kernel(step)
            else:
                self._copy(step.nodes[0])
        self._graph.set_codegen(fx.graph._BoxedCodeGen())
        self._run = fx.GraphModule(module, self._graph).forward

    def __call__(self, inputs: list[Any]) -> Any:
        return self._run(inputs)

    def describe(self, title: str) -> str:
        kernels = [_operators(step) for step in self._regions.steps if step.is_fused]
        stayed = Counter(
            f"{name_of(node)}: {reason}"
            for node, reason in self._regions.reasons.items()
            if not isinstance(node.meta.get("val", 0), (int, float, *SYMBOLS))
        )
        lines = [
            f"{title} graph: {sum(map(len, kernels))} operators in {len(kernels)} kernels, "
            f"and {stayed.total()} left to PyTorch"
        ]
        for verb, counts in (("fused", Counter(map(" ".join, kernels))), ("left", stayed)):
            lines += [f"  {verb:<5} {count:>3} x {what}" for what, count in counts.items()]
        return "\n".join(lines)

    def _copy(self, node: fx.Node) -> fx.Node:
        if node not in self._copies:
            self._copies[node] = self._graph.node_copy(node, self._copy)
        return self._copies[node]

    def _allocate(self, step: Step, output: fx.Node) -> fx.Node:
        like = output.meta["val"]
        layout = [[self._sizes.get(it) for it in sizes] for sizes in (like.shape, like.stride())]
        sizes, strides = fx.node.map_arg(layout, self._copy)
        if (donor := self._donors.take(step, output)) is None:
            options = {"dtype": like.dtype, "device": like.device}
            return self._graph.call_function(torch.empty_strided, (sizes, strides), options)
        return self._graph.call_function(_reinterpret, (self._copy(donor), sizes, strides))

    def _add_kernel(self, step: Step) -> None:
        step.nodes = with_writes_early(step.nodes)
        inputs = self._regions.inputs(step)
        outputs = [node for node in step.nodes if node in self._shared]
        seeds = {node.args[2] for node in step.nodes if node.target is dropout}
        for node in outputs:
            self._copies[node] = self._allocate(step, node)
        arguments = tuple(
            self._graph.call_method("item", (self._copy(node),))
            if node in seeds
            else self._copy(node)
            for node in (*inputs, *outputs)
        )
        examples = [
            0 if node in seeds else example(node.meta["val"]) for node in (*inputs, *outputs)
        ]
        builder = KernelBuilder([node.name for node in (*inputs, *outputs)], examples)
        values = dict(zip(inputs, builder.inputs, strict=False))
        targets = dict(zip(outputs, builder.inputs[len(inputs) :], strict=True))

        def value_of(node: fx.Node) -> Any:
            return values[node] if node in values else builder.lower(node, value_of)

        for node in step.nodes:
            values[node] = builder.lower(node, value_of)
            if node in targets:
                # Later nodes read the output, so the value needs no temporary.
                values[node] = builder.record("copy_", targets[node], values[node])
        self._graph.call_function(_as_function(builder.finish(), step), arguments)


def _reinterpret(tensor: torch.Tensor, sizes: list[int], strides: list[int]) -> torch.Tensor:
    """The same memory, in a tensor that is no view in autograd's eyes."""
    return tensor.new_empty(0).set_(tensor.untyped_storage(), 0, sizes, strides)


def _operators(step: Step) -> list[str]:
    return [name for node in step.nodes if (name := name_of(node)) != "getitem"]


def _as_function(kernel: _C.Kernel, step: Step) -> Callable[..., None]:
    """FX needs a name, which profilers then show."""

    def run(*arguments: Any) -> None:
        kernel(*arguments)

    run.__name__ = run.__qualname__ = "_".join(["fused", *dict.fromkeys(_operators(step))])[:60]
    return run
