"""PyTorch's functions and methods on placeholders, as our operators with PyTorch's state."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import torch

from ridgeline import _C
from ridgeline._C import Style
from ridgeline._tracing import autocast, torch_functional
from ridgeline._tracing.factories import BY_NAME, draw_for_torch, full, loose
from ridgeline._tracing.guards import Check, Load
from ridgeline._tracing.placeholders import Placeholder
from ridgeline._tracing.settings import default_device, default_dtype
from ridgeline._tracing.symbols import (
    Memory,
    as_number,
    family_of,
    is_array,
    is_numpy_scalar,
    leaves_of,
    map_leaves,
    symbols_in,
)
from ridgeline._tracing.tracer import Spelling, attempt, call_library, current, record, refuse

RENAMED_KEYWORDS = {"train": "training"}
IGNORED_KEYWORDS = {"_stacklevel"}
RENAMED_FUNCTIONS = {"expit": "sigmoid", "gammaln": "lgamma"}
DRAWN_LIKE = ("rand_like", "randn_like", "randint_like")
ARITHMETIC = ("add", "sub", "mul", "div")


@functools.cache
def _operator_names() -> dict[Any, str]:
    """Our operator for each of PyTorch's functions, whose `__name__` may differ (`special_erf`)."""
    homes = (torch, torch.nn.functional, torch.Tensor, torch.special, torch.linalg)
    spellings = {name: name for name in _C.functions} | RENAMED_FUNCTIONS
    return {
        function: name
        for home in homes
        for spelling, name in spellings.items()
        # `linalg.norm` is a matrix norm for two dimensions, unlike our `norm`.
        if callable(function := getattr(home, spelling, None)) and function is not torch.linalg.norm
    }


def _dropout(
    name: str, input: Any, p: Any = 0.5, training: Any = True, inplace: Any = False
) -> Any:
    name = "dropout_" if inplace else name
    if current().has_generator or not training or p == 0:
        return record(name, input, p, training)
    return record(name, input, p, training, **current().torch_stream(input.numel()))


def _draw_like(name: str, input: Any, /, *bounds: Any, dtype: Any = None, **keywords: Any) -> Any:
    if name == "randint_like" and len(bounds) + len({"low", "high"} & {*keywords}) == 1:
        bounds = (0, *bounds)

    def draw(name: str, **options: Any) -> Any:
        return record(name, input, *bounds, **keywords, **options)

    return draw_for_torch(name, input.numel(), dtype or input.dtype, draw)


def _is_floating(array: Any) -> bool:
    return "float" in str(array.dtype)


def with_default_dtype(name: str, style: Style, args: Any, kwargs: dict[str, Any]) -> Any:
    """Records the operator under PyTorch's default dtype, and then restores ours, float32. If all
    the tensors are floating the default cannot matter, and is not guarded."""
    arrays = [*filter(is_array, leaves_of((args, kwargs)))]
    are_floating = bool(arrays) and all(map(_is_floating, arrays))
    if are_floating or (dtype := default_dtype(current().guards)) == torch.float32:
        return record(name, *args, style=style, **kwargs)
    record("prim::SetDefaultDType", dtype, style=Style.internal)
    try:
        return record(name, *args, style=style, **kwargs)
    finally:
        record("prim::SetDefaultDType", torch.float32, style=Style.internal)


def _plain_number(value: Any) -> Any:
    """PyTorch takes NumPy's bools for floats."""
    if not is_numpy_scalar(value):
        return value
    return float(value) if value.dtype.kind == "b" else value.item()


def _without_numpy_scalars(name: str, args: Any) -> Any:
    """PyTorch takes NumPy's scalars for plain numbers. One that was computed is an array with no
    dimensions here, which promotes as a number does only beside a floating array with some."""
    args = map_leaves(as_number, args)
    leaves = leaves_of(args)
    scalars = [it for it in leaves if isinstance(it, Placeholder) and it._is_scalar]
    if not scalars:
        return map_leaves(_plain_number, args)
    tensors = [it for it in leaves if family_of(it) == "torch" and it.ndim > 0 and _is_floating(it)]
    if name.rstrip("_") not in ARITHMETIC or not tensors:
        scalars[0]._read()
    return args


def apply(name: str, style: Style, /, *args: Any, **kwargs: Any) -> Any:
    """Records our operator for PyTorch's of the same name."""
    args, kwargs = _without_numpy_scalars(name, (args, kwargs))
    if name in ("mul", "div") and not kwargs and getattr(args[0], "_is_scalar", False):
        # PyTorch's reflected operators put the scalar second, where it keeps its own precision.
        factor = args[1] if name == "mul" else apply("reciprocal", Style.function, args[1])
        return apply("mul", Style.function, factor, args[0])
    keywords = {
        RENAMED_KEYWORDS.get(key, key): value
        for key, value in kwargs.items()
        if key not in IGNORED_KEYWORDS and not (key == "out" and value is None)
    }
    if keywords.pop("inplace", False):
        name += "_"
    if name in ("dropout", "dropout_") and style is Style.function:
        return _dropout(name, *args, **keywords)
    if name in DRAWN_LIKE and is_array(args[0]):
        return _draw_like(name, *args, **keywords)
    if name == "bincount":
        current().ask_for_data(args[:1])  # PyTorch itself needs no length.
    if name == "native_dropout" and not current().has_generator:
        raise RuntimeError("inside fuse, native_dropout cannot follow PyTorch's generator")
    if not args or not is_array(args[0]):
        return with_default_dtype(name, style, args, keywords)
    if name != "pad" or (*args[2:3], keywords.get("mode"))[0] in ("reflect", "replicate"):
        args, keywords = autocast.widened(name, args, keywords)
    result = with_default_dtype(name, style, args, keywords)
    # The named pairs, such as `max` gives, are of PyTorch's own types.
    return getattr(torch.return_types, name)(result) if hasattr(type(result), "_make") else result


def _apply_syntax(name: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    return apply(name + "_" * in_place, Style.function, *operands)


def _apply_function(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return apply(name, Style.function if name in _C.functions else Style.internal, *args, **kwargs)


def _apply_functional(name: str, parameter_count: int, /, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's modules pass `inplace`, which is the last parameter, by position."""
    if len(args) == parameter_count:
        args, kwargs["inplace"] = args[:-1], args[-1]
    return apply(name, Style.function, *args, **kwargs)


def _factory(make: Callable[..., Any]) -> Callable[..., Any]:
    def with_defaults(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        guards = current().guards
        args, kwargs = map_leaves(_plain_number, (args, kwargs))
        device = device or default_device(guards)
        return make("torch", default_dtype(guards), *args, device=device, **kwargs)

    return with_defaults


def _new(fill_value: Any) -> Callable[..., Any]:
    return lambda like, *size, **kwargs: _new_full(like, loose(size), fill_value, **kwargs)


def _new_full(like: Any, size: Any, fill_value: Any, dtype: Any = None, device: Any = None) -> Any:
    return full("torch", size, fill_value, dtype or like.dtype, device or like.device)


def _as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    if family_of(data) != "torch":
        raise TypeError("inside fuse, a tensor can be made only from another, or from constants")
    return data.to(device or data.device).to(dtype or data.dtype)


def _for_each(name: str, tensors: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`torch._foreach_add` and its kin, which optimisers call on lists of tensors."""
    if any(isinstance(it, list | tuple) and len(it) != len(tensors) for it in args):
        raise RuntimeError(f"the lists of _foreach_{name} must have one length")
    # These take numbers too.
    name = name.replace("maximum", "clamp_min").replace("minimum", "clamp_max")
    results = []
    for i, tensor in enumerate(tensors):
        call = [it[i] if isinstance(it, list | tuple) else it for it in args]
        options = {"value": call.pop()} if name.startswith("addc") and len(call) == 3 else {}
        results.append(apply(name, Style.function, tensor, *call, **options, **kwargs))
    return tensors if name.endswith("_") else tuple(results)


# The functions that are no operator of ours.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(torch, name): _factory(make) for name, make in BY_NAME.items()},
    torch.empty_like: functools.partial(apply, "zeros_like", Style.function),
    **torch_functional.functions(_apply_function),
    **{
        getattr(torch, f"_foreach_{name}"): functools.partial(_for_each, name)
        for name in (*_C.functions, "maximum_", "minimum_")
        if hasattr(torch, f"_foreach_{name}")
    },
    torch.Tensor.__getitem__: lambda self, index: record("alias", self, style=Style.internal)[
        index
    ],
    torch.as_tensor: _as_tensor,
    torch.tensor: lambda data, **options: _as_tensor(data, **options).detach().clone(),
    torch.numel: lambda input: input.numel(),
    torch.is_floating_point: _is_floating,
    torch.is_complex: lambda input: False,
}
METHODS: dict[str, Callable[..., Any]] = {
    "new_zeros": _new(0),
    "new_empty": _new(0),
    "new_ones": _new(1),
    "new_full": _new_full,
    "nelement": Placeholder.numel,
    "is_complex": lambda input: False,
}


def _unsupported(function: Any, *args: Any, **kwargs: Any) -> Any:
    name = getattr(function, "__name__", str(function))
    if name in ("__get__", "__set__"):
        name = function.__self__.__name__
    # Not a TypeError, which PyTorch's `+=` and its kin would swallow.
    raise RuntimeError(f'PyTorch\'s {name} is not supported inside fuse; see "ridgeline ops"')


def translate(function: Any) -> Callable[..., Any] | None:
    """What to record in place of a call of PyTorch's function."""
    if function in FUNCTIONS or (name := _operator_names().get(function)) is None:
        return FUNCTIONS.get(function)
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    if "inplace" in parameters:
        return functools.partial(_apply_functional, name, len(parameters))
    is_method = getattr(torch.Tensor, name, None) is function
    return functools.partial(apply, name, Style.method if is_method else Style.function)


def intercept(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    spelling = getattr(function, "__name__", "")
    is_syntax = spelling.startswith("__") and not spelling.startswith(("__i", "__set", "__get"))
    if (ours := translate(function)) is None and is_syntax:
        return NotImplemented  # Python then gives the placeholder its turn.
    return call_library(function, ours or functools.partial(_unsupported, function), args, kwargs)


class Size(tuple[Any, ...]):
    """A `torch.Size` that can hold Numbers."""

    __class__ = torch.Size  # type: ignore[assignment]

    def numel(self) -> Any:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other: Any) -> "Size":
        return Size(super().__add__(other))

    def __radd__(self, other: Any) -> Any:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def _input_attribute(name: str, of_results: Any) -> Any:
    """An autograd attribute: an input's own, or `of_results` for a result, which has no graph."""

    def read(self: Any) -> Any:
        return of_results(self) if self._place is None else self._of_example(name)

    return property(read)


def _grad_fn(result: Any) -> None:
    if result.requires_grad:
        refuse(RuntimeError, "inside fuse, a result has no grad_fn yet", result)


class TorchPlaceholder(Placeholder, torch.Tensor):  # type: ignore[misc, override]
    """A real subclass, of a tensor that has no memory. PyTorch's compiled code would take any
    object that claims to be a tensor for one, and read it as such."""

    _family = "torch"
    layout = torch.strided
    is_sparse = is_nested = is_quantized = is_meta = False
    grad = _input_attribute("grad", lambda result: None)
    grad_fn = _input_attribute("grad_fn", _grad_fn)
    is_leaf = _input_attribute("is_leaf", lambda result: not result.requires_grad)
    requires_grad = property(Placeholder._requires_grad)
    is_cpu = property(lambda self: not self.is_cuda)
    itemsize = property(Placeholder.element_size)
    __contains__ = Placeholder._read

    def __new__(cls, traced: _C.Traced, memory: Memory) -> "TorchPlaceholder":
        return torch.Tensor._make_subclass(cls, torch.empty(0, device="meta"))

    @classmethod
    def __torch_dispatch__(cls, operator: Any, *call: Any) -> Any:
        """Reached by compiled code that skips `__torch_function__`, and so has the empty tensor."""
        return refuse(
            RuntimeError,
            "inside fuse, a tensor that depends on the arguments cannot be given another class, as "
            "by torch.Tensor(x) or as_subclass; use the tensor itself, or x.detach()",
        )

    def _real_type(self) -> type:
        return torch.Tensor if self._example is None else type(self._example)

    @property
    def shape(self) -> Any:  # type: ignore[override]
        sizes = super().shape
        return Size(sizes) if symbols_in(sizes) else torch.Size(sizes)

    def _has(self, name: str) -> bool:
        """An input may also have attributes that the program has set on it."""
        if self._place is None or super()._has(name):
            return super()._has(name)
        has_own = name in vars(self._example)
        self._place.reach(Load.ATTRIBUTE, name).check(Check.PRESENT if has_own else Check.MISSING)
        return has_own

    def __getattr__(self, name: str) -> Any:
        if self._place is None or name.startswith("__") or not self._has(name):
            return super().__getattr__(name)
        return self._of_example(name)

    def _of_example(self, name: str) -> Any:
        """An input's attribute, which each call reads again."""
        assert self._place is not None
        place = self._place.reach(Load.ATTRIBUTE, name)
        return current().adopt(getattr(self._example, name), place)

    @property
    def _is_param(self) -> bool:  # type: ignore[override]
        """The mark by which `isinstance` knows a Parameter."""
        return isinstance(self._example, torch.nn.Parameter)

    def detach(self) -> Any:
        return attempt(current().detach, self)

    data = property(detach)

    def _as_new_leaf(self) -> Any:
        if self.requires_grad and torch.is_grad_enabled():
            message = "inside fuse, the module copy cannot take a tensor that requires grad"
            refuse(RuntimeError, f"{message}; use clone or detach", self)
        return self

    def __copy__(self, memo: Any = None) -> Any:
        return self._as_new_leaf()[...]

    def __deepcopy__(self, memo: Any = None) -> Any:
        return record("clone", self._as_new_leaf())


def _define_method(name: str, method: Callable[..., Any]) -> None:
    """Overrides a Tensor method, whose argument checks would read every Number among them."""
    setattr(TorchPlaceholder, name, lambda *args, **kwargs: attempt(method, *args, **kwargs))


for _name in _C.functions:
    if hasattr(torch.Tensor, _name):
        _define_method(_name, functools.partial(apply, _name, Style.method))
for _name, _method in METHODS.items():
    _define_method(_name, _method)

SPELLING = Spelling(TorchPlaceholder, _apply_syntax, translate, intercept)
