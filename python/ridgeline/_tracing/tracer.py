"""The graph of one trace, and what the tracer learns while it grows."""

import contextlib
import contextvars
import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing import contents, gradients, settings, symbols
from ridgeline._tracing.guards import Check, Guards, Load, Place
from ridgeline._tracing.symbols import ArraySymbol, Memory, Sources, Symbol, symbols_in, users_line

# Hints are forgotten beyond this many, since each new closure that a function is given adds some.
# A higher limit keeps more memory, and a lower one repeats more traces.
MAX_HINTS = 4096

# In `Hints.needs_data`, the first makes every size a real int, and the second every number real.
ALL_SIZES, ALL_NUMBERS = "all sizes", "all numbers"

# These give their very input when it needs no change, which `is` can tell.
MAY_RETURN_INPUT = {"contiguous", "dropout", "flatten", "positive", "to", "type_as"}

WRITE_NOTE = (
    "Inside fuse, an array that NumPy or PyTorch computed by itself cannot take values that depend "
    "on the arguments. Make it with zeros, ones, empty or full."
)
COPIED_ARRAY = "an array with swapped bytes, or a field of a packed record, since it reads a copy"


@dataclasses.dataclass
class Hints:
    """What one trace of a function tells the next."""

    # The sources whose data Python reads. Those stay real arrays, guarded by their contents.
    needs_data: frozenset[Hashable] = frozenset()
    # The first value seen at each place that held a number. One that changes becomes an input.
    numbers: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def keep(self, needs_data: frozenset[Hashable]) -> None:
        """Call after a trace that succeeded."""
        self.needs_data = needs_data if len(needs_data) <= MAX_HINTS else frozenset()
        if len(self.numbers) > MAX_HINTS:
            self.numbers.clear()


class Restart(BaseException):
    """Python needs data that do not depend on the arguments, so the trace must begin again."""

    def __init__(self, sources: frozenset[Hashable], error: Exception | None) -> None:
        self.sources = sources
        self.error = error  # of the operation that needs the data, if it failed
        self.site = _site()


class Spelling(NamedTuple):
    """What one array library's functions, methods and syntax mean on placeholders."""

    placeholder: Callable[[_C.Traced, Memory], ArraySymbol]
    apply_syntax: Callable[[str, tuple[Any, ...], bool], Any]  # operator, operands, in place
    translate: Callable[[Any], Callable[..., Any] | None]  # what to record for a function's call
    intercept: Any = None  # serves `__array_function__` or `__torch_function__`
    intercept_ufunc: Any = None  # serves NumPy's `__array_ufunc__`
    to_scalar: Any = None  # turns a Number into one of NumPy's scalars


def _site() -> Hashable:
    """The instruction of the user's code that is running."""
    frame = next(symbols.followed_frames(), None)
    return frame and (frame.f_code, frame.f_lasti)


class Tracer:
    """Builds the graph. While it is this thread's tracer, our operators come to `call`."""

    adopt: Callable[[Any, Place], Any]  # gives the stand-in for an object outside

    def __init__(
        self,
        hints: Hints,
        spelling_of: Callable[[str], Spelling],
        number_for: Callable[[_C.Traced], Symbol],
        *,
        has_generator: bool,
    ) -> None:
        self.spelling_of, self._number_for = spelling_of, number_for
        self.graph = _C.Trace()
        self.guards = Guards()
        self.hints = hints
        self.context = contextvars.copy_context()  # as it was outside the function
        self.has_generator = has_generator
        # Why the trace serves this call alone, if it does.
        self.single_use: str | None = None
        # What the function has done that cannot be taken back or done twice, if anything.
        self.irreversible: str | None = None
        # A refusal or a restart ends the attempt, even if the function or a library catches it.
        self.refusal: Exception | None = None
        self.refused_site: Hashable = None
        self.restart: Restart | None = None
        self.sources: set[Hashable] = set()  # of all the arrays so far
        self.last_read = ""  # the user's line that last read the value of a size or a number
        self.held_bytes = 0  # in copies of real arrays, which the trace keeps
        self.has_shown_sizes = False
        self.has_shown_device = False
        self._viewed_constants: list[tuple[Any, Any, str]] = []  # with a description and a line
        self._torch: Any = sys.modules.get("torch")
        self._was_grad_enabled = self._torch is not None and self._torch.is_grad_enabled()
        self.has_gradients = False  # whether any operator has passed one on
        self.has_writes = False
        # Whether the trace still works in a pickle, which copies captures and guards no objects.
        self.is_storable = True
        # The seed of the values that follow PyTorch's generator, and how many are drawn so far.
        self.torch_seed: Any = None
        self.torch_draws: Any = 0
        self.seed_position: int | None = None  # among the captured inputs
        self.captured: list[Any] = []  # the inputs after the call's own, as they are in this call
        self.inputs: list[tuple[Place, Any, Symbol]] = []  # all of them, with their examples

    def add_input(self, name: str, example: Any, place: Place, sources: Sources) -> Any:
        """The stand-in for an array or a number that each call passes to the kernel."""
        traced = self.graph.add_input(name, example)
        self.sources |= sources or set()
        if place.load is not Load.ARGUMENT:
            place.check(Check.INPUT, type(example))
            self.captured.append(example)
        symbol = self._wrap(traced, _C.family_of(example) or "", sources)
        self.inputs.append((place, example, symbol))
        if symbols.is_numpy_scalar(example):
            self.sources.add(place.path)
            return self.spelling_of("numpy").to_scalar(symbol, example.dtype, place.path)
        if traced.kind == "tensor":
            symbol._example, symbol._place = example, place
            symbol._memory.is_swapped = contents.is_swapped(example)
            symbol._memory.is_copy = contents.needs_copy(example)
            if symbol._family == "torch":
                symbol._memory.requires_grad = self._read_requires_grad(example, place)
        return symbol

    def _read_requires_grad(self, tensor: Any, place: Place) -> bool:
        """For the call's own arguments, the dispatcher's key already holds both facts."""
        if place.load is not Load.ARGUMENT:
            place.reach(Load.ATTRIBUTE, "requires_grad").check(Check.EQUAL, tensor.requires_grad)
            if tensor.requires_grad:
                self.guards.setting(self._torch.is_grad_enabled)
        return bool(tensor.requires_grad)

    def _wrap(self, value: Any, family: str, sources: Sources, first: Any = None) -> Any:
        """The stand-ins for a result, which may be a view of its operator's `first` operand."""
        if isinstance(value, tuple):
            items = (self._wrap(item, family, sources, first) for item in value)
            return getattr(value, "_make", tuple)(items)
        if value.kind == "none":
            return None
        if value.kind != "tensor":
            return self._number_for(value)
        if isinstance(first, ArraySymbol) and first._traced.buffer == value.buffer:
            view = self.spelling_of(family).placeholder(value, first._memory)
            view._is_detached = first._is_detached
            return view
        memory = Memory(sources)
        if value.is_constant:
            memory.constant, memory.is_swapped = first, contents.is_swapped(first)
            self._viewed_constants.append((first, contents.describe(first), users_line()))
        return self.spelling_of(family).placeholder(value, memory)

    def check_viewed_constants(self) -> None:
        """Raises if a real array changed after the graph copied it to take a view of it."""
        for array, before, line in self._viewed_constants:
            if contents.describe(array) != before:
                raise RuntimeError(
                    f"inside fuse, a view{line} of an array that NumPy or PyTorch computed by "
                    "itself cannot follow a later write to that array"
                )
        self._viewed_constants.clear()

    def guard_current_device(self) -> None:
        """`_C` calls this when the function names a GPU as plain "cuda"."""
        self.guards.setting(settings.current_gpu)

    def torch_stream(self, count: Any) -> dict[str, Any]:
        """The `seed` and `offset` for the next `count` values that follow PyTorch's generator. All
        those of a call share one seed, which the dispatcher draws once it has chosen this trace."""
        if self.has_generator:
            return {}
        if self.torch_seed is None:
            self.seed_position = len(self.captured)
            self.torch_seed = self.add_input("seed", 0, self.guards.constant(0), None)
        offset = self.torch_draws
        self.torch_draws = offset + count
        return {"seed": self.torch_seed, "offset": offset}

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], style: Style) -> Any:
        """Records a call of one of our operators by the user's code. `_C` calls this."""
        return attempt(functools.partial(self._call, name, style), *args, **kwargs)

    def _call(self, name: str, style: Style, /, *args: Any, **kwargs: Any) -> Any:
        keywords = {key: symbols.as_number(value) for key, value in kwargs.items()}
        return self.record(name, [*map(symbols.as_number, args)], keywords, style)

    def ask(self, name: str, array: ArraySymbol, *args: Any) -> Any:
        """Records an operator that looks at an array's layout, and at none of its elements."""
        if self._was_grad_enabled and array._requires_grad():
            gradients.check_is_outside_custom_function()
        operands = (array._traced, *map(self._unwrap, map(symbols.as_number, args)))
        traced = self.graph.record(name, Style.internal, operands, ())
        return self._wrap(traced, array._family, None, array)

    def record(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        style: Style,
        family: str | None = None,
    ) -> Any:
        operands = (*args, *kwargs.values())
        target = args[0] if name.endswith("_") and args else kwargs.get("out")
        wanting: list[Any] = []
        if self._torch is not None:
            operands = self._in_grad_mode(wanting, operands)
        try:
            traced = self.graph.record(name, style, self._unwrap(operands), tuple(kwargs))
        except RuntimeError as error:
            if "read-only" not in str(error):
                raise
            if not isinstance(target, ArraySymbol) or target._memory.constant is not None:
                error.add_note(WRITE_NOTE)
            elif target._memory.is_copy:
                error.add_note(f"A fused function cannot write to {COPIED_ARRAY}.")
            raise
        sources = self._sources_of(operands)
        family = family or symbols.family_among(operands) or "ridgeline"
        first = next(filter(symbols.is_array, operands), None)
        result = self._wrap(traced, family, sources, first)
        self.sources |= sources or set()
        if wanting and gradients.passes_on(name, is_of_input=wanting[0] is first):
            self._pass_gradient(target if isinstance(target, ArraySymbol) else result)
        if name in MAY_RETURN_INPUT and args and isinstance(args[0], ArraySymbol):
            return args[0] if self.ask("tracer::is_same", args[0], result)._read() else result
        if not isinstance(target, ArraySymbol):
            return result
        if "out" in kwargs:
            self._finish_out(target, result)
        self.has_writes = True
        self.is_storable &= not target._sources
        target._memory.sources = sources
        self._follow_write(target._memory)
        return target

    def _follow_write(self, memory: Memory) -> None:
        # A follower's own write may lead back to this memory, which is then up to date.
        followers, memory.followers = memory.followers, []
        try:
            for follower in followers:
                follower()
        finally:
            memory.followers = followers

    def _unwrap(self, value: Any) -> Any:
        if symbols.is_symbol(value):
            return value._traced
        if isinstance(value, tuple | list):
            return tuple(map(self._unwrap, value))
        if (family := _C.family_of(value)) is None:
            return value
        self.held_bytes += contents.bytes_of(value)
        return value.detach() if family == "torch" else value

    def _in_grad_mode(self, wanting: list[Any], operand: Any) -> Any:
        """The operand as autograd sees it now. If it wants a gradient, it joins `wanting`."""
        is_real = not symbols.is_symbol(operand)
        if is_real and isinstance(operand, tuple | list):
            return tuple(self._in_grad_mode(wanting, it) for it in operand)
        if symbols.family_of(operand) != "torch" or not operand.requires_grad:
            return operand
        if is_real:
            self.guards.setting(self._torch.is_grad_enabled)
        if not self._torch.is_grad_enabled():
            return operand if is_real else self.detach(operand)
        wanting.append(self._input_for_gradient(operand) if is_real else operand)
        return wanting[-1]

    def _input_for_gradient(self, tensor: Any) -> Any:
        """A real tensor has a history in PyTorch, which each call must make anew."""
        self.serve_once("PyTorch itself computes with a tensor that requires grad")
        known = (symbol for _, example, symbol in self.inputs if example is tensor)
        if (symbol := next(known, None)) is not None:
            return symbol
        return self.add_input("captured", tensor, self.guards.constant(tensor), frozenset())

    def detach(self, array: ArraySymbol) -> Any:
        """A view through which no gradient flows."""
        view = self.ask("detach", array)
        view._is_detached = True
        return view

    def _pass_gradient(self, results: Any) -> None:
        for result in symbols_in(results):
            if isinstance(result, ArraySymbol) and "float" in str(result._traced.dtype):
                if result._family != "torch":
                    raise RuntimeError(gradients.LOST_GRADIENT)
                result._memory.requires_grad, result._is_detached = True, False
                self.has_gradients = True

    @staticmethod
    def _sources_of(operands: Any) -> Sources:
        of_each = [it._sources for it in symbols_in(operands) if it._is_array]
        if None in of_each:
            return None
        return frozenset().union(*of_each) if of_each else frozenset([_site()])  # type: ignore[arg-type]

    @staticmethod
    def _finish_out(out: Any, result: Any) -> None:
        """Resizes an empty `out` to the result's shape, which works only if the graph made it."""
        if out.shape == result.shape:
            return
        if out._example is not None or out._sources is None:
            raise ValueError("out has no elements, and a fused function cannot resize it")
        out._traced, out._memory = result._traced, result._memory

    def shown(self, numbers: Any, *, are_sizes: bool = False) -> Any:
        """What the function sees of these Numbers: their values, if compiled code needs them."""
        needs_data = self.hints.needs_data
        if ALL_NUMBERS in needs_data or (are_sizes and ALL_SIZES in needs_data):
            return symbols.read(numbers)
        self.has_shown_sizes |= are_sizes
        return numbers

    def show_real_sizes(self) -> None:
        """Makes sizes real ints from now on. Restarts if the function has seen one as a Number."""
        if not self.has_shown_sizes:
            self.hints.needs_data |= {ALL_SIZES}
            return
        self._restart(frozenset([ALL_SIZES]), None)
        raise RuntimeError("inside fuse, use torch.empty or torch.tensor in place of this class")

    def needs_data_here(self) -> bool:
        """Whether an array that the running instruction makes from numbers must be a real one."""
        return bool(self.hints.needs_data) and _site() in self.hints.needs_data

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Lets our operators run for real."""
        _C.set_tracer(None)
        try:
            yield
        finally:
            _C.set_tracer(self)

    def note_read(self) -> None:
        self.last_read = users_line()

    def serve_once(self, reason: str) -> None:
        """The function does something that no guard can follow, so it must run on every call."""
        self.single_use = self.single_use or reason + users_line()

    def forbid_restart(self, reason: str) -> None:
        self.irreversible = self.irreversible or reason + users_line()

    def ask_for_data(self, operands: Any, error: Exception | None = None) -> None:
        """Begins again if that would turn any of these placeholders into a real array."""
        sources = frozenset().union(*(it._sources or () for it in symbols_in(operands)))
        self._restart(sources, error)

    def _restart(self, sources: frozenset[Hashable], error: Exception | None) -> None:
        """Raises Restart, unless the sources are real already or the function cannot run again."""
        if sources <= self.hints.needs_data:
            return
        if self.irreversible is None:
            self.restart = Restart(sources, error)
            raise self.restart
        if error is not None:
            error.add_note(
                "With the real array this might work, but the function cannot be run again, since "
                f"{self.irreversible}. Compute this value earlier, or outside the function."
            )

    def fail(self, error: Exception, operands: Any) -> None:
        """An operation failed. It may work on real arrays; otherwise the whole call is refused."""
        if self.refusal is None and len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (error.args[0] + users_line(),)
        self.ask_for_data(operands, error)
        if self.refusal is None:
            self.refusal, self.refused_site = error, _site()


def current() -> Tracer:
    tracer: Tracer | None = _C.current_tracer()
    if tracer is None:
        raise RuntimeError("a placeholder is used outside the fused function that it was made for")
    return tracer


def record(
    name: str,
    /,
    *args: Any,
    style: Style = Style.function,
    family: str | None = None,
    **kwargs: Any,
) -> Any:
    """Adds an operator to this thread's trace."""
    return current().record(name, args, kwargs, style, family)


def attempt(action: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Runs `action` for the user's code. An error ends the trace, even if that code catches it."""
    return _attempt(action, symbols.expose(args), kwargs and symbols.expose(kwargs))


def _attempt(action: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return action(*args, **kwargs)
    except Exception as error:
        current().fail(error, (args, kwargs))
        raise


def refuse(kind: type[Exception], message: str, *operands: Any) -> Any:
    """Fails an `attempt` on these operands, which may begin the trace again with real ones."""

    def fail(*operands: Any) -> None:
        raise kind(message)

    return attempt(fail, *operands)


def call_library(
    real: Callable[..., Any], ours: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    """Records `ours` in place of `real`, or may run `real` if no array is a placeholder."""
    args, kwargs = symbols.expose(args), kwargs and symbols.expose(kwargs)
    if symbols.has_arrays((*args, *kwargs.values())):
        return _attempt(ours, args, kwargs)
    if not current().needs_data_here():
        try:
            return ours(*args, **kwargs)
        except (TypeError, ValueError, IndexError, OverflowError, RuntimeError):
            pass  # The library may accept what we refuse, and otherwise raises its own error.
    args, kwargs = symbols.read((args, kwargs))
    return real(*args, **kwargs)
