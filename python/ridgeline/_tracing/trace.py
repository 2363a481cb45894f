"""One trace of a function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ridgeline import _C
from ridgeline._tracing import results, signature
from ridgeline._tracing.placeholders import Number, Placeholder, Symbol, family_among, is_operand

WRITE_NOTE = (
    "Inside fuse, only the arguments and what is computed from them can be written. "
    "Pass this array in, or clone it."
)


def _unwrap(value: Any) -> Any:
    if type(value) in (tuple, list):
        return tuple(_unwrap(item) for item in value)
    return value._traced if isinstance(value, Symbol) else value


def _wrap(value: Any, family: str) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_wrap(item, family) for item in value)
    if value.kind != "tensor":
        return Number(value)
    if family == "numpy":
        from ridgeline._tracing.numpy_spelling import NumpyPlaceholder

        return NumpyPlaceholder(value, family)
    return Placeholder(value, family)


class Tracer:
    """While it is this thread's, every call of an operator comes to `call`."""

    def __init__(self, graph: _C.Trace) -> None:
        self._graph = graph

    def call(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        style: _C.Style,
        family: str | None = None,
    ) -> Any:
        operands = (*args, *kwargs.values())
        try:
            result = self._graph.record(name, style, _unwrap(operands), tuple(kwargs))
        except RuntimeError as error:
            if "read-only" in str(error):
                error.add_note(WRITE_NOTE)
            raise
        if isinstance(out := kwargs.get("out"), Placeholder):
            out._traced = result  # It may have had no elements.
        return _wrap(result, family or family_among(operands) or "ridgeline")


def _positional_names(function: Callable[..., Any], count: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code and not inspect.ismethod(function) else ()
    return [names[i] if i < len(names) else str(i) for i in range(count)]


def _stand_in(argument: Any, traced: _C.Traced, call_family: str | None) -> Any:
    symbol = _wrap(traced, _C.family_of(argument) or "")
    if call_family == "numpy" and signature.is_numpy_scalar(argument):
        from ridgeline._tracing.numpy_spelling import to_scalar

        return to_scalar(symbol, argument.dtype)
    return symbol


def trace(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[_C.Kernel, results.Structure]:
    """The kernel takes the variable arguments, in the order of this call."""
    names = [*_positional_names(function, len(args)), *kwargs]
    values = [*args, *kwargs.values()]
    variable = [i for i, value in enumerate(values) if signature.is_variable(value)]
    graph = _C.Trace([names[i] for i in variable], tuple(values[i] for i in variable))
    family = family_among(values)

    tracer = Tracer(graph)
    enclosing = _C.set_tracer(tracer)
    try:
        for i, traced in zip(variable, graph.inputs(), strict=True):
            values[i] = _stand_in(values[i], traced, family)
        result = function(
            *values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True))
        )
    finally:
        _C.set_tracer(enclosing)

    outputs: list[Any] = []
    structure = results.flatten(result, outputs)
    for output in outputs:
        if not is_operand(output):
            raise TypeError(f"a fused function cannot return {type(output).__name__}")
    return graph.finish([_unwrap(output) for output in outputs]), structure
