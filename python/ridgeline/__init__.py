"""Memory-bound tensor operators at the speed of the memory system, with PyTorch's meaning."""

from ridgeline._C import *  # noqa: F403
