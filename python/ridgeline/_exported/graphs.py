"""Recording the nodes of an exported graph in this thread's trace."""

import operator
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch
from torch import fx

from ridgeline._exported.decompositions import Parts, decomposed
from ridgeline._exported.operators import is_checked_by_export, translation_of
from ridgeline._tracing import autocast
from ridgeline._tracing.symbols import leaves_of

Decompositions: TypeAlias = dict[fx.Node, Parts]  # of the nodes whose operators we lack

WITH_GRAD_MODE = torch.ops.higher_order.wrap_with_set_grad_enabled
WITH_AUTOCAST = torch.ops.higher_order.wrap_with_autocast
# A model may have hundreds of nodes that we lack, and the first few tell its author enough.
MOST_NAMED = 5
FRAME = re.compile(r'File "(?P<file>.*)", line (?P<line>\d+), in .*(?:\n +(?P<code>[^ ].*))?')


def source_of(node: fx.Node) -> str:
    """The innermost line of the user's code that made the node, or else of PyTorch's."""
    frames = list(FRAME.finditer(node.meta.get("stack_trace") or ""))
    own = [it for it in frames if "/torch/" not in it["file"]]
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    where = [f"in the submodule {modules[-1]}"] if modules else []
    for frame in (own or frames)[-1:]:
        where.insert(
            0, f"{frame['file']}, line {frame['line']}: {frame['code'] or ''}".rstrip(": ")
        )
    return "; ".join(where) or f"the node {node.name}"


def _block_of(node: fx.Node) -> tuple[fx.GraphModule, tuple[Any, ...]] | None:
    """The body and the operands of a `with` block that sets the grad mode or turns autocast off."""
    is_block = node.target is WITH_GRAD_MODE or (node.target is WITH_AUTOCAST and not node.args[2])
    if not is_block:
        return None
    body = node.all_input_nodes[0]
    operands = node.args[node.args.index(body) + 1 :]
    return operator.attrgetter(str(body.target))(node.graph.owning_module), operands


def _lacking(module: fx.GraphModule) -> Iterator[fx.Node]:
    for node in module.graph.nodes:
        if block := _block_of(node):
            yield from _lacking(block[0])
        elif node.op == "call_function" and translation_of(node) is None:
            yield node


def check_operators(module: fx.GraphModule) -> Decompositions:
    """Raises ValueError, which names the operators that cannot be recorded."""
    found: Decompositions = {}
    refused: dict[str, str] = {}
    for node in _lacking(module):
        target: Any = node.target
        name = target.name() if hasattr(target, "name") else target.__name__
        if name in refused:
            continue
        if (parts := decomposed(node)) is None or any(_lacking(parts.graph)):
            refused[name] = source_of(node)
        else:
            found[node] = parts
    if refused:
        lines = [f"  {name} ({source})" for name, source in refused.items()]
        more = [f"  and {len(lines) - MOST_NAMED} more"] if len(lines) > MOST_NAMED else []
        advice = 'torch.compile(backend="ridgeline") leaves such operators to PyTorch.'
        heading = "compile: the program has operators that Ridgeline lacks:"
        raise ValueError("\n".join([heading, *lines[:MOST_NAMED], *more, advice]))
    return found


def record_graph(module: fx.GraphModule, known: dict[fx.Node, Any], parts: Decompositions) -> Any:
    """`known` has the placeholders of the graph's inputs and weights. Gives the graph's result."""
    for node in module.graph.nodes:
        if node.op == "call_function" and not is_checked_by_export(node):
            known[node] = _record_node(node, known, parts)
    return fx.node.map_arg(module.graph.output_node().args[0], known.__getitem__)


def _record_call(module: fx.GraphModule, operands: Any, parts: Decompositions) -> Any:
    known = dict(zip(module.graph.find_nodes(op="placeholder"), operands, strict=True))
    for node in module.graph.find_nodes(op="get_attr"):
        known[node] = operator.attrgetter(node.target)(module)
    return record_graph(module, known, parts)


def _record_node(node: fx.Node, known: dict[fx.Node, Any], parts: Decompositions) -> Any:
    if block := _block_of(node):
        is_enabled = node.args[0] if node.target is WITH_GRAD_MODE else torch.is_grad_enabled()
        with torch.set_grad_enabled(bool(is_enabled)):
            return _record_call(block[0], fx.node.map_arg(block[1], known.__getitem__), parts)
    operands = [known[it] for it in node.all_input_nodes]
    try:
        autocast.refuse_halves(operands, "an exported program")
        if node in parts:
            results = _record_call(parts[node].graph, operands, parts)
            has_gradient = any(getattr(it, "requires_grad", False) for it in leaves_of(results))
            if has_gradient and not parts[node].is_differentiable:
                raise RuntimeError(
                    f"Ridgeline lacks the gradient of {node.target}; call under torch.no_grad()"
                )
            return results
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
        translation: Any = translation_of(node)
        return translation(*args, **kwargs)
    except (TypeError, ValueError, IndexError, RuntimeError, ArithmeticError) as error:
        if node.meta.get("stack_trace"):
            error.args = (f"{error} ({source_of(node)})",)
        raise
