"""Turning the registered tests into the lab's cases."""

import collections
import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ridgeline import _lab
from ridgeline.lab import _host
from ridgeline.lab._configs import stable_text
from ridgeline.lab._declared import DeclaredCase, traffic_of_total, unchecked_case
from ridgeline.lab._traffic import observe_call
from ridgeline.lab.operator_benchmark._base import TorchBenchmarkBase
from ridgeline.lab.operator_benchmark._registry import Family, families

Mode = Literal["Eager", "JIT", "Compile"]


@dataclass
class OperatorCase:
    family: Family
    attributes: dict[str, Any]
    tag: str
    chosen_input: int
    op: str
    name: str

    @property
    def row_name(self) -> str:
        """As in operator_benchmark's CSV. The lab's names all start with the operator."""
        name = self.name if self.name.startswith(f"{self.op}_") else f"{self.op}_{self.name}"
        name = self.op if self.name == self.op else name
        return f"{name}_BACKWARD" if self.family.backward else name

    def declare(self, mode: Mode) -> DeclaredCase:
        if not _is_present(self.attributes):
            return DeclaredCase(skipped=f"{self.attributes['device']} is not available")
        _host.begin_case()
        instance = self.family.set_up(self.attributes, self.chosen_input)
        forward, inputs = _forward_of(instance, mode), instance.get_inputs()
        if self.family.backward:
            backward = functools.partial(forward(*inputs).mean().backward, retain_graph=True)
            return unchecked_case(mode.lower(), (backward, ()), None)
        on_cpu = _device_type(self.attributes) == "cpu"
        traffic = _traffic_of(instance, forward) if on_cpu else None
        return unchecked_case(mode.lower(), (forward, inputs), traffic)


def list_cases(request: _lab.Request) -> list[OperatorCase]:
    """All cases. Those that the request cannot select may have only their class's name."""
    cases: list[OperatorCase] = []
    for family in families:
        is_left_out = family.backward and request.forward_only
        needs_init = not is_left_out and family.is_named_by_init()
        names = _Names(family)
        for attributes, tag in family.configs:
            is_wanted = bool(request.test_name) or request.tag in ("all", tag)
            if needs_init and is_wanted and _is_present(attributes):
                cases += names.from_init(attributes, tag)
            else:
                cases += names.guessed(attributes, tag)
    return _with_distinct_names(cases)


class _Names:
    """Names a family's cases. One that is not set up is named like the last one that was."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._op: str | None = None
        self._gradients = 0

    def from_init(self, attributes: dict[str, Any], tag: str) -> list[OperatorCase]:
        with contextlib.suppress(Exception):  # The case will raise it again, and be reported.
            instance = self._family.set_up(attributes)
            self._op = instance.module_name()
            self._gradients = instance._auto_set_calls if self._family.backward else 0
            return list(self._cases(instance, attributes, tag))
        return self.guessed(attributes, tag)

    def guessed(self, attributes: dict[str, Any], tag: str) -> list[OperatorCase]:
        stand_in = TorchBenchmarkBase()
        listed = self._family.operator and self._family.operator["op_name"]
        stand_in.set_module_name(self._op or listed or self._family.kind.__name__)
        return list(self._cases(stand_in, attributes, tag))

    def _cases(
        self, instance: TorchBenchmarkBase, attributes: dict[str, Any], tag: str
    ) -> Iterator[OperatorCase]:
        texts = {key: stable_text(value) for key, value in attributes.items()}
        for chosen in range(self._gradients + 1):
            which = {"bwd": str(chosen or "all")} if self._gradients else {}
            op, name = str(instance.module_name()), instance.test_name(**texts, **which)
            yield OperatorCase(self._family, attributes, tag, chosen, op.replace(" ", ""), name)


def _with_distinct_names(cases: list[OperatorCase]) -> list[OperatorCase]:
    """Scripts do give several cases one name, and the later ones get a number.

    A case that is only listed again under another tag keeps its name.
    """
    repeats: collections.Counter[object] = collections.Counter()
    bearers: dict[str, list[object]] = {}
    for case in cases:
        work = (case.family.kind, case.family.operator and id(case.family.operator["op_func"]))
        repeats[listing := (case.row_name, work, case.tag)] += 1
        others = bearers.setdefault(case.row_name, [])
        if (bearer := (work, repeats[listing])) not in others:
            others.append(bearer)
        if others.index(bearer) > 0:
            case.name += f"#{others.index(bearer) + 1}"
    return cases


def _device_type(attributes: dict[str, Any]) -> str:
    return str(attributes.get("device", "cpu")).partition(":")[0]


def _is_present(attributes: dict[str, Any]) -> bool:
    backend = getattr(_host.loaded_torch(), _device_type(attributes), None)
    return _device_type(attributes) == "cpu" or (backend is not None and backend.is_available())


def _forward_of(instance: Any, mode: Mode) -> Callable[..., Any]:
    if mode == "JIT":
        instance = importlib.import_module("torch").jit.script(instance)
    forward: Callable[..., Any] = instance.forward
    if mode == "Compile":
        torch = importlib.import_module("torch")
        torch.compiler.reset()  # After a few cases, one `forward` would no longer be compiled.
        forward = torch.compile(forward)
    return forward


def _traffic_of(instance: Any, forward: Callable[..., object]) -> _lab.Traffic | None:
    parameters = list(instance.parameters()) if hasattr(instance, "parameters") else []
    observed = observe_call(forward, instance.get_inputs(), held=parameters)
    if type(instance).get_memory_traffic_bytes is TorchBenchmarkBase.get_memory_traffic_bytes:
        return observed
    total = instance.get_memory_traffic_bytes()
    return None if total is None else traffic_of_total(total, observed)
