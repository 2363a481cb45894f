"""The traces in a fused function's pickle, which serve calls where the function cannot be opened.

All that is written here must be read by every later release, in any Python.
"""

import pickle
import sys
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

from ridgeline import _C
from ridgeline._tracing import kinds, results
from ridgeline._tracing.guards import Check, Guard, Guards, Load
from ridgeline._tracing.results import FAMILIES
from ridgeline._tracing.symbols import is_numpy_scalar
from ridgeline._tracing.trace import Trace, Traced

Signature: TypeAlias = tuple[Hashable, ...]
Stored: TypeAlias = dict[str, Any]


def _of_argument(argument: Any) -> Hashable:
    if not _C.is_input(argument):
        return "fixed", type(argument).__name__, argument
    if family := _C.family_of(argument):
        device = str(getattr(argument, "device", "cpu"))
        return family, str(argument.dtype), argument.ndim, *([] if device == "cpu" else [device])
    return "number", str(argument.dtype) if is_numpy_scalar(argument) else type(argument).__name__


def _twins(values: Iterable[Any]) -> tuple[int, ...]:
    """For each array, the position where that object first appears. Empty if none is repeated."""
    arrays = [id(it) for it in values if kinds.is_plain_array(it)]
    return tuple(map(arrays.index, arrays)) if len(set(arrays)) < len(arrays) else ()


class Call(NamedTuple):
    """What a call's arguments are like, with none of its arrays."""

    signature: Signature
    twins: tuple[int, ...]
    has_generator: bool
    fixed: tuple[Any, ...]  # for each argument, and None for an input

    @classmethod
    def of(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Call | None":
        """None if an argument is some other object, which only the function can make sense of."""
        has_generator = isinstance(kwargs.get("generator"), _C.Generator)
        own = {key: it for key, it in kwargs.items() if not (has_generator and key == "generator")}
        values = (*args, *own.values())
        if not all(_C.is_input(it) or kinds.is_constant(it) for it in values):
            return None
        fixed = tuple(it if kinds.is_constant(it) else None for it in (*args, *kwargs.values()))
        return cls((tuple(own), *map(_of_argument, values)), _twins(values), has_generator, fixed)


def _of_captured(captured: list[Any]) -> Hashable:
    return tuple(map(_of_argument, captured)), _twins(captured)


def describe(traced: Traced, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What `store` needs to know of the call that made a trace, or None if it cannot be stored."""
    call, everything = Call.of(args, kwargs), (*args, *kwargs.values(), *traced.captured)
    if call is None or (traced.captured and _twins(everything) != call.twins):
        return None
    return call, _of_captured(traced.captured)


def _copy(value: Any) -> Any:
    if not kinds.is_plain_array(value):
        return value
    return _C.tensor(None, None, value.detach() if hasattr(value, "detach") else value)


def store(trace: Trace) -> Stored | None:
    """The trace with what it would capture now, or None if it would not serve its call again."""
    if trace.description is None:
        return None
    call, captured_before = trace.description
    captured = _C.captured_now(trace.guards, call.fixed)
    if captured is None or _of_captured(captured) != captured_before:
        return None
    settings = [(it.key, it.expected) for it in trace.guards if it.load is Load.CALL]
    try:
        pickled_settings = pickle.dumps(settings)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError):
        return None
    return {
        "signature": call.signature,
        "twins": call.twins,
        "has_generator": call.has_generator,
        "kernel": trace.kernel,
        "structure": trace.structure,
        "family": trace.family,
        "captured": tuple(map(_copy, captured)),
        "seed_position": trace.seed_position,
        "settings": pickled_settings,
    }


def from_version_1(traces: dict[Signature, tuple[_C.Kernel, results.Structure]]) -> list[Stored]:
    """In version 1 a kernel holds what it captured as constants, and no setting is guarded."""
    return [
        {
            "signature": signature,
            "twins": (),
            "has_generator": False,
            "kernel": kernel,
            "structure": structure,
            "family": next((it[0] for it in signature[1:] if it[0] in FAMILIES), "ridgeline"),  # type: ignore[index]
            "captured": (),
            "seed_position": None,
            "settings": pickle.dumps([]),
        }
        for signature, (kernel, structure) in traces.items()
    ]


def _suits(stored: Stored, call: Call) -> bool:
    has_right_seed = stored["has_generator"] == call.has_generator or (
        call.has_generator and stored["seed_position"] is None
    )
    same_twins = stored["twins"] in ((), call.twins)
    return has_right_seed and same_twins and stored["signature"] == call.signature


def _guards(stored: Stored, values: tuple[Any, ...]) -> tuple[Guard, ...]:
    guards = Guards()
    for position, value in enumerate(values):
        if kinds.is_constant(value) and not _C.is_input(value):
            guards.argument(position).check(Check.EQUAL, value)
    for getter, value in pickle.loads(stored["settings"]):
        guards.result_of(getter).check(Check.EQUAL, value)
    for value in stored["captured"]:
        guards.constant(value).check(Check.INPUT, type(value))
    return tuple(guards.entries)


def _wants_gradient(value: Any) -> bool:
    is_tensor = kinds.is_plain_array(value) and _C.family_of(value) == "torch"
    return bool(is_tensor and value.requires_grad and sys.modules["torch"].is_grad_enabled())


def find(traces: list[Stored], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced | None:
    """The first stored trace that serves this call."""
    call, values = Call.of(args, kwargs), (*args, *kwargs.values())
    # A stored kernel does not say where its function stopped gradients.
    if traces and any(map(_wants_gradient, values)):
        return None
    for stored in traces:
        if call is None or not _suits(stored, call):
            continue
        guards = _guards(stored, values)
        if (captured := _C.captured_now(guards, values)) is None:
            continue
        try:
            _C.check_call(stored["kernel"], (*filter(_C.is_input, values), *captured))
        except (TypeError, ValueError, IndexError, RuntimeError):
            continue
        structure = stored["structure"]
        parts = structure, results.rebuilder(structure), stored["family"]
        return Traced(Trace(stored["kernel"], guards, *parts, stored["seed_position"]), captured)
    return None
