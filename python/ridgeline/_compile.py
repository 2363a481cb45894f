"""`compile`: TorchScript to a kernel."""

from ridgeline import _C


def compile(text: str, *, dynamic: bool = False, source_name: str = "<text>") -> _C.Kernel:
    """Reads TorchScript IR as PyTorch prints it. Errors give `source_name`, line and column.

    `dynamic` lets the inputs' declared sizes vary, but for those that the graph holds as literals.
    """
    if not isinstance(text, str):
        raise TypeError(f"compile: needs a str, such as str(graph), not {type(text).__name__}")
    return _C.compile(text, dynamic, source_name)
