"""Symbolic sizes, computed from a graph's inputs alone."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

SIZE, STRIDE = torch.ops.aten.sym_size.int, torch.ops.aten.sym_stride.int

# By the name of the expression's class. Each folds from the left.
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Pow": operator.pow,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": max,
    "Min": min,
}


def is_dense_in(tensor: torch.Tensor, order: Sequence[int]) -> bool:
    """Whether its dimensions lie in that order, outermost first, without gaps. This is decided
    without a guard on any symbolic size."""
    expected: Any = 1
    for dim in reversed(order):
        if str(tensor.shape[dim]) != "1" and str(tensor.stride(dim)) != str(expected):
            return False
        expected *= tensor.shape[dim]
    return True


class Sizes:
    """Gives a node for each symbolic size, by adding its arithmetic to the start of the graph."""

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._first = next(node for node in graph.nodes if node.op != "placeholder")
        self._nodes: dict[Any, fx.Node] = {}
        self._dimensions: dict[Any, tuple[Callable[..., Any], fx.Node, int]] = {}
        for node in graph.find_nodes(op="placeholder"):
            value = node.meta.get("val")
            if isinstance(value, torch.SymInt):
                self._nodes[value.node.expr] = node
            elif isinstance(value, torch.Tensor) and value.layout == torch.strided:
                for read, sizes in ((SIZE, value.shape), (STRIDE, value.stride())):
                    for dim, size in enumerate(sizes):
                        if isinstance(size, torch.SymInt):
                            self._dimensions[size.node.expr] = (read, node, dim)

    def knows(self, size: int | torch.SymInt) -> bool:
        return isinstance(size, int) or self._knows(size.node.expr)

    def get(self, size: int | torch.SymInt) -> int | fx.Node:
        return size if isinstance(size, int) else self._get(size.node.expr)

    def detach_from_results(self) -> None:
        """Computes sizes from the inputs, so asking for one does not force a result into memory."""
        replaced: dict[fx.Node, Any] = {}
        for node in list(self._graph.nodes):
            if any(source in replaced for source in node.all_input_nodes):
                node.args = fx.node.map_arg(node.args, lambda it: replaced.get(it, it))
                node.kwargs = fx.node.map_arg(node.kwargs, lambda it: replaced.get(it, it))
            value = node.meta.get("val")
            if node.op == "call_function" and isinstance(value, torch.SymInt) and self.knows(value):
                size = replaced[node] = self.get(value)
                if isinstance(size, fx.Node):
                    size.meta["val"] = value
        for node in reversed(replaced):
            if node is self._first:
                self._first = node.next
            self._graph.erase_node(node)

    def _knows(self, expression: Any) -> bool:
        if expression.is_Integer or expression in self._nodes or expression in self._dimensions:
            return True
        if expression.is_Pow and not expression.exp.is_positive:
            return False
        return type(expression).__name__ in FUNCTIONS and all(map(self._knows, expression.args))

    def _get(self, expression: Any) -> int | fx.Node:
        if expression.is_Integer:
            return int(expression)
        if expression not in self._nodes:
            if expression in self._dimensions:
                read, tensor, dim = self._dimensions[expression]
                self._nodes[expression] = self._call(read, tensor, dim)
            else:
                combine = functools.partial(self._call, FUNCTIONS[type(expression).__name__])
                terms: list[Any] = [self._get(term) for term in expression.args]
                self._nodes[expression] = functools.reduce(combine, terms)
        return self._nodes[expression]

    def _call(self, function: Callable[..., Any], *args: Any) -> fx.Node:
        with self._graph.inserting_before(self._first):
            return self._graph.call_function(function, args)
