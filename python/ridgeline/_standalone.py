"""A function's trace as a kernel that needs no Python, for `save` and `export`.

A trace's own kernel relies on its dispatcher, which checks the arguments and passes what the
function captured. Here those checks become declarations and nodes, and the captures weights.
"""

import collections
import contextlib
import copy
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ridgeline import _C
from ridgeline._torchscript import ModuleKernel
from ridgeline._tracing import contents, kinds, results
from ridgeline._tracing.guards import Guard, Load
from ridgeline._tracing.symbols import GraphFunction, as_written
from ridgeline._tracing.trace import Traced, trace
from ridgeline._tracing.tracer import Hints, current

ANY_SIZE = -1
DICTS = (dict, collections.OrderedDict, collections.defaultdict)


def kernel_of(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _C.Kernel:
    """The kernel of `function` for calls like this one. A Kernel is given back as it is.

    Its inputs are the arrays and numbers among the parameters, in order. It shares the memory of
    the arrays that the function captures. Raises ValueError if it could not stand alone.
    """
    if isinstance(function, _C.Kernel):
        return function
    if isinstance(function, ModuleKernel):
        return copy.copy(function)  # type: ignore[return-value]  # Its copy is a Kernel.
    if not callable(function):
        raise TypeError(f"needs a function or a Kernel, but was given {type(function).__name__}")
    call = FlatCall(function, args, kwargs)
    examples = tuple(_distinct(it.value) for it in call.inputs)
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        # With a generator, draws take no seed from PyTorch's, which would be one more input.
        traced = trace(call, examples, {"generator": _C.Generator()}, Hints(), is_rehearsal=True)
    if not traced.trace.is_reusable:
        raise _refusal(f"Python must run in each call, because {traced.cause}")
    _check_reads_no_attribute(traced.trace.guards, call.inputs)
    kernel = _C.read_kernel(_graph_of(traced, call))
    try:
        _C.check_call(kernel, examples)
    except RuntimeError as error:
        if "read-only" not in str(error):
            raise
        raise _refusal("it writes to an array that it captures; pass that array") from error
    return kernel


def _refusal(reason: str) -> ValueError:
    return ValueError(f"the function cannot stand alone: {reason}")


class Leaf(NamedTuple):
    """An argument, or an item at any depth of one that is a tuple, a list or a dict."""

    name: str
    value: Any
    default: Any = None  # what the function's signature has in its place
    # An array that is a default belongs to the function, as one that it captures does.
    is_weight: bool = False


def _is_bool(value: Any) -> bool:
    return _C.kind_names(value) == ["bool"]


def _is_input(value: Any) -> bool:
    return _C.is_input(value) or _is_bool(value)


def _is_number(value: Any) -> bool:
    return _is_input(value) and not _C.family_of(value)


def _distinct(value: Any) -> Any:
    """A new object for an array, since the tracer takes one that it meets twice for one input."""
    if not kinds.is_plain_array(value):
        return value
    if _C.family_of(value) == "ridgeline":
        return _C.from_dlpack(value)
    if _C.family_of(value) == "numpy":
        return value.view()
    twin = value.detach()
    if type(twin) is not type(value):
        twin = type(value)(twin, requires_grad=False)
    # A function that reads these is refused, and must get far enough for that.
    twin.grad = value.grad if value.is_leaf else None
    vars(twin).update(vars(value))
    return twin


def _items(value: Any) -> list[tuple[str, Any]] | None:
    """What follows a container's name for each of its items, and the item. None for a leaf."""
    if type(value) in DICTS:
        return [
            (f".{key}" if isinstance(key, str) else f"[{key!r}]", it) for key, it in value.items()
        ]
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return [(f".{key}", it) for key, it in value._asdict().items()]  # type: ignore[attr-defined]
    # As in `fuse`, a tuple of ints is a shape or a list of dimensions, and so a constant.
    if type(value) is list or (type(value) is tuple and any(type(it) is not int for it in value)):
        return [(f"[{i}]", it) for i, it in enumerate(value)]
    return None


def _leaves(name: str, value: Any) -> Iterator[Leaf]:
    if (items := _items(value)) is None:
        yield Leaf(name, value)
    for suffix, item in items or ():
        yield from _leaves(name + suffix, item)


def _rebuilt(value: Any, leaves: Iterator[Any]) -> Any:
    """New containers like those of `value`, around other leaves."""
    if (items := _items(value)) is None:
        return next(leaves)
    parts = [_rebuilt(item, leaves) for _, item in items]
    if type(value) not in DICTS:
        return getattr(value, "_make", type(value))(parts)
    twin = copy.copy(value)
    twin.update(zip(value, parts, strict=True))
    return twin


def _signature(function: Any) -> inspect.Signature:
    if isinstance(function, _C.Dispatcher):
        return _signature(as_written(function.__wrapped__))  # type: ignore[attr-defined]
    try:
        return inspect.signature(getattr(function, "forward", function))
    except ValueError:  # A compiled function may have none.
        return inspect.signature(lambda *args, **kwargs: None)


class FlatCall(GraphFunction):
    """Takes the arrays and numbers of a call's arguments, and makes that call with them."""

    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._function = function
        if isinstance(kwargs.get("generator"), _C.Generator):
            kwargs = {key: it for key, it in kwargs.items() if key != "generator"}
        try:
            self._bound = _signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"the example arguments do not fit the function: {error}") from None
        given = set(self._bound.arguments)
        self._bound.apply_defaults()
        # A default with no number in it is left to the function, as the call left it.
        self._arguments = {
            name: value
            for name, value in self._bound.arguments.items()
            if name in given
            or self._bound.signature.parameters[name].kind is inspect.Parameter.POSITIONAL_ONLY
            or any(_is_number(it.value) for it in _leaves(name, value))
        }
        self._leaves: list[Leaf] = []
        self.reads_device = False
        for name, value in self._arguments.items():
            default = self._bound.signature.parameters[name].default
            defaults = {it.name: it.value for it in _leaves(name, default)}
            for it in _leaves(name, value):
                is_weight = name not in given and _C.family_of(it.value) is not None
                self._leaves.append(Leaf(it.name, it.value, defaults.get(it.name), is_weight))
        self.inputs = [it for it in self._leaves if _is_input(it.value) and not it.is_weight]

    def __call__(self, *inputs: Any) -> Any:
        tracer = current()

        def adopt(value: Any) -> Any:
            return tracer.adopt(value, tracer.guards.constant(value))

        given = dict(zip(map(id, self.inputs), inputs, strict=True))
        stand_ins = (given[id(it)] if id(it) in given else adopt(it.value) for it in self._leaves)
        arguments = self._bound.arguments = _rebuilt(self._arguments, stand_ins)
        before = list(_leaves("", arguments))
        result = adopt(self._function)(*self._bound.args, **self._bound.kwargs)
        after = _leaves("", arguments)
        if [(it.name, id(it.value)) for it in before] != [(it.name, id(it.value)) for it in after]:
            tracer.serve_once("it changes a list or a dict that it is given")
        self.reads_device = tracer.has_shown_device
        return result


def _check_reads_no_attribute(guards: Sequence[Guard], inputs: list[Leaf]) -> None:
    """A kernel is given a tensor's elements alone, and not its `grad` or what is hung on it."""
    for guard in guards:
        if guard.load is Load.ATTRIBUTE and guards[guard.source].load is Load.ARGUMENT:
            leaf = inputs[guards[guard.source].key]
            if guard.key in dir(leaf.value):
                raise _refusal(f"it reads {leaf.name}.{guard.key}; pass that as an argument")


def _graph_of(traced: Traced, call: FlatCall) -> dict[str, Any]:
    """The graph, as a pickle has it."""
    graph = _C.write_kernel(traced.trace.kernel)
    body, constants, entries = graph["body"], graph["constants"], iter(graph["inputs"])
    guards = []

    def new_value() -> int:
        graph["value_count"] += 1
        return int(graph["value_count"] - 1)

    def constant(value: Any) -> int:
        constants[position := new_value()] = value
        return position

    def guard(operator: str, entry: dict[str, Any], expected: Any) -> None:
        node = {"operator": operator, "parameters": [], "out": False, "keeps_numbers": False}
        label = f"input {entry['name']}"
        guards.append(
            node
            | {"arguments": [entry["value"], constant(expected)], "results": [], "label": label}
        )

    graph["inputs"] = []
    for leaf in call.inputs:
        # The function gets a bool as it is, so the trace has no input for it.
        entry = _declared(leaf, new_value() if _is_bool(leaf.value) else next(entries)["value"])
        graph["inputs"].append(entry)
        if _is_bool(leaf.value):
            guard("tracer::guard", entry, bool(leaf.value))
        elif call.reads_device and _C.family_of(leaf.value):
            guard("tracer::expect_device", entry, _tensor(leaf.value).device)
    if not traced.may_compare_identities:
        body["nodes"] = _without_guards_of_copies(body["nodes"], constants)
    body["nodes"][:0] = guards
    body["results"] = _outputs(traced.trace.structure, body["results"], constant)
    used = {*body["results"], *(it for node in body["nodes"] for it in node["arguments"])}
    for entry, value in zip(entries, traced.captured, strict=True):
        if entry["value"] in used:
            constants[entry["value"]] = _tensor(value) if _C.family_of(value) else value
    return graph


def _without_guards_of_copies(nodes: list[Any], constants: dict[int, Any]) -> list[Any]:
    """`contiguous` and `dropout` give their input itself for some sizes and numbers.

    Where the trace got another array, its graph is right either way, and only `is` could tell.
    """
    questions = {it["results"][0] for it in nodes if it.get("operator") == "tracer::is_same"}
    answered = {
        it["arguments"][0]
        for it in nodes
        if it.get("operator") == "tracer::guard"
        and it["arguments"][0] in questions
        and constants[it["arguments"][1]] is False
    }
    return [it for it in nodes if answered.isdisjoint((*it["arguments"], *it["results"]))]


def _tensor(array: Any) -> _C.Tensor:
    array = _distinct(array)
    return _C.tensor(None, None, array) if contents.needs_copy(array) else _C.from_dlpack(array)


def _declared(leaf: Leaf, value: int) -> dict[str, Any]:
    """The input for a leaf. A trace assumes an array's dtype and rank, and a number's kind."""
    entry = {"name": leaf.name, "value": value, **dict.fromkeys(("strides", "symbol"))}
    if _C.family_of(leaf.value):
        tensor = _tensor(leaf.value)
        declared = {"dtype": tensor.dtype, "sizes": (ANY_SIZE,) * tensor.ndim}
        return entry | declared | {"kinds": ["tensor"], "example": tuple(tensor.shape)}
    kind = _C.kind_names(leaf.value)
    entry |= {"kinds": kind, "dtype": None, "sizes": None, "example": leaf.value}
    if _is_number(leaf.default) and _C.kind_names(leaf.default) == kind:
        entry["default"] = leaf.default
    return entry


def _outputs(
    structure: results.Structure, values: list[int], constant: Callable[[Any], int]
) -> list[int]:
    """The value of each array and number in the result. `values` has a repeated one only once."""
    remaining = iter(values)

    def visit(part: results.Structure) -> Iterator[int]:
        if part == results.OBJECT:
            raise _refusal("it returns an object from outside it; return only arrays and numbers")
        if isinstance(part, str | int):
            yield values[part] if isinstance(part, int) else next(remaining)
        elif part is not None:
            container, keys, items = part
            if container is not None:
                yield from itertools.chain.from_iterable(map(visit, items))
            elif type(keys[0]) in (bool, int, float) and _is_number(keys[0]):
                yield constant(keys[0])
            else:
                raise _refusal(
                    f"it returns the constant {keys[0]!r}, and a kernel gives only arrays"
                )

    return list(visit(structure))
