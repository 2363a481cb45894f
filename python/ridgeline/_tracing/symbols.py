"""The two sorts of stand-in: symbols for the graph's values, and proxies for Python's objects."""

import dataclasses
import operator
import sys
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import FrameType
from typing import Any

from ridgeline import _C
from ridgeline._tracing.guards import Place

# The captured places and the instructions that an array's data come from. None if any come from an
# argument, in which case no restart can make the array real.
Sources = frozenset[Hashable] | None


@dataclasses.dataclass
class Memory:
    """What a placeholder shares with its views."""

    sources: Sources
    is_swapped: bool = False  # whether NumPy would hold it in the other byte order
    is_copy: bool = False  # whether it copies an input whose layout no tensor can have
    requires_grad: bool = False
    constant: Any = None  # the real array that it is a frozen copy of
    # What must be recorded after each write to it.
    followers: list[Callable[[], object]] = dataclasses.field(default_factory=list)


class FollowedGlobals(dict[str, Any]):
    """The globals of every function that is followed, by which its frames are told from ours."""


def followed_frames() -> Iterator[FrameType]:
    """From the innermost outwards."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return (it for it in frames if isinstance(it.f_globals, FollowedGlobals))


def users_line() -> str:
    """The file and line of the user's code that is running, as text to end a message with."""
    for frame in followed_frames():
        if not frame.f_globals.get("__name__", "").startswith("torch."):
            return f" ({frame.f_code.co_filename}, line {frame.f_lineno})"
    return ""


class Symbol:
    """A value of the graph."""

    _traced: _C.Traced = None  # type: ignore[assignment]
    _is_array = False

    @property
    def _sources(self) -> Sources:
        return frozenset()

    def _real_type(self) -> type:
        """The type that the function would see here if it were not fused."""
        raise NotImplementedError

    def _has(self, name: str) -> bool:
        """Whether the real value has this attribute."""
        return hasattr(self._real_type(), name)

    def _read(self) -> Any:
        """The value in this call, which then guards the trace."""
        raise NotImplementedError


class ArraySymbol(Symbol):
    """What the tracer keeps about an array. `Placeholder` adds what the function can do with it."""

    _family = "ridgeline"
    _is_array = True
    _is_scalar = False  # one of NumPy's scalars, which cannot be written
    _is_detached = False  # whether gradients stop between it and the array that it is a view of
    _number: Any = None  # the Number that such a scalar was made from
    # For an input, the array in this call and where later calls have theirs.
    _example: Any = None
    _place: Place | None = None

    def __init__(self, traced: _C.Traced, memory: Memory) -> None:
        self._traced = traced
        self._memory = memory

    @property
    def _sources(self) -> Sources:
        return self._memory.sources

    def _requires_grad(self) -> bool:
        return self._memory.requires_grad and not self._is_detached


class GraphFunction:
    """A function of ours that records a graph when it is called on placeholders. The tracer does
    not follow its code, so it must adopt whatever it reads that may change."""

    __call__: Callable[..., Any]
    unfused: Callable[..., Any]  # does the same with PyTorch's operators, on real tensors


def as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    """What runs in place of a fused function's kernel, on real tensors."""
    return function.unfused if isinstance(function, GraphFunction) else function


def is_symbol(value: Any) -> bool:
    """Unlike `isinstance`, this never asks a proxy for its `__class__`."""
    return issubclass(type(value), Symbol)


def is_numpy_scalar(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), numpy.generic)


def family_of(value: Any) -> str | None:
    """The library of an array, real or not."""
    if is_symbol(value):
        return value._family if value._is_array else None
    return _C.family_of(value)


def is_array(value: Any) -> bool:
    return family_of(value) is not None


def family_among(operands: Iterable[Any]) -> str | None:
    """The first array's library, or else NumPy if one of its scalars is there."""
    fallback = None
    for operand in operands:
        if is_numpy_scalar(operand) or (isinstance(operand, ArraySymbol) and operand._is_scalar):
            fallback = "numpy"
        elif type(operand) in (tuple, list):
            if family := family_among(filter(is_array, operand)):
                return family
        elif family := family_of(operand):
            return family
    return fallback


def as_number(value: Any) -> Any:
    """One of NumPy's scalars as the plain number that it is to our operators and PyTorch's."""
    is_scalar = isinstance(value, ArraySymbol) and value._number is not None
    return value._number if is_scalar else value


class View:
    """What a proxy does for the object that it stands for."""

    def __init__(self, real: Any) -> None:
        self.real = real

    def attribute(self, name: str) -> Any:
        raise NotImplementedError

    def store(self, name: str, value: Any) -> None:
        """Sets the attribute, or deletes it if `value` is MISSING."""
        raise NotImplementedError

    def special(self, name: str) -> Any:
        """The bound special method, which Python looks for in the object's class alone."""
        return self.attribute(name)

    def exposed(self) -> Any:
        """What a library's function gets in the proxy's place, or MISSING for the proxy itself."""
        return MISSING


MISSING: Any = object()


def assign_item(container: Any, key: Any, value: Any) -> None:
    """MISSING deletes the item."""
    if value is MISSING:
        del container[key]
    else:
        container[key] = value


class Proxy:
    """Stands for an object that existed before the call. `proxies.py` makes them."""

    __slots__ = ("_view",)


def view_of(value: Any) -> View | None:
    return object.__getattribute__(value, "_view") if issubclass(type(value), Proxy) else None


def _items_of(value: Any) -> Iterable[Any] | None:
    """What a tuple, list, dict or slice holds. Anything else is a leaf, and gives None."""
    kind = type(value)
    if kind is list or issubclass(kind, tuple):
        return value  # type: ignore[no-any-return]
    if kind is slice:
        return value.start, value.stop, value.step
    return value.values() if kind is dict else None


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Maps the items of nested tuples, lists, dicts and slices, copying only those that change."""
    if (old := _items_of(value)) is None:
        return function(value)
    new = [map_leaves(function, item) for item in old]
    if all(map(operator.is_, old, new)):
        return value
    kind = type(value)
    if kind is dict:
        return dict(zip(value, new, strict=True))
    return slice(*new) if kind is slice else getattr(kind, "_make", kind)(new)


def leaves_of(value: Any) -> list[Any]:
    items = _items_of(value)
    return [value] if items is None else [leaf for it in items for leaf in leaves_of(it)]


def symbols_in(value: Any) -> list[Symbol]:
    return [it for it in leaves_of(value) if is_symbol(it)]


def has_arrays(value: Any) -> bool:
    """Whether it is, or holds, the placeholder of an array."""
    return any(symbol._is_array for symbol in symbols_in(value))


def _expose(leaf: Any) -> Any:
    view = view_of(leaf)
    exposed = MISSING if view is None else view.exposed()
    return leaf if exposed is MISSING else expose(exposed)


def expose(value: Any) -> Any:
    """With real lists, dicts and functions in place of their proxies, as compiled code needs."""
    return map_leaves(_expose, value)


def read(value: Any) -> Any:
    """With each number's value in place of its placeholder. The values then guard the trace."""
    return map_leaves(lambda it: it._read() if is_symbol(it) and not it._is_array else it, value)
