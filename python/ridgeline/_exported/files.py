"""A `.pt2` file as the `ridgeline` command takes a graph."""

import zipfile
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ridgeline import _C
from ridgeline._exported import ExportedFunction
from ridgeline._tracing.symbols import GraphFunction
from ridgeline._tracing.trace import trace
from ridgeline._tracing.tracer import Hints

FIRST_SYMBOL = -2  # A declared size from here down is a symbol.


class FlatFunction(GraphFunction):
    """Takes the program's inputs and then its weights, and gives its tensors."""

    def __init__(self, function: ExportedFunction, count: int) -> None:
        self._function, self._count = function, count

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        results = self._function.record(arguments[: self._count], arguments[self._count :])
        return tuple(it for it in results if isinstance(it, torch.Tensor))


def _declared(sizes: Sequence[Any], symbols: dict[str, int]) -> tuple[int, ...]:
    return tuple(
        it if isinstance(it, int) else symbols.setdefault(str(it), FIRST_SYMBOL - len(symbols))
        for it in sizes
    )


def read(path: str) -> tuple[_C.Kernel, list[Any], int]:
    """The kernel, with the program's names and sizes; each input's example; the weights' count."""
    with open(path, "rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is cut short, or was not written by torch.export.save")
        file.seek(0)
        try:
            program = torch.export.load(file)
        except Exception as error:
            raise ValueError(f"torch.export.load cannot read it: {error}") from error
    if program.example_inputs is None:
        raise ValueError("the program was saved without its example inputs")
    function = ExportedFunction(program, path)
    nodes = function.module.graph.find_nodes(op="placeholder")
    examples = [*tree_leaves(program.example_inputs), *function.weights.values()]
    examples = [it.detach() if isinstance(it, torch.Tensor) else it for it in examples]
    # With a generator, dropouts take no seed from PyTorch's, which would be one more input.
    options = {"generator": _C.Generator()}
    traced = trace(FlatFunction(function, len(nodes)), tuple(examples), options, Hints())

    names = [*(it.name for it in nodes), *function.weights]
    likes = [*(it.meta.get("val") for it in nodes), *function.weights.values()]
    inputs = [it for it in zip(names, likes, examples, strict=True) if _C.is_input(it[2])]
    graph, symbols = _C.write_kernel(traced.trace.kernel), dict[str, int]()
    for entry, (name, like, example) in zip(graph["inputs"], inputs, strict=True):
        entry["name"] = name
        if isinstance(example, torch.Tensor):
            entry["dtype"], entry["sizes"] = example.dtype, _declared(like.shape, symbols)
    return _C.read_kernel(graph), [example for _, _, example in inputs], len(function.weights)
