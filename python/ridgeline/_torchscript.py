"""Reading a live TorchScript graph, whose printed text lacks its tensors and attributes.

The engine reads text. So tensor constants are taken out of the graph and handed over by name, and
a module's attributes become further inputs:

    graph(%self, %x):                                 graph(%self, %x, %self.scale : Tensor):
      %scale = prim::GetAttr[name="scale"](%self)       %2 : Double() = prim::Constant()
      %2 : Double() = prim::Constant[value={0.1}]()     %3 = aten::mul(%x, %self.scale)
      %3 = aten::mul(%x, %scale)                        ...
      ...
"""

import importlib
import re
from collections.abc import Iterator
from typing import Any

from ridgeline import _C, _pickle
from ridgeline._tracing import settings

Path = tuple[str, ...]
"""The names that lead from a module to an attribute."""

DROPOUTS = ("aten::dropout", "aten::dropout_", "aten::native_dropout")
RANDOM_FACTORIES = [
    f"aten::{it}{end}" for it in ("rand", "randn", "randint") for end in ("", "_like")
]


def compile_graph(
    graph: Any, module: Any, dynamic: bool, source_name: str
) -> "_C.Kernel | ModuleKernel":
    """`graph` has no calls, and is ours to change. `module` is its first input, or None."""
    reads = {} if module is None else _attribute_reads(graph)
    if reads or _draw_switches(graph, reads):
        return ModuleKernel(graph, module, dynamic, source_name)
    return _compile(graph, dynamic, source_name, _torch().get_default_dtype())


class ModuleKernel:
    """The kernel of a graph that uses PyTorch's state. It is called as a `Kernel` is.

    Each call reads the module's parameters, buffers and other attributes as they then are, and no
    gradient flows to them. Its draws take their seed from PyTorch's generator. It pickles as a
    `Kernel` that holds copies of the attributes.
    """

    def __init__(self, graph: Any, module: Any, dynamic: bool, source_name: str) -> None:
        self._graph, self._module = graph, module
        self._options = (dynamic, source_name, _torch().get_default_dtype())
        reads = {} if module is None else _attribute_reads(graph)
        self._paths, self._switches = list(reads), _draw_switches(graph, reads)
        inputs = list(graph.inputs())[module is not None :]
        self._input_names = [f"%{value.debugName()}" for value in inputs]
        self._compiled: tuple[object, _C.Kernel] | None = None
        self._current()

    def __call__(self, *arguments: Any, generator: _C.Generator | None = None) -> Any:
        kernel, attributes = self._current()
        if generator is None and any(not it or _read(self._module, it) for it in self._switches):
            generator = _C.Generator(settings.draw_seed())
        return kernel(*self._counted(arguments), *attributes, generator=generator)

    def explain(self, *arguments: Any, assembly: bool = False, ir: bool = False) -> str:
        """The fusion groups and loop plans that these arguments get. Runs nothing."""
        kernel, attributes = self._current()
        return kernel.explain(*self._counted(arguments), *attributes, assembly=assembly, ir=ir)

    def __repr__(self) -> str:
        return f"<ridgeline.ModuleKernel({', '.join(self._input_names)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        kernel, attributes = self._current()
        state = _C.write_kernel(kernel)
        count = len(self._input_names)
        for entry, value in zip(state["inputs"][count:], attributes, strict=True):
            state["constants"][entry["value"]] = _own_copy(value)
        del state["inputs"][count:]
        return _pickle.load_kernel, (_pickle.VERSION, state)

    def _counted(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if len(arguments) != len(self._input_names):
            raise TypeError(
                f"the kernel takes {len(self._input_names)} arguments "
                f"({', '.join(self._input_names)}), but got {len(arguments)}"
            )
        return arguments

    def _current(self) -> tuple[_C.Kernel, list[Any]]:
        """The kernel and its last arguments. A new type or length of an attribute recompiles it."""
        values = [_read(self._module, path) for path in self._paths]
        structure, compiled = _structure(values), self._compiled
        if compiled is None or compiled[0] != structure:
            graph = self._graph.copy()
            if self._module is not None:
                _make_inputs(graph, dict(zip(self._paths, values, strict=True)))
            compiled = self._compiled = (structure, _compile(graph, *self._options))
        return compiled[1], [it.detach() if _is_tensor(it) else it for it in _leaves(values)]


def _torch() -> Any:
    return importlib.import_module("torch")


def _is_tensor(value: object) -> bool:
    return hasattr(value, "requires_grad")


def _own_copy(value: Any) -> Any:
    """A tensor is copied to memory of ours, which PyTorch can neither change nor move."""
    if not _is_tensor(value):
        return value
    return _C.from_dlpack(value.detach().resolve_neg().clone()).clone()


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)


def _attribute_reads(graph: Any) -> dict[Path, list[Any]]:
    """The nodes that read each attribute of the first input, or of its submodules."""
    objects: dict[str, Path] = {next(graph.inputs()).debugName(): ()}
    reads: dict[Path, list[Any]] = {}
    for node in _nodes(graph):
        if node.kind() == "prim::GetAttr" and node.input().debugName() in objects:
            path = (*objects[node.input().debugName()], node.s("name"))
            if node.output().type().kind() == "ClassType":
                objects[node.output().debugName()] = path
            else:
                reads.setdefault(path, []).append(node)
    return reads


def _read(value: Any, path: Path) -> Any:
    for name in path:
        # A module's own methods, such as `save`, would hide attributes of those names.
        value = value.getattr(name) if hasattr(type(value), "getattr") else getattr(value, name)
    return value


def _structure(value: object) -> object:
    if isinstance(value, list | tuple):
        return tuple(map(_structure, value))
    return type(value)


def _leaves(value: object) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _spelled_out(graph: Any, value: object, leaves: Iterator[Any]) -> Any:
    """Inserts nodes that build `value`, from the graph's value for each of its `_leaves`."""
    if not isinstance(value, list | tuple):
        return next(leaves)
    items = [_spelled_out(graph, item, leaves) for item in value]
    # The engine has one kind of sequence, and ignores the type of its items.
    built = graph.insertNode(graph.create("prim::ListConstruct", items)).output()
    return built.setType(_torch().ListType.ofTensors())


def _replace(graph: Any, node: Any, value: object, leaves: Iterator[Any]) -> None:
    graph.setInsertPoint(node)
    node.output().replaceAllUsesWith(_spelled_out(graph, value, leaves))
    graph.setInsertPoint(graph.return_node())
    node.destroy()


def _type_of(value: object, name: str) -> Any:
    torch = _torch()
    for kind, script_type in (
        (torch.Tensor, torch.TensorType),
        (bool, torch.BoolType),
        (int, torch.IntType),
        (float, torch.FloatType),
        (str, torch.StringType),
        (type(None), torch.NoneType),
        (torch.device, torch.DeviceObjType),
    ):
        if isinstance(value, kind):
            return script_type.get()
    raise TypeError(f"compile: {name} holds a {type(value).__name__}, which is not supported")


def _make_inputs(graph: Any, values: dict[Path, object]) -> None:
    """Gives the graph an input for each of `_leaves(values)`, in place of the attributes."""
    for path, nodes in _attribute_reads(graph).items():
        name = ".".join(("self", *path))
        inputs = []
        for item in _leaves(values[path]):
            inputs.append(graph.addInput().setType(_type_of(item, name)))
            inputs[-1].setDebugName(name)
        for node in nodes:
            _replace(graph, node, values[path], iter(inputs))


def _take_constants(graph: Any) -> dict[str, Any]:
    """Removes the tensor constants' values. One that wraps a Python number gives that number."""
    for node in list(_nodes(graph)):
        if node.kind() == "prim::Constant" and node.hasAttribute("value"):
            value = node.output().toIValue()
            if isinstance(value, list | tuple) and any(type(it) is not int for it in value):
                _replace(graph, node, value, map(graph.insertConstant, _leaves(value)))
    constants = {}
    for node in _nodes(graph):
        if node.kind() == "prim::Constant" and node.output().type().kind() == "TensorType":
            name = f"%{node.output().debugName()}"
            try:
                constants[name] = _own_copy(node.output().toIValue())
            except (BufferError, RuntimeError, TypeError, ValueError) as error:
                raise TypeError(f"compile: cannot read the constant {name}: {error}") from error
            node.removeAttribute("value")
    return constants


def _make_names_readable(graph: Any) -> None:
    """Replaces the characters that the parser refuses, which a `ModuleDict`'s keys bring in."""
    results = [value for node in _nodes(graph) for value in node.outputs()]
    for value in (*graph.inputs(), *results):
        if (name := re.sub(r"[^\w.]", "_", value.debugName())) != value.debugName():
            value.setDebugName(name)


def _set_default_dtype(graph: Any, dtype: Any) -> None:
    """Writes PyTorch's default dtype into the graph, since the engine would assume float32."""
    if dtype != _torch().float32:
        graph.setInsertPoint(next(iter(graph.nodes()), graph.return_node()))
        graph.insertNode(graph.create("prim::SetDefaultDType", [graph.insertConstant(dtype)], 0))
        graph.setInsertPoint(graph.return_node())


def _draw_switches(graph: Any, reads: dict[Path, list[Any]]) -> list[Path | None]:
    """For each node that may draw, the attribute that says whether it does, if there is one."""
    paths = {node.output().unique(): path for path, nodes in reads.items() for node in nodes}
    dropouts = (node for node in _nodes(graph) if node.kind() in DROPOUTS)
    switches = (node.inputsAt(2) for node in dropouts)
    always = [None for node in _nodes(graph) if node.kind() in RANDOM_FACTORIES]
    return [*always, *(paths.get(it.unique()) for it in switches if it.toIValue() is not False)]


def _compile(graph: Any, dynamic: bool, source_name: str, default_dtype: Any) -> _C.Kernel:
    _make_names_readable(graph)
    _set_default_dtype(graph, default_dtype)
    constants = _take_constants(graph)
    text = str(graph)
    try:
        return _C.compile(text, dynamic, source_name, constants)
    except (TypeError, ValueError) as error:
        # The user has not seen this text. Its lines end with their place in the Python source.
        if place := re.match(rf"{re.escape(source_name)}:(\d+):", str(error)):
            error.add_note(text.split("\n")[int(place[1]) - 1].strip())
        raise
