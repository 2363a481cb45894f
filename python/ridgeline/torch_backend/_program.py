"""An FX graph in which each fused region is one call of a kernel."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.autograd import profiler

from ridgeline import _C
from ridgeline._aten.recording import name_of
from ridgeline.torch_backend._dropout import dropout
from ridgeline.torch_backend._in_place import Donors, read_back_writes, with_writes_early
from ridgeline.torch_backend._lowering import SYMBOLS, DeviceFilter, KernelBuilder, example
from ridgeline.torch_backend._regions import Region, Regions, is_view
from ridgeline.torch_backend._sizes import SIZE, STRIDE, Sizes

# A longer name tells more of a kernel's operators, and widens the table that a profiler prints.
MAX_NAME_LENGTH = 60

aten = torch.ops.aten
# Inductor's generated code allocates and makes views with this module, which has no stubs for that.
guards: Any = torch._C._dynamo.guards
PRODUCTS: dict[Any, Callable[..., Any]] = {
    aten.mm.default: torch.mm,
    aten.addmm.default: torch.addmm,
    aten.bmm.default: torch.bmm,
}
# These results are as large as an activation, and cannot stay in registers. PyTorch's memory for
# them is free again after the kernel, where ours would wait in a cache.
STORED = {"max_pool2d_with_indices_backward"}
METHODS = {SIZE: "size", STRIDE: "stride"}


class Program:
    """PyTorch allocates every result, with the strides that it promised, and a kernel fills it."""

    def __init__(
        self, module: fx.GraphModule, takes: DeviceFilter, inputs_are_guarded: bool
    ) -> None:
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
        self._functions: dict[Hashable, Callable[..., None]] = {}
        # The nodes whose strides are sure to be the traced ones.
        self._as_traced = {it for it in module.graph.nodes if it.target in PRODUCTS}
        if inputs_are_guarded:
            self._as_traced.update(module.graph.find_nodes(op="placeholder"))
        # Autograd must see these as views, or it would miss a write to a tensor that it has saved.
        results = module.graph.output_node().all_input_nodes
        self._returned = {it for result in results for it in self._bases(result)}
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
        """A call through `torch.ops` takes microseconds, so the usual ones go a shorter way."""
        if node not in self._copies:
            copy = self._copies[node] = self._view(node) or self._graph.node_copy(node, self._copy)
            if node.target in METHODS:
                copy.op, copy.target = "call_method", METHODS[node.target]
            elif node.target in PRODUCTS:
                copy.target = PRODUCTS[node.target]
        return self._copies[node]

    def _bases(self, node: fx.Node) -> Iterator[fx.Node]:
        """The node, what it is a view of, and so on."""
        yield node
        if self._regions.is_repeated(node) and is_view(node):
            yield from self._bases(node.all_input_nodes[0])

    def _view(self, node: fx.Node) -> fx.Node | None:
        """A whole chain of views as one call, if the result's layout is certain."""
        *_, base = self._bases(node)
        like = node.meta.get("val")
        whole: Any = base.meta.get("val")
        if base is node or base not in self._as_traced or node in self._returned:
            return None
        if not isinstance(like, torch.Tensor) or like.dtype != getattr(whole, "dtype", None):
            return None
        offset = like.storage_offset() - whole.storage_offset()
        if not all(map(self._sizes.knows, (*like.shape, *like.stride(), offset))):
            return None
        return self._reinterpret(base, like, offset)

    def _evaluate(self, sizes: Any) -> Any:
        get: Any = self._sizes.get
        return fx.node.map_arg(fx.node.map_aggregate(sizes, get), self._copy)

    def _reinterpret(self, base: fx.Node, like: torch.Tensor, offset: Any = 0) -> fx.Node:
        """The same memory, in a tensor that is no view in autograd's eyes."""
        layout = self._evaluate((tuple(like.shape), like.stride(), offset))
        return self._graph.call_function(guards._reinterpret_tensor, (self._copy(base), *layout))

    def _allocate(self, region: Region, output: fx.Node) -> fx.Node:
        like = output.meta["val"]
        donor = self._donors.take(region, output)
        if donor is not None and donor in self._as_traced:
            return self._reinterpret(donor, like)
        layout = self._evaluate((tuple(like.shape), like.stride()))
        if donor is not None:
            return self._graph.call_function(_reuse, (self._copy(donor), *layout))
        if like.is_cpu:
            return self._graph.call_function(guards._empty_strided_cpu, (*layout, like.dtype))
        options = {"dtype": like.dtype, "device": like.device}
        return self._graph.call_function(torch.empty_strided, layout, options)

    def _add_kernel(self, region: Region) -> None:
        region.nodes = with_writes_early(region.nodes)
        inputs = self._regions.inputs(region)
        outputs = [it for it in region.nodes if it in self._shared or name_of(it) in STORED]
        seeds = {node.args[2] for node in region.nodes if node.target is dropout}
        for node in outputs:
            self._copies[node] = self._allocate(region, node)
        self._as_traced.update(outputs)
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
        # Equal regions share a kernel, so a new sequence length is planned once for all layers.
        if (signature := builder.signature()) not in self._functions:
            self._functions[signature] = _as_function(builder.finish(), region)
        self._graph.call_function(self._functions[signature], arguments)


def _reuse(tensor: torch.Tensor, sizes: Sequence[int], strides: Sequence[int]) -> torch.Tensor:
    """Like `Program._reinterpret`, but PyTorch sees to it that the memory is large enough."""
    return tensor.new_empty(0).set_(tensor.untyped_storage(), 0, sizes, strides)


def _operators(region: Region) -> list[str]:
    return [name for node in region.nodes if (name := name_of(node)) != "getitem"]


def _as_function(kernel: _C.Kernel, region: Region) -> Callable[..., None]:
    """Wraps the kernel in a function, since FX needs a name. Profilers show that name."""

    name = "_".join(["fused", *dict.fromkeys(_operators(region))])[:MAX_NAME_LENGTH]

    def run(*arguments: Any) -> None:
        if not profiler._is_profiler_enabled:
            kernel(*arguments)
            return
        with torch._C._profiler._RecordFunctionFast(name):
            kernel(*arguments)

    run.__name__ = run.__qualname__ = name
    return run
