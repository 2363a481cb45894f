"""The placeholder of an int or a float: an argument, a size, or arithmetic on them.

Python computes each result for this call, and the graph repeats the arithmetic for later ones.
Whatever else needs the value reads it, and the trace then serves only calls that have the same.
"""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing import placeholders
from ridgeline._tracing.symbols import is_array, is_numpy_scalar, read
from ridgeline._tracing.tracer import current, record


class Number(placeholders.Intercepting):
    def __init__(self, traced: _C.Traced) -> None:
        self._traced = traced
        self._value = traced.value
        self._is_read = False

    def _real_type(self) -> type:
        return type(self._value)

    __class__ = property(_real_type)

    def _read(self) -> Any:
        if not self._is_read:
            record("tracer::guard", self, self._value, style=Style.internal)
            current().note_read()
            self._is_read = True
        return self._value

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __pos__(self) -> "Number":
        return self

    def __copy__(self, memo: Any = None) -> "Number":
        return self

    __deepcopy__ = __copy__

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy as np

        return np.array(self._read(), dtype)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self._value, name):
            return getattr(self._value, name)  # Raises as the real number does.
        return getattr(self._read(), name)


class Integer(Number):
    """A float must not have `__index__`, by which `isinstance` and compiled code know an int."""

    def __index__(self) -> int:
        return operator.index(self._read())

    def __invert__(self) -> Any:
        return ~self._read()


def number_for(traced: _C.Traced) -> Number:
    return Number(traced) if traced.kind == "float" else Integer(traced)


def is_number(value: Any) -> bool:
    """Unlike `isinstance`, this never asks a proxy for its `__class__`."""
    return issubclass(type(value), Number)


def value_of(operand: Any) -> Any:
    """A Number's value in this call, with no guard. Anything else stays as it is."""
    return operand._value if is_number(operand) else operand


def _arithmetic(name: str, function: Callable[..., Any], *operands: Any) -> Any:
    if any(map(is_array, operands)) or any(map(_is_numpy_number, operands)):
        return placeholders.apply_syntax(name, *operands)
    if all(type(value_of(it)) in (int, float, bool) for it in operands):
        has_float = float in map(type, map(value_of, operands))
        is_float_power = name == "pow" and (has_float or operands[1] < 0)
        # The graph refuses what it cannot do exactly as Python does, errors included.
        with contextlib.suppress(ValueError):
            operation = "float_pow" if is_float_power else name
            result = record("tracer::arithmetic", operation, *operands, style=Style.internal)
            # A bool is read at once, because `is True` needs a real one. It costs two traces.
            return result._read() if result._traced.kind == "bool" else result
    return function(*read(operands))


def _is_numpy_number(operand: Any) -> bool:
    return is_numpy_scalar(operand) and placeholders.is_operand(operand)


def _define_arithmetic(name: str, *, is_reflected: bool) -> None:
    function = pow if name == "pow" else getattr(operator, f"__{name}__")

    def forward(*operands: Any) -> Any:
        if len(operands) > 2:
            return function(*read(operands))
        return _arithmetic(name, function, *operands)

    setattr(Number, f"__{name}__", forward)
    if is_reflected:
        setattr(Number, f"__r{name}__", lambda self, other: forward(other, self))


def _define_read(stem: str, function: Callable[..., Any]) -> None:
    setattr(Number, f"__{stem}__", lambda *operands: function(*read(operands)))


for _name, _ in _C.binary_syntax:
    _define_arithmetic(_name, is_reflected=True)
for _name in ("neg", "abs", "lt", "le", "eq", "ne", "gt", "ge"):
    _define_arithmetic(_name, is_reflected=False)
_READERS: tuple[Callable[..., Any], ...] = (
    *(int, float, hash, repr, str, format, round, divmod),
    *(math.floor, math.ceil, math.trunc),
)
for _function in _READERS:
    _define_read(_function.__name__, _function)
_define_read("rdivmod", lambda a, b: divmod(b, a))
_define_read("reduce_ex", lambda value, protocol: (type(value), (value,)))
