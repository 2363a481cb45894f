"""What a function sees in place of its arrays and numbers while it is traced."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._methods import Shorthands
from ridgeline._tracing import torch_spelling
from ridgeline._tracing.signature import is_numpy_scalar


def record(
    name: str,
    /,
    *args: Any,
    style: Style = Style.function,
    family: str | None = None,
    **kwargs: Any,
) -> Any:
    """Adds an operator to this thread's trace."""
    tracer = _C.current_tracer()
    if tracer is None:
        raise RuntimeError("a placeholder is used outside the fused function that it was made for")
    return tracer.call(name, args, kwargs, style, family)


def family_among(operands: Iterable[Any]) -> str | None:
    """The first array's library, or else NumPy if one of its scalars is there."""
    fallback = None
    for operand in operands:
        if isinstance(operand, Placeholder):
            if not operand._is_scalar:
                return operand._family
            fallback = "numpy"
        elif is_numpy_scalar(operand):
            fallback = "numpy"
        elif type(operand) in (tuple, list):
            if family := family_among(filter(is_array, operand)):
                return family
        elif family := _C.family_of(operand):
            return family
    return fallback


class Symbol:
    """A value of the graph, which has no contents yet."""

    _what: str

    def __init__(self, traced: _C.Traced) -> None:
        self._traced = traced

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(self._what)

    __bool__ = __int__ = __float__ = __index__ = __complex__ = __array__ = _refuse
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: Any, method: str, /, *operands: Any, **kwargs: Any) -> Any:
        from ridgeline._tracing import numpy_ufuncs

        return numpy_ufuncs.intercept(ufunc, method, operands, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from ridgeline._tracing import numpy_spelling

        return numpy_spelling.intercept(function, args, kwargs)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        call = torch_spelling.translate(function, kwargs or {})
        if call is None:
            return NotImplemented
        name, style, keywords = call
        return record(name, *args, style=style, **keywords)


class Number(Symbol):
    """An int or a float argument, a size, or arithmetic on them."""

    _what = (
        "inside fuse, sizes and int and float arguments change from call to call, so Python cannot "
        "branch on them or read their values; use operators, such as n ** 0.5, or pass a bool"
    )

    def __repr__(self) -> str:
        return f"<placeholder for a {self._traced.kind}>"


class Placeholder(Symbol, Shorthands):
    """An array. Its dtype and rank are known, and its sizes are Numbers."""

    _what = (
        "inside fuse, an array has no data yet, so Python cannot branch on it or read it; "
        "choose elements with where(condition, a, b)"
    )
    _is_scalar = False
    item = tolist = numpy = data_ptr = Symbol._refuse

    def __init__(self, traced: _C.Traced, family: str) -> None:
        super().__init__(traced)
        self._family = family
        self._expected: _C.Traced | None = None

    def _known(self) -> _C.Traced:
        """The dtype and rank, which each call then checks: `squeeze` lets them follow the sizes."""
        traced = self._traced
        if self._expected is not traced:
            record("tracer::expect", self, traced.dtype, traced.rank, style=Style.internal)
            self._expected = traced
        return traced

    @property
    def ndim(self) -> int:
        return self._known().rank

    @property
    def dtype(self) -> Any:
        """In the spelling of the array's own library, so that comparisons come out right."""
        return getattr(sys.modules[self._family], repr(self._known().dtype).rpartition(".")[2])

    @property
    def device(self) -> Any:
        return sys.modules[self._family].device(str(self._traced.device))

    @property
    def shape(self) -> Any:
        self._known()
        return record("size", self, style=Style.internal)

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else record("size", self, dim, style=Style.internal)

    def numel(self) -> Any:
        return math.prod(self.shape)

    def __len__(self) -> NoReturn:
        raise RuntimeError(
            "inside fuse, sizes change from call to call; use x.shape[0], not len(x)"
        )

    def __iter__(self) -> NoReturn:
        raise RuntimeError("inside fuse, sizes change from call to call, so no loop can follow one")

    def __getattr__(self, name: str) -> Any:
        if name not in _C.functions:
            raise AttributeError(f'{name} is not supported inside fuse; see "ridgeline ops"')
        return functools.partial(record, name, self, style=Style.method)

    def _view_at(self, index: Any) -> Any:
        items = index if type(index) is tuple else (index,)
        view: Any = self
        plain = tuple(it._traced if isinstance(it, Symbol) else it for it in items)
        for dim, item in _C.index_steps(plain, self.ndim):
            if item is None:
                view = record("unsqueeze", view, dim)
            elif isinstance(item, slice):
                step = 1 if item.step is None else item.step
                view = record("slice", view, dim, item.start, item.stop, step)
            else:
                view = record("select", view, dim, item)
        return view

    def __getitem__(self, index: Any) -> Any:
        return self._view_at(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        record("copy_" if is_array(value) else "fill_", self._view_at(index), value)

    def __repr__(self) -> str:
        return f"<placeholder for {self._traced.dtype} with {self._traced.rank} dimensions>"


def is_operand(value: Any) -> bool:
    return isinstance(value, Symbol) or _C.kind_names(value) in (
        ["tensor"],
        ["bool"],
        ["int"],
        ["float"],
    )


def is_array(value: Any) -> bool:
    return isinstance(value, Placeholder) or _C.family_of(value) is not None


def apply_syntax(name: str, *operands: Any, in_place: bool = False) -> Any:
    """What Python's syntax for an operator means on these operands."""
    if not all(map(is_operand, operands)):
        return NotImplemented
    family = family_among(operands)
    if family == "numpy":
        from ridgeline._tracing import numpy_ufuncs

        return numpy_ufuncs.apply_syntax(name, operands, in_place)
    if family is None:
        result = record(name, *operands, style=Style.internal)
        if not isinstance(result, Number):
            raise TypeError(f"{name} of plain numbers is not supported inside fuse")
        return result
    return record(name + "_" * in_place, *operands)


def _define(cls: type, stem: str, method: Callable[..., Any]) -> None:
    setattr(cls, f"__{stem}__", method)


def _define_syntax(stem: str, name: str, *, is_binary: bool) -> None:
    _define(Symbol, stem, lambda *operands: apply_syntax(name, *operands))
    if is_binary:
        _define(Symbol, f"r{stem}", lambda self, other: apply_syntax(name, other, self))
        _define(Placeholder, f"i{stem}", lambda *both: apply_syntax(name, *both, in_place=True))


for _stem, _name in _C.binary_syntax:
    _define_syntax(_stem, _name, is_binary=True)
for _stem, _name in _C.unary_syntax:
    _define_syntax(_stem, _name, is_binary=False)
# All six, since Python would answer for a missing == by itself.
for _name in ("lt", "le", "eq", "ne", "gt", "ge"):
    _define_syntax(_name, _name, is_binary=False)
