"""Gradients of fused functions, for PyTorch's autograd.

`tape` reads a trace's kernel as steps that change nothing. `formulas` has their derivatives,
`saving` chooses what the forward kernel keeps for them, and `backward` traces them as a second
fused function. `node` joins the two kernels to autograd's graph.
"""

from collections.abc import Callable
from typing import Any

from ridgeline._autograd.node import Node
from ridgeline._autograd.tape import Tape
from ridgeline._tracing.trace import Traced


def with_gradients(traced: Traced, name: str, fuse: Callable[[Any], Any]) -> Traced:
    """The trace with a kernel that also saves for the backward pass, and results that have one."""
    trace = traced.trace
    tape = Tape.of(trace.kernel, [it.example for it in traced.inputs])
    if trace.seed_position is not None:
        # The dispatcher draws this input, so the kernel must hand it back.
        seed = tape.initial[trace.seed_position - len(traced.captured)]
        tape.snapshots[seed] = seed.example
    node = Node(tape, trace.rebuild, name, fuse)
    extra = ("torch",) * (len(node.outputs) - len(tape.outputs))
    trace = trace._replace(
        kernel=tape.graph.finish(node.outputs),
        structure=(tuple, (), (trace.structure, *extra)),
        rebuild=node.attach,
        accepts=node.accepts,
        returned_guards=(*(it.guard for it in traced.inputs), *trace.returned_guards),
    )
    returned = (*(it.example for it in traced.inputs), *traced.returned)
    return traced._replace(trace=trace, returned=returned, is_storable=False)
