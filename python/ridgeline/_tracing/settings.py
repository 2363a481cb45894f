"""The libraries' state for the whole process, which a function uses without naming it."""

import ctypes
import functools
import logging
import pickle
import random
import sys
from collections.abc import Callable
from typing import Any

from ridgeline import _C
from ridgeline._tracing.guards import Check, Guards, Load, Place


def default_dtype(guards: Guards) -> Any:
    """Reads and guards PyTorch's default dtype."""
    return guards.setting(sys.modules["torch"].get_default_dtype)


def default_device(guards: Guards) -> Any:
    """Reads and guards PyTorch's default device. None stands for the CPU."""
    torch = sys.modules["torch"]
    # `get_default_device` is slow, and can say nothing new unless a mode is on this stack.
    has_modes = guards.setting(torch._C._len_torch_function_stack)
    return guards.setting(torch.get_default_device) if has_modes else None


def current_gpu() -> int | None:
    return _C.current_device().index


def guard_torchs_defaults(guards: Guards) -> None:
    """Guards the default dtype and device, which decide what PyTorch makes from plain numbers."""
    default_dtype(guards)
    default_device(guards)


def draw_seed() -> int:
    """A seed from PyTorch's generator, which this advances."""
    torch = sys.modules["torch"]
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())


def _threshold(logger: logging.Logger) -> tuple[int, ...]:
    return logger.getEffectiveLevel(), logger.manager.disable, logger.disabled


def guard_level(reporter: Any, place: Place) -> None:
    """Guards a logger's level, since the function may branch on `isEnabledFor`."""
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
    """NumPy's and PyTorch's global generators, for the libraries that are loaded."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    generators = numpy and numpy.random.__self__, torch and torch.default_generator
    return [it for it in generators if it is not None]


def torchs_settings() -> tuple[Any, ...]:
    """The settings that PyTorch's context managers change, which a function may leave changed."""
    if (torch := sys.modules.get("torch")) is None:
        return ()
    autocasts = map(torch.is_autocast_enabled, ("cpu", "cuda"))
    return torch.is_grad_enabled(), torch.get_default_dtype(), *autocasts


def random_states() -> list[Any]:
    """The states of NumPy's and PyTorch's global generators, to tell whether a function drew."""
    states: list[Any] = []
    if (numpy := sys.modules.get("numpy.random")) is not None:
        states.append(pickle.dumps(numpy.get_state(legacy=False)))
    if (torch := sys.modules.get("torch")) is not None:
        # The state is read by address, since a transform or a tracer would intercept an operator.
        with torch._C._DisableFuncTorch():
            state = torch.default_generator.get_state()
        states.append(ctypes.string_at(state.data_ptr(), state.nbytes))
    return states
