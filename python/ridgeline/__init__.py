"""Memory-bound tensor operators at the speed of the memory system, with PyTorch's meaning.

Operators and kernels take our tensors, NumPy's arrays and PyTorch's tensors without a copy, and
return the kind that they were given. `fuse` and `compile` turn many operators into one kernel.
"""

from ridgeline import _methods, _pickle
from ridgeline import cuda as cuda
from ridgeline._C import Generator as Generator
from ridgeline._C import Kernel as Kernel
from ridgeline._C import Tensor as Tensor
from ridgeline._C import __version__ as __version__
from ridgeline._C import bfloat16 as bfloat16
from ridgeline._C import bool as bool
from ridgeline._C import channels_last as channels_last
from ridgeline._C import channels_last_3d as channels_last_3d
from ridgeline._C import contiguous_format as contiguous_format
from ridgeline._C import default_generator as default_generator
from ridgeline._C import device as device
from ridgeline._C import dtype as dtype
from ridgeline._C import float8_e4m3fn as float8_e4m3fn
from ridgeline._C import float8_e5m2 as float8_e5m2
from ridgeline._C import float16 as float16
from ridgeline._C import float32 as float32
from ridgeline._C import float64 as float64
from ridgeline._C import get_num_threads as get_num_threads
from ridgeline._C import int8 as int8
from ridgeline._C import int16 as int16
from ridgeline._C import int32 as int32
from ridgeline._C import int64 as int64
from ridgeline._C import memory_format as memory_format
from ridgeline._C import memory_stats as memory_stats
from ridgeline._C import preserve_format as preserve_format
from ridgeline._C import release_memory_cache as release_memory_cache
from ridgeline._C import reset_peak_memory as reset_peak_memory
from ridgeline._C import set_memory_cache_limit as set_memory_cache_limit
from ridgeline._C import set_num_threads as set_num_threads
from ridgeline._C import uint8 as uint8
from ridgeline._C import uint16 as uint16
from ridgeline._C import uint32 as uint32
from ridgeline._C import uint64 as uint64
from ridgeline._compile import compile as compile
from ridgeline._export import export as export
from ridgeline._factories import *  # noqa: F403
from ridgeline._graph_files import load as load
from ridgeline._graph_files import save as save
from ridgeline._jit import Jitted as Jitted
from ridgeline._jit import jit as jit
from ridgeline._kernels import Fused as Fused
from ridgeline._kernels import fuse as fuse
from ridgeline._ops import *  # noqa: F403

short = int16
int = int32
long = int64
half = float16
float = float32
double = float64

_methods.install()
_pickle.install()

# Not a plain assignment, which would hide the operators from type checkers.
globals()["__all__"] = sorted(name for name in dir() if not name.startswith("_"))
