from collections.abc import Callable
from typing import Any

from ridgeline._C import Kernel

def run(words: list[str], read: Callable[[str], tuple[Kernel, list[Any]]], /) -> int: ...
