"""The tests that a script has asked for. Nothing is set up until one is selected."""

import copy
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ridgeline.lab._configs import AnyConfig, split_config
from ridgeline.lab.operator_benchmark._base import TorchBenchmarkBase

Operator = Mapping[str, Any]

_NAMING_MEMBERS = {"set_module_name", "user_given_name", "module_name", "test_name"}


@dataclass(frozen=True)
class Family:
    """One class on one operator in one direction, with its configs as (attributes, tag)."""

    kind: type[TorchBenchmarkBase]
    operator: Operator | None
    backward: bool
    configs: list[tuple[dict[str, Any], str]]

    def blank(self, chosen_input: int = 0) -> Any:
        instance = self.kind()
        instance._is_backward = self.backward
        instance._chosen_input = chosen_input
        if self.operator is not None:
            instance.set_module_name(self.operator["op_name"])
        return instance

    def set_up(self, attributes: dict[str, Any], chosen_input: int = 0) -> Any:
        instance = self.blank(chosen_input)
        function = {} if self.operator is None else {"op_func": self.operator["op_func"]}
        instance.init(**copy.deepcopy(attributes), **function)
        return instance

    def is_named_by_init(self) -> bool:
        """Whether `init` may have to run before the cases and their names are known."""
        own = [kind for kind in self.kind.__mro__ if kind not in TorchBenchmarkBase.__mro__]
        members = [item for kind in own for item in vars(kind).items()]
        codes = [inspect.unwrap(f).__code__ for _, f in members if inspect.isfunction(f)]
        mentioned = {name for name, _ in members} | {n for code in codes for n in code.co_names}
        return self.backward or not mentioned.isdisjoint(_NAMING_MEMBERS)


families: list[Family] = []


def _register(
    operators: Iterable[Operator | None],
    configs: Iterable[AnyConfig],
    kind: type[TorchBenchmarkBase],
    backward: bool,
) -> None:
    if not (isinstance(kind, type) and issubclass(kind, TorchBenchmarkBase)):
        raise TypeError(f"expected a subclass of TorchBenchmarkBase, not {kind!r}")
    split = [split_config(config) for config in configs]
    for operator in operators:
        if operator is not None and not {"op_name", "op_func"} <= operator.keys():
            raise ValueError(f"an operator needs op_name and op_func, not {', '.join(operator)}")
        families.append(Family(kind, operator, backward, split))


def generate_pt_test(configs: Iterable[AnyConfig], pt_bench_op: type[TorchBenchmarkBase]) -> None:
    """Adds a case for each config, which times `forward`."""
    _register([None], configs, pt_bench_op, backward=False)


def generate_pt_gradient_test(
    configs: Iterable[AnyConfig], pt_bench_op: type[TorchBenchmarkBase]
) -> None:
    """Adds cases for each config, which time the backward pass from the mean of the result."""
    _register([None], configs, pt_bench_op, backward=True)


def generate_pt_tests_from_op_list(
    ops_list: Iterable[Operator],
    configs: Iterable[AnyConfig],
    pt_bench_op: type[TorchBenchmarkBase],
) -> None:
    """`generate_pt_test` for each operator. `init` is also given `op_func`."""
    _register(ops_list, configs, pt_bench_op, backward=False)


def generate_pt_gradient_tests_from_op_list(
    ops_list: Iterable[Operator],
    configs: Iterable[AnyConfig],
    pt_bench_op: type[TorchBenchmarkBase],
) -> None:
    """`generate_pt_gradient_test` for each operator. `init` is also given `op_func`."""
    _register(ops_list, configs, pt_bench_op, backward=True)
