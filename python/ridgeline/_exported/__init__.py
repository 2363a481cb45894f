"""`compile` of a `torch.export.ExportedProgram`: a fused function that follows its graph."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.export._unlift import _check_inputs_match
from torch.utils._pytree import tree_unflatten

from ridgeline._exported.graphs import check_operators, record_graph
from ridgeline._tracing.symbols import GraphFunction, expose
from ridgeline._tracing.tracer import current


class ExportedFunction(GraphFunction):
    """Takes and gives what the program's module does, and shares its parameters and buffers."""

    def __init__(self, program: torch.export.ExportedProgram, name: str) -> None:
        self.__name__ = name
        self.module: Any = program.module()
        self.unfused = self.module
        self.decompositions = check_operators(self.module)
        self.weights: dict[str, Any] = {
            node.target: value
            for node in self.module.graph.find_nodes(op="get_attr")
            if isinstance(value := operator.attrgetter(node.target)(self.module), torch.Tensor)
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        module, tracer = self.module, current()
        args, kwargs = expose((args, kwargs))
        inputs = [it for _, it in _check_inputs_match(args, kwargs, module._in_spec)]
        # The module checks sizes in one of these. What they read guards the trace.
        for hook in module._forward_pre_hooks.values():
            hook(module, args, kwargs)
        if hasattr(module, "_guards_fn"):
            module._guards_fn(*inputs)
        weights = [tracer.adopt(it, tracer.guards.constant(it)) for it in self.weights.values()]
        return tree_unflatten(self.record(inputs, weights), module._out_spec)

    def record(self, inputs: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
        """Gives the results in one list, and checks no size."""
        graph: fx.Graph = self.module.graph
        known = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
        by_name = dict(zip(self.weights, weights, strict=True))
        known |= {it: by_name[it.target] for it in graph.nodes if it.target in by_name}
        return list(record_graph(self.module, known, self.decompositions))

    def __reduce__(self) -> Any:
        raise TypeError(
            "a compiled ExportedProgram cannot be pickled or copied; keep the program, as "
            "torch.export.save does, and compile it again"
        )
