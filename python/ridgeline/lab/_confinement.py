"""Proving that code can reach nothing but the arrays that it is given.

Only such code may be tried on made-up values. The proof reads bytecode and admits what it knows:
numbers, text, the array libraries' operators, and Python functions that name nothing else. Anything
else fails it, whether or not it would do harm.
"""

import builtins
import collections
import dis
import inspect
import itertools
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ridgeline
from ridgeline import _lab
from ridgeline.lab import _host
from ridgeline.lab._arrays import arrays_in, is_array

_UNKNOWN = object()
_CONSTANTS = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes, range)
_BUILTINS = (abs, bool, enumerate, float, int, len, list, max, min, range, slice, sum, tuple, zip)
# Members of the array libraries that use a file, a raw address, a setting or a random generator.
_IMPURE_NAME = re.compile(
    r"^(_|save|dump|from|set_|reset_|release_)|file|ctypes|storage|seed"
    r"|rand|normal|uniform|bernoulli|dropout|exponential|geometric|cauchy|poisson|multinomial|rrelu"
)
_ESCAPING_OPCODE = re.compile(r"IMPORT_|(STORE|DELETE)_(ATTR|GLOBAL)|LOAD_(BUILD_CLASS|SUPER_ATTR)")
_ATTRIBUTE_OPCODES = ("LOAD_ATTR", "LOAD_METHOD")


def call_is_confined(function: object, arguments: Iterable[object]) -> bool:
    """Whether a call on `copied` arguments has no effect outside those copies."""
    return _proves(lambda proof: proof.is_inert(function) and all(map(proof.is_private, arguments)))


def statement_is_confined(code: types.CodeType, scope: Mapping[str, object]) -> bool:
    """Whether a statement that runs in a `copied` scope has no effect outside that scope."""
    names = collections.ChainMap(dict(scope), vars(builtins))
    return _proves(lambda proof: proof.admits(code, names))


def _proves(claim: Callable[["_Proof"], bool]) -> bool:
    try:
        return _has_no_modes() and claim(_Proof())
    except Exception:  # As for a subclass of an array, or a list that holds itself
        return False


class _Proof:
    def __init__(self) -> None:
        self._assumed: list[object] = []  # A recursive function is inert if the rest of it is.

    def is_private(self, value: Any) -> bool:
        """Whether all that can change in `copied(value)` is a copy."""
        if is_array(value):
            return _lab.family_of(value) is not None
        if not any(True for _ in arrays_in(value)):
            return self.is_inert(value)
        if type(value) is collections.defaultdict:
            return self.is_inert(value.default_factory) and self.is_private(dict(value))
        if type(value) is dict:
            return all(map(self.is_inert, value)) and all(map(self.is_private, value.values()))
        return (type(value) is list or _is_plain_tuple(value)) and all(map(self.is_private, value))

    def is_inert(self, value: Any) -> bool:
        """Whether it holds no state, and if called changes only its arguments."""
        if type(value) in _CONSTANTS or _is_library_member(value):
            return True
        if _is_plain_tuple(value):
            return all(map(self.is_inert, value))
        if type(value) is slice:
            return self.is_inert((value.start, value.stop, value.step))
        if type(value) is types.MethodType:
            return self._function_is_inert(value.__func__, value.__self__)
        return self._function_is_inert(value)

    def _function_is_inert(self, function: Any, owner: object = _UNKNOWN) -> bool:
        if type(function) is not types.FunctionType:
            return False
        if (key := (id(function), id(owner))) in self._assumed:
            return True
        self._assumed.append(key)
        code = function.__code__
        cells = dict(zip(code.co_freevars, map(_contents, function.__closure__ or ()), strict=True))
        if owner is not _UNKNOWN:
            if code.co_argcount == 0:
                return False
            cells[code.co_varnames[0]] = owner
        held = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        names = collections.ChainMap(function.__globals__, function.__builtins__)
        return self.is_inert((*held, *vars(function).values())) and self.admits(
            code, names, cells, self.is_inert
        )

    def admits(
        self,
        code: types.CodeType,
        names: Mapping[str, object],
        cells: Mapping[str, object] | None = None,
        is_safe: Callable[[object], bool] | None = None,
    ) -> bool:
        """Whether all that the code takes from its global `names` and outer `cells` is safe.

        A module or an object may only start a chain of attributes, as in `self.op` or `np.add`.
        """
        cells, is_safe = cells or {}, is_safe or self.is_private
        instructions = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
        for position, instruction in enumerate(instructions):
            opcode, name = instruction.opname, instruction.argval
            if _ESCAPING_OPCODE.match(opcode):
                return False
            if opcode in _ATTRIBUTE_OPCODES and _IMPURE_NAME.search(name):
                return False
            if isinstance(name, types.CodeType) and not self.admits(name, names, cells, is_safe):
                return False
            if opcode in ("LOAD_GLOBAL", "LOAD_NAME"):
                loaded = [names[name]] if name in names else []
                if not loaded and opcode == "LOAD_GLOBAL":
                    return False
            elif "FAST" in opcode or "DEREF" in opcode:
                # One instruction may name two variables, of which the last is on top of the stack.
                variables = name if isinstance(name, tuple) else (name,)
                loaded = [cells.get(variable) for variable in variables]
                if not opcode.startswith("LOAD") and any(it in cells for it in variables):
                    return False
            else:
                continue
            chain = itertools.takewhile(
                lambda later: later.opname in _ATTRIBUTE_OPCODES, instructions[position + 1 :]
            )
            for attribute in chain if loaded else ():
                if is_safe(loaded[-1]):
                    break
                member = _member(loaded[-1], attribute.argval)
                # An array that an object holds is not copied.
                loaded[-1] = _UNKNOWN if any(True for _ in arrays_in(member)) else member
            if not all(map(is_safe, loaded)):
                return False
        return True


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNKNOWN


def _member(holder: object, name: str) -> object:
    """The attribute, if finding it runs no code."""
    if type(holder) is types.ModuleType:
        return vars(holder).get(name, _UNKNOWN)
    if not isinstance(type(holder).__getattribute__, types.WrapperDescriptorType):
        return _UNKNOWN
    member = inspect.getattr_static(holder, name, _UNKNOWN)
    if isinstance(holder, type) or member is not inspect.getattr_static(type(holder), name, None):
        return member
    if type(member) is types.FunctionType:
        return types.MethodType(member, holder)
    return _UNKNOWN if hasattr(type(member), "__get__") else member


def _is_plain_tuple(value: object) -> bool:
    """A tuple, or a named tuple with no methods of the user's."""
    kind = type(value)
    if kind.__bases__ != (tuple,) or "_fields" not in vars(kind):
        return kind is tuple
    made = vars(collections.namedtuple("Made", ()))
    return all(name in made or name in vars(kind)["_fields"] for name in vars(kind))


def _is_library_member(value: Any) -> bool:
    """Whether it is a dtype, or an operator that works only on its arguments."""
    kind, numpy, torch = type(value), sys.modules.get("numpy"), _host.loaded_torch()
    if any(value is known for known in _BUILTINS) or kind is ridgeline.dtype:
        return True
    if torch and (kind in (torch.dtype, torch.Size, torch.device) or value is torch.no_grad):
        return True
    if numpy and (isinstance(value, numpy.dtype) or (kind is type and value in numpy.ScalarType)):
        return True
    if numpy and kind in numpy.ScalarType and issubclass(kind, numpy.number):
        return True
    if kind is types.MethodDescriptorType:
        owners = (ridgeline.Tensor, numpy and numpy.ndarray, torch and torch._C.TensorBase)
        return value.__objclass__ in owners and not _IMPURE_NAME.search(value.__name__)
    if kind is types.BuiltinFunctionType:
        homes = [sys.modules.get(name) for name in ("math", "_operator")] + [ridgeline, numpy]
        homes += [torch._C._VariableFunctions, torch._C._nn] if torch else []
    elif numpy and kind in (numpy.ufunc, type(numpy.copyto)):
        homes = [numpy]
    elif kind is type(ridgeline.add):
        homes = [ridgeline]
    else:
        return False
    name = value.__name__
    return not _IMPURE_NAME.search(name) and any(getattr(it, name, None) is value for it in homes)


def _has_no_modes() -> bool:
    """A mode of PyTorch's is the user's code, and sees the arguments of every operator."""
    torch = _host.loaded_torch()
    return not torch or not (
        torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack()
    )
