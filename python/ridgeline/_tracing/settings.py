"""The libraries' state for the whole process, which a function uses without naming it."""

import ctypes
import functools
import logging
import pickle
import random
import sys
from collections.abc import Callable
from typing import Any

from ridgeline._tracing.guards import Check, Guards, Load, Place


def default_dtype(guards: Guards) -> Any:
    """PyTorch's, which then guards the trace."""
    return guards.setting(sys.modules["torch"].get_default_dtype)


def default_device(guards: Guards) -> Any:
    """PyTorch's, which then guards the trace. None stands for the CPU."""
    torch = sys.modules["torch"]
    # `get_default_device` is slow, and can say nothing new unless a mode is on this stack.
    has_modes = guards.setting(torch._C._len_torch_function_stack)
    return guards.setting(torch.get_default_device) if has_modes else None


def guard_torchs_defaults(guards: Guards) -> None:
    """What PyTorch makes from plain numbers depends on them."""
    default_dtype(guards)
    default_device(guards)


def draw_seed() -> int:
    """A seed from PyTorch's generator, which this advances."""
    torch = sys.modules["torch"]
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())


def _threshold(logger: logging.Logger) -> tuple[int, ...]:
    return logger.getEffectiveLevel(), logger.manager.disable, logger.disabled


def guard_level(reporter: Any, place: Place) -> None:
    """A function may branch on a logger's `isEnabledFor`."""
    if isinstance(reporter, logging.Logger):
        place.reach(Load.APPLY, _threshold).check(Check.EQUAL, _threshold(reporter))


def rewinder(value: Any) -> Callable[[], Any] | None:
    """What puts a generator of random numbers back as it is now. None for any other object."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    if type(value) is random.Random:
        return functools.partial(value.setstate, value.getstate())
    if numpy and type(value) is numpy.RandomState:
        return functools.partial(value.set_state, value.get_state(legacy=False))
    if numpy and type(value) is numpy.Generator:
        return functools.partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if torch and type(value) is torch.Generator:
        return functools.partial(value.set_state, value.get_state())
    return None


def global_generators() -> list[Any]:
    """Those of NumPy and PyTorch, if they are loaded."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    return [
        *([numpy.random.__self__] if numpy else []),
        *([torch.default_generator] if torch else []),
    ]


def torchs_settings() -> tuple[Any, ...]:
    """Those that its context managers change, and that a function may leave changed."""
    if (torch := sys.modules.get("torch")) is None:
        return ()
    autocasts = map(torch.is_autocast_enabled, ("cpu", "cuda"))
    return torch.is_grad_enabled(), torch.get_default_dtype(), *autocasts


def random_states() -> list[Any]:
    """Of NumPy's and PyTorch's global generators, which any of their functions may draw from."""
    states: list[Any] = []
    if (numpy := sys.modules.get("numpy.random")) is not None:
        states.append(pickle.dumps(numpy.get_state(legacy=False)))
    if (torch := sys.modules.get("torch")) is not None:
        # No operator reads the state, since one of PyTorch's recorders or transforms may be on.
        with torch._C._DisableFuncTorch():
            state = torch.default_generator.get_state()
        states.append(ctypes.string_at(state.data_ptr(), state.nbytes))
    return states
