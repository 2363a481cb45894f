"""Marks that Dynamo reads. Setting them does not import it, which would take most of a second."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def run_while_tracing(function: Function) -> Function:
    """`torch.compiler.assume_constant_result`: Dynamo calls the function, and keeps its result."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def never_compiled(function: Function) -> Function:
    """After a graph break, Dynamo would otherwise compile each Python function that our compiled
    code calls. This spares the function and all that it calls. PyTorch must be loaded."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function
