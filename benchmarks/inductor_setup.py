"""Makes sure that torch.compile is timed at its best."""

import ctypes
import importlib
import sys
from pathlib import Path


def prepare_inductor() -> str:
    """Returns the instruction set that it will use."""
    sleef = Path(sys.prefix, "lib", "libsleef.so")
    if sleef.exists():
        # conda-forge's PyTorch does not export SLEEF. Inductor's probe for vector instructions
        # then fails to load, and it silently writes scalar code.
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        importlib.import_module("torch._inductor.config").cpp.vec_isa_ok = True
    # Past its limit, a function would silently run eagerly.
    dynamo = importlib.import_module("torch._dynamo").config
    dynamo.recompile_limit = dynamo.accumulated_recompile_limit = 1000
    return str(importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa())
