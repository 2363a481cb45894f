"""The class that a script derives its benchmarks from."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or importlib.util.find_spec("torch") is None:
    _Module = object
else:
    _Module = importlib.import_module("torch").nn.Module


class TorchBenchmarkBase(_Module):
    """One case of an operator. It is a `torch.nn.Module` where PyTorch is installed.

    Define `init(self, **attributes)`, which sets `self.inputs` to a dict, and `forward`, which
    takes that dict's values in order.
    """

    def __init__(self) -> None:
        super().__init__()
        self.user_given_name: str | None = None
        self._is_backward = False
        self._chosen_input = 0  # Counts from 1. All inputs need a gradient at 0.
        self._auto_set_calls = 0

    def auto_set(self) -> bool:
        """A value for an input's `requires_grad`.

        A gradient test has a case in which all calls return True, named "bwdall", and one for each
        call alone, named "bwd1", "bwd2" and so on. In a forward test it is False.
        """
        self._auto_set_calls += 1
        return self._is_backward and self._chosen_input in (0, self._auto_set_calls)

    def module_name(self) -> str:
        """The operator's name, which is by default that of the class."""
        return self.user_given_name or type(self).__name__

    def set_module_name(self, name: str) -> None:
        """Names the operator. Call it in `init`."""
        self.user_given_name = name

    def test_name(self, **attributes: object) -> str:
        """The case's name."""
        parts = [f"{'' if key == 'device' else key}{value}" for key, value in attributes.items()]
        return "_".join([self.module_name(), *parts]).replace(" ", "")

    def get_inputs(self) -> tuple[Any, ...]:
        """The arguments of `forward`."""
        return tuple(getattr(self, "inputs", {}).values())

    def get_memory_traffic_bytes(self) -> float | None:
        """Define it to give the bytes that one call reads and writes, or None if they are unknown.

        Otherwise they are those of the inputs, the module's parameters and the results.
        """
        return None
