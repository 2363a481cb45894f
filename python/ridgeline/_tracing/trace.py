"""One trace of a function."""

import contextlib
import inspect
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

from ridgeline import _C
from ridgeline._tracing import contents, kinds, results, settings
from ridgeline._tracing.containers import ContainerView
from ridgeline._tracing.guards import Guard, path_of
from ridgeline._tracing.numbers import number_for, value_of
from ridgeline._tracing.objects import InstanceView
from ridgeline._tracing.placeholders import PLACEHOLDER_TEXT
from ridgeline._tracing.retries import Retries
from ridgeline._tracing.spellings import spelling_of
from ridgeline._tracing.stand_ins import StandIns
from ridgeline._tracing.symbols import family_of, is_array, is_symbol, map_leaves, view_of
from ridgeline._tracing.tracer import COPIED_ARRAY, Hints, Restart, Tracer, record


class Trace(NamedTuple):
    """A kernel, and the calls that it serves. The dispatcher reads the fields by name."""

    kernel: _C.Kernel
    guards: tuple[Guard, ...]  # on Python's objects
    structure: results.Structure
    rebuild: results.Rebuild | None
    family: str  # the library whose threads run the kernel, and whose array a single result is
    seed_position: int | None  # among the captured inputs, if dropouts follow PyTorch's generator
    is_reusable: bool = True
    held_bytes: int = 0  # in the copies of arrays that the kernel and the guards hold
    returned_guards: tuple[int, ...] = ()  # whose objects `rebuild` takes after the result
    # Takes the same objects before the call. If it gives False, the function runs unfused.
    accepts: Callable[..., bool] | None = None
    # For pickles: what the call's arguments and the captured inputs were like, if that is all the
    # trace depends on.
    description: Any = None

    def describe_guard(self, index: int) -> str:
        """For RIDGELINE_DEBUG, such as "config.scale: expected equal 0.5"."""
        guard = self.guards[index]
        expected = "" if guard.expected is None else f" {reprlib.repr(guard.expected)}"
        return f"{path_of(self.guards, index)}: expected {guard.check.name.lower()}{expected}"

    @property
    def result_families(self) -> list[str | None]:
        return results.families(self.structure)

    @property
    def draw_seed(self) -> Callable[[], int] | None:
        return None if self.seed_position is None else settings.draw_seed


class Input(NamedTuple):
    guard: int  # the one that loads it in each call
    example: Any


class Traced(NamedTuple):
    trace: Trace
    captured: list[Any]  # the kernel's last inputs in this call
    # What may make the next call need another trace.
    cause: str | None = None
    is_storable: bool = True  # in a pickle
    returned: tuple[Any, ...] = ()  # the objects of the trace's `returned_guards` in this call
    inputs: tuple[Input, ...] = ()  # all the kernel's, if a gradient may have to reach any
    may_compare_identities: bool = True


def _positional_names(function: Callable[..., Any], count: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code and not inspect.ismethod(function) else ()
    return [names[i] if i < len(names) else str(i) for i in range(count)]


class Attempt:
    """One run of the function on stand-ins."""

    def __init__(self, hints: Hints, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._args, self._kwargs = args, kwargs
        has_generator = isinstance(kwargs.get("generator"), _C.Generator)
        self.tracer = Tracer(hints, spelling_of, number_for, has_generator=has_generator)
        self.stand_ins = StandIns(self.tracer)
        self.captures = self.stand_ins.captures
        self._outputs: list[Any] = []
        self._positions: dict[int, int] = {}  # among the outputs, by each one's id
        self._returned: list[tuple[int, Any]] = []  # guards, and the outside objects they load
        self._copies: dict[int, tuple[Any, Any]] = {}

    def run(self, function: Callable[..., Any]) -> Traced:
        tracer = self.tracer
        states, modes = settings.random_states(), settings.torchs_settings()
        enclosing = _C.set_tracer(tracer)
        try:
            args, kwargs = self._adopt_arguments(function)
            result = self.captures.adopt_fixed(function)(*args, **kwargs)
            structure = results.flatten(result, self._add_output)
            self.stand_ins.commit()
            tracer.check_viewed_constants()
        except Exception as error:
            if not (tracer.restart or tracer.refusal):
                error.args = map_leaves(value_of, error.args)
                raise
        finally:
            _C.set_tracer(enclosing)
        # The function may have caught either exception, and gone on as it never would unfused.
        if tracer.restart:
            raise tracer.restart
        if tracer.refusal:
            raise tracer.refusal
        if settings.random_states() != states:
            tracer.serve_once("it draws random numbers")
        if settings.torchs_settings() != modes:
            tracer.serve_once("it changes one of PyTorch's settings")
        return self._finish(structure)

    def check_left_no_change(self) -> None:
        """Call before another attempt, which would repeat a change that cannot be taken back."""
        if self.captures.unfollowed.has_changed_a_value():
            raise RuntimeError(
                "the fused function must run again with a real array or number, but a method of "
                "an enum, a record or an object that it makes has changed something outside it; "
                "make that change outside the function"
            )

    def _adopt_arguments(self, function: Callable[..., Any]) -> tuple[list[Any], dict[str, Any]]:
        names = [*_positional_names(function, len(self._args)), *self._kwargs]
        values = [*self._args, *self._kwargs.values()]
        count = len(self._args)
        positions = [
            i
            for i in range(len(values))
            if not (self.tracer.has_generator and i >= count and names[i] == "generator")
        ]
        # The kernel takes the call's own arrays and numbers first.
        for i in sorted(positions, key=lambda i: not _C.is_input(values[i])):
            values[i] = self.captures.adopt(values[i], self.tracer.guards.argument(i), names[i])
        return values[:count], {names[i]: values[i] for i in positions if i >= count}

    def _add_output(self, value: Any) -> results.Structure:
        if isinstance(view := view_of(value), ContainerView | InstanceView):
            return self._add_object(self.captures.guard_that_finds(view.real), view.real)
        if is_symbol(value):
            if id(value) in self._positions:
                return self._positions[id(value)]
            return self._add_array(value) if value._is_array else self._add(value, results.NUMBER)
        if isinstance(value, str) and PLACEHOLDER_TEXT in value:
            raise RuntimeError("a fused function cannot return an array's elements as text")
        if kinds.is_constant(value):
            return results.constant(value)
        if not kinds.is_plain_array(value):
            raise TypeError(f"a fused function cannot return {value.__class__.__name__}")
        output = self.captures.input_for(value)
        return self._add_output(self._copy_of(value, value) if output is None else output)

    def _add(self, symbol: Any, leaf: str) -> str:
        self._positions[id(symbol)] = len(self._outputs)
        self._outputs.append(symbol)
        return leaf

    def _add_object(self, guard: int, real: Any) -> str:
        self._returned.append((guard, real))
        self.tracer.is_storable = False
        return results.OBJECT

    def _add_array(self, array: Any) -> results.Structure:
        memory = array._memory
        if memory.constant is not None:
            return self._add_output(self._copy_of(array, memory.constant))
        if memory.is_copy and array._place is None:
            raise RuntimeError(f"a fused function cannot return a view of {COPIED_ARRAY}")
        if memory.is_copy:
            return self._add_object(self.tracer.guards.index_of(array._place), array._example)
        if array._place is not None:
            self.tracer.is_storable &= array._place.is_argument
            return self._add(array, results.INPUT)
        if array._is_scalar:
            return self._add(array, results.SCALAR)
        return self._add(array, results.SWAPPED if memory.is_swapped else array._family)

    def _copy_of(self, view: Any, array: Any) -> Any:
        """Each call gets its own copy of a real array that the function made, or of its view."""
        if id(view) not in self._copies:
            others = *self.captures.real_arrays(), *(it for it, _ in self._copies.values())
            if any(contents.overlap(array, it) for it in others):
                raise RuntimeError(
                    "a fused function cannot return a view of an array whose elements Python "
                    "reads; return a copy"
                )
            copy = record("clone", view)
            copy._memory.is_swapped = contents.is_swapped(array)
            self._copies[id(view)] = array, copy
        return self._copies[id(view)][1]

    def _finish(self, structure: results.Structure) -> Traced:
        tracer = self.tracer
        tracer.guards.finish()
        wanted = tracer.inputs if tracer.has_gradients else ()
        inputs = tuple(Input(tracer.guards.index_of(place), it) for place, it, _ in wanted)
        values = *self._args, *self._kwargs.values()
        # Code that is not followed may have written to something, which a later call must repeat.
        if not tracer.single_use and _C.captured_now(tracer.guards.entries, values) is None:
            tracer.serve_once("it changes something that it reads")
        lone = self._outputs if len(self._outputs) == 1 else []
        arrays = filter(is_array, (*lone, *values, *self._outputs))
        trace = Trace(
            kernel=tracer.graph.finish([it._traced for it in self._outputs]),
            guards=tuple(tracer.guards.entries),
            structure=structure,
            rebuild=results.rebuilder(structure),
            family=next(map(family_of, arrays), None) or "ridgeline",
            seed_position=tracer.seed_position,
            is_reusable=tracer.single_use is None,
            held_bytes=tracer.held_bytes,
            returned_guards=tuple(guard for guard, _ in self._returned),
        )
        read = tracer.last_read and f"Python reads a size or a number{tracer.last_read}"
        cause = tracer.single_use or read or None
        returned = tuple(it for _, it in self._returned)
        compares = self.stand_ins.may_compare_identities()
        captured = list(tracer.captured)
        return Traced(trace, captured, cause, tracer.is_storable, returned, inputs, compares)


def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    hints: Hints,
    *,
    is_rehearsal: bool = False,
) -> Traced:
    """Traces `function`. Its changes to Python's objects are undone if it fails or is rehearsed."""
    with contextlib.closing(Retries(hints.needs_data)) as retries:
        while True:
            attempt = Attempt(Hints(retries.needs_data, hints.numbers), args, kwargs)
            keeps_changes = False
            try:
                traced = attempt.run(function)
                keeps_changes = not is_rehearsal
            except Restart as restart:
                retries.after_restart(restart)
            except (TypeError, ValueError, AttributeError, RuntimeError) as error:
                if not retries.after_error(error, attempt.tracer):
                    raise
            else:
                hints.keep(retries.needs_data)
                return traced
            finally:
                attempt.tracer.restart = attempt.tracer.refusal = None
                attempt.stand_ins.close(keeps_changes=keeps_changes)
            attempt.check_left_no_change()
