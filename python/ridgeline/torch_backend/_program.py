"""An FX graph in which each fused region is one call of a kernel."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from ridgeline import _C
from ridgeline.torch_backend._dropout import dropout
from ridgeline.torch_backend._in_place import Donors, read_back_writes, with_writes_early
from ridgeline.torch_backend._lowering import SYMBOLS, DeviceFilter, KernelBuilder, example, name_of
from ridgeline.torch_backend._regions import Region, Regions
from ridgeline.torch_backend._sizes import Sizes

# A longer name tells more of a kernel's operators, and widens the table that a profiler prints.
MAX_NAME_LENGTH = 60


class Program:
    """PyTorch allocates every result, with the strides that it promised, and a kernel fills it."""

    def __init__(self, module: fx.GraphModule, takes: DeviceFilter) -> None:
        # AOTAutograd then passes a list, which we empty, so each input is freed after its last use.
        self._boxed_call = True
        read_back_writes(module.graph)
        self._sizes = Sizes(module.graph)
        self._sizes.detach_from_results()
        regions = self._regions = Regions(module.graph, self._sizes, takes)
        self._graph = fx.Graph()
        self._copies: dict[fx.Node, fx.Node] = {}
        self._shared = {source for region in regions.ordered for source in regions.inputs(region)}
        self._donors = Donors(regions)
        for region in regions.ordered:
            if region.is_fused:
                self._add_kernel(region)
            else:
                self._copy(region.nodes[0])
        self._graph.set_codegen(fx.graph._BoxedCodeGen())
        self._run = fx.GraphModule(module, self._graph).forward

    def __call__(self, inputs: list[Any]) -> Any:
        return self._run(inputs)

    def describe(self, title: str) -> str:
        kernels = [_operators(region) for region in self._regions.ordered if region.is_fused]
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

    def _allocate(self, region: Region, output: fx.Node) -> fx.Node:
        like = output.meta["val"]
        layout = [[self._sizes.get(it) for it in sizes] for sizes in (like.shape, like.stride())]
        sizes, strides = fx.node.map_arg(layout, self._copy)
        if (donor := self._donors.take(region, output)) is None:
            options = {"dtype": like.dtype, "device": like.device}
            return self._graph.call_function(torch.empty_strided, (sizes, strides), options)
        return self._graph.call_function(_reinterpret, (self._copy(donor), sizes, strides))

    def _add_kernel(self, region: Region) -> None:
        region.nodes = with_writes_early(region.nodes)
        inputs = self._regions.inputs(region)
        outputs = [node for node in region.nodes if node in self._shared]
        seeds = {node.args[2] for node in region.nodes if node.target is dropout}
        for node in outputs:
            self._copies[node] = self._allocate(region, node)
        arguments = tuple(
            self._graph.call_method("item", (self._copy(node),))
            if node in seeds
            else self._copy(node)
            for node in (*inputs, *outputs)
        )
        examples = [0 if it in seeds else example(it.meta["val"]) for it in (*inputs, *outputs)]
        builder = KernelBuilder([node.name for node in (*inputs, *outputs)], examples)
        values = dict(zip(inputs, builder.inputs, strict=False))
        targets = dict(zip(outputs, builder.inputs[len(inputs) :], strict=True))

        def value_of(node: fx.Node) -> Any:
            return values[node] if node in values else builder.lower(node, value_of)

        for node in region.nodes:
            values[node] = builder.lower(node, value_of)
            if node in targets:
                # Later nodes read the output, so the value needs no temporary.
                values[node] = builder.record("copy_", targets[node], values[node])
        self._graph.call_function(_as_function(builder.finish(), region), arguments)


def _reinterpret(tensor: torch.Tensor, sizes: list[int], strides: list[int]) -> torch.Tensor:
    """The same memory, in a tensor that is no view in autograd's eyes."""
    return tensor.new_empty(0).set_(tensor.untyped_storage(), 0, sizes, strides)


def _operators(region: Region) -> list[str]:
    return [name for node in region.nodes if (name := name_of(node)) != "getitem"]


def _as_function(kernel: _C.Kernel, region: Region) -> Callable[..., None]:
    """Wraps the kernel in a function, since FX needs a name. Profilers show that name."""

    def run(*arguments: Any) -> None:
        kernel(*arguments)

    name = "_".join(["fused", *dict.fromkeys(_operators(region))])
    run.__name__ = run.__qualname__ = name[:MAX_NAME_LENGTH]
    return run
