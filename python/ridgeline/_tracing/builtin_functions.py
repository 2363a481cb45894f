"""The built-in functions that would see through a stand-in, or that reach outside the trace."""

import builtins
import functools
import itertools
import sys
from collections.abc import Iterable
from typing import Any

from ridgeline._tracing import kinds
from ridgeline._tracing.captures import Captures
from ridgeline._tracing.guards import Check, Load
from ridgeline._tracing.objects import ObjectView
from ridgeline._tracing.proxies import real_of
from ridgeline._tracing.symbols import family_of, is_symbol, leaves_of, read, view_of


def _guard_absence(captures: Captures, value: Any, name: str) -> None:
    """If `value` is a followed function with no such attribute, it must not gain one."""
    real = captures.original(value)
    if real is not value and not hasattr(real, name):
        captures.guards.constant(real).reach(Load.ATTRIBUTE, name).check(Check.MISSING)


def _hasattr(captures: Captures, value: Any, name: str) -> bool:
    _guard_absence(captures, value, name)
    return value._has(name) if is_symbol(value) else hasattr(value, name)


def _getattr(captures: Captures, value: Any, name: str, *default: Any) -> Any:
    """Placeholders have some attributes that the real arrays lack."""
    _guard_absence(captures, value, name)
    lacks = default and is_symbol(value) and not value._has(name)
    return default[0] if lacks else getattr(value, name, *default)


def _isinstance(value: Any, classes: Any, /) -> bool:
    """`torch.FloatTensor` and its kin would look at the empty tensor inside a placeholder."""
    if any(map(kinds.is_tensor_type, leaves_of(classes))) and family_of(value) == "torch":
        blank = sys.modules["torch"].empty(0, dtype=value.dtype, device=value.device)
        return isinstance(blank, classes)
    return isinstance(value, classes)


def _sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    """Python's `sum` uses compensated summation only on real floats, so Numbers are read for it."""
    rest, numbers = iter(items), [start]
    for item in rest:
        if not isinstance(item, int | float):
            rest = itertools.chain([item], rest)
            break
        numbers.append(item)
    # Compensation changes nothing until a third number is added.
    has_three = len(numbers) > 2 + (type(start) is int and start == 0)
    if has_three and any(isinstance(it, float) for it in numbers):
        numbers = read(numbers)
    return sum(itertools.chain(numbers[1:], rest), numbers[0])


class Super:
    """`super` for a proxy. The real one would bind the parent's methods without following them."""

    def __init__(self, view: ObjectView, after: type) -> None:
        self.look_up = lambda name: view.inherited(after, name)

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, "look_up")(name)


def _super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    kind, *rest = real_of(args[0]), *args[1:]
    view = view_of(rest[0]) if rest else None
    return Super(view, kind) if isinstance(view, ObjectView) else super(kind, *rest)


class TypeFunction:
    """Stands for `type`, both when it is called and when `isinstance` is given it."""

    def __init__(self, captures: Captures) -> None:
        self._captures = captures

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1:
            return type(*args, **kwargs)
        (value,) = args
        kind = value._real_type() if is_symbol(value) else type(real_of(value))
        if issubclass(kind, tuple):
            kind = value.__class__  # A shape holds Numbers, and says that it is a torch.Size.
        return self if kind is type else self._captures.adopt_fixed(kind)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, type)

    def __getattr__(self, name: str) -> Any:
        return getattr(type, name)


def replacements(captures: Captures) -> dict[str, Any]:
    def opaque(name: str) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            captures.opaque(None, f"it calls {name}")
            return getattr(builtins, name)(*args, **kwargs)

        return call

    def identity(value: Any) -> int:
        captures.tracer.serve_once("it takes an object's id")
        example = getattr(value, "_example", None) if is_symbol(value) else None
        return id(real_of(value) if example is None else example)

    return {
        "type": TypeFunction(captures),
        "super": _super,
        "hasattr": functools.partial(_hasattr, captures),
        "getattr": functools.partial(_getattr, captures),
        "isinstance": _isinstance,
        "sum": _sum,
        "id": identity,
        **{name: opaque(name) for name in ("open", "input")},
    }
