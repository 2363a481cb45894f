"""FX nodes as operators of our table, which has ATen's names."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily

from ridgeline import _C
from ridgeline._aten.recording import has_operator, name_of, record_aten
from ridgeline.torch_backend._dropout import dropout
from ridgeline.torch_backend._products import is_thin_product, record_product
from ridgeline.torch_backend._upsampling import interpolate, required_layout

aten = torch.ops.aten

DeviceFilter = Callable[[torch.device], bool]

DTYPES = {getattr(torch, name) for name, it in vars(_C).items() if isinstance(it, _C.dtype)}
SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def results_of(node: fx.Node) -> list[Any]:
    value = node.meta.get("val")
    return list(value) if isinstance(value, list | tuple) else [value]


def hint(size: Any) -> Any:
    """A symbol's value in the call that was traced, or None if that depends on data."""
    return size.node.hint if isinstance(size, SYMBOLS) else size


def device_of(node: fx.Node) -> torch.device:
    """That of a fused node, whose tensors are all on one device."""
    device: torch.device = results_of(node)[0].device
    return device


def example(value: Any) -> Any:
    """A real value like this fake one. A tensor is on the CPU, in pages that are never touched."""
    if not isinstance(value, torch.Tensor):
        return hint(value)
    sizes, strides = [hint(it) for it in value.shape], [hint(it) for it in value.stride()]
    with unset_fake_temporarily():
        return torch.empty_strided(sizes, strides, dtype=value.dtype, device="cpu")


def objection_to(value: Any, takes: DeviceFilter) -> str | None:
    """Why a kernel cannot take or give this value."""
    if isinstance(value, torch.Tensor):
        if type(value) is not FakeTensor or value.layout != torch.strided:
            return "a tensor is sparse, or of a subclass"
        if not takes(value.device):
            return f"a tensor is on {value.device}"
        if value.dtype not in DTYPES:
            return f"a tensor is {value.dtype}"
        if value.is_neg() or value._is_zerotensor():
            return "a tensor's memory does not hold its values"
        sizes = [*value.shape, *value.stride()]
    elif isinstance(value, (*SYMBOLS, int, float)):
        sizes = [value]
    else:
        return "an operand is neither a tensor nor a number"
    return "a size or a number depends on data" if any(hint(it) is None for it in sizes) else None


class KernelBuilder:
    """Records nodes, in the order that they are to run, for a kernel that takes `examples`.

    The kernel names no device. It runs on that of its tensors, which must all be on one.
    """

    def __init__(self, names: list[str], examples: Sequence[Any]) -> None:
        self._trace = _C.Trace()
        self.inputs = list(map(self._trace.add_input, names, examples))
        self._values = list(self.inputs)
        self._numbers = {id(it): i for i, it in enumerate(self._values)}
        self._log = [_describe(it) for it in examples]
        self.record("prim::SetDefaultDType", torch.get_default_dtype())

    def record(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        result = self._trace.record(name, _C.Style.internal, (*args, *kwargs.values()), (*kwargs,))
        self._log.append((name, self._spell(args), *kwargs, self._spell([*kwargs.values()])))
        for value in result if isinstance(result, list | tuple) else [result]:
            self._numbers[id(value)] = len(self._values)
            self._values.append(value)
        return result

    def _spell(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(self._spell, value))
        return self._numbers[id(value)] if isinstance(value, _C.Traced) else repr(value)

    def signature(self) -> Hashable:
        """Equal for builders that were given the same examples, and recorded the same."""
        return tuple(self._log)

    def lower(self, node: fx.Node, value_of: Callable[[fx.Node], Any]) -> Any:
        """Records one node. For a dropout's seed, `value_of` must give a number."""
        args: Any = fx.node.map_arg(node.args, value_of)
        args = [tuple(it) if isinstance(it, list) else it for it in args]
        if node.target is operator.getitem:
            return args[0][args[1]]
        if node.target is dropout:
            return self.record("dropout", *args[:2], seed=args[2])
        if is_thin_product(node):
            return record_product(self.record, args, node.meta["val"])
        if node.target is interpolate and (layout := required_layout(node)):
            args[0] = self.record("contiguous", args[0], memory_format=layout)
        if name_of(node) == "fma":
            a, b = sorted(args[:2], key=lambda it: getattr(it, "kind", None) != "tensor")
            if getattr(b, "kind", None) == "tensor":
                return self.record("addcmul", args[2], a, b)
            return self.record("add", args[2], a, alpha=b)
        kwargs = dict(fx.node.map_arg(node.kwargs, value_of))
        if kwargs.get("device") is not None:
            tensor = next((it for it in self.inputs if it.kind == "tensor"), None)
            kwargs["device"] = None if tensor is None else self.record("prim::device", tensor)
        return record_aten(self.record, node.target, args, kwargs)

    def finish(self) -> _C.Kernel:
        return self._trace.finish([])


def _describe(example: Any) -> Hashable:
    if isinstance(example, torch.Tensor):
        return example.dtype, example.shape, example.stride()
    return repr(example)


def operands_of(node: fx.Node) -> dict[fx.Node, Any]:
    """What a kernel is given for each of the node's inputs, in the call that was traced."""
    values = {source: source.meta.get("val") for source in node.all_input_nodes}
    return values | ({node.all_input_nodes[-1]: 0} if node.target is dropout else {})


def objection(node: fx.Node, takes: DeviceFilter) -> str | None:
    """Why the node must stay with PyTorch. It is lowered to find out, so no list can go stale."""
    target: Any = node.target
    name = name_of(node)
    # Dynamo itself writes `addcmul_` with `fma`.
    is_known = target in (dropout, interpolate) or str(target) == "prims.fma.default"
    if not (is_known or is_thin_product(node)):
        if getattr(target, "namespace", None) != "aten" or not hasattr(target, "_schema"):
            return "it is no ATen operator"
        if not has_operator(name):
            return "Ridgeline has no such operator"
        if torch.Tag.nondeterministic_seeded in target.tags:
            return "its random numbers must be PyTorch's"
        if target._schema.is_mutable and (target is not aten.copy_.default or node.users):
            return "it works in place"
        if "empty" in name and name != "new_empty":
            return "it computes nothing"
    operands, results = operands_of(node), results_of(node)
    if not all(isinstance(result, torch.Tensor) for result in results):
        return "its result is no tensor"
    for value in (*operands.values(), *results):
        if reason := objection_to(value, takes):
            return reason
    tensors = (it for it in (*operands.values(), *results) if isinstance(it, torch.Tensor))
    if len({tensor.device for tensor in tensors}) > 1:
        return "its tensors are on different devices"
    try:
        builder = KernelBuilder([it.name for it in operands], [*map(example, operands.values())])
        ours = builder.lower(node, dict(zip(operands, builder.inputs, strict=True)).__getitem__)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        return str(error).splitlines()[0]
    kinds = [(str(it.dtype), it.rank) for it in (ours if isinstance(ours, tuple) else [ours])]
    expected = [(str(it.dtype).replace("torch", "ridgeline"), it.dim()) for it in results]
    return None if kinds == expected else "Ridgeline's result would have another dtype"
