"""The `ridgeline` command."""

import importlib.util
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn


def _read_exported(path: str) -> Any:
    if importlib.util.find_spec("torch") is None:
        raise ImportError("a .pt2 file needs PyTorch, which is not installed")
    from ridgeline._exported import files

    return files.read(path)


def main() -> NoReturn:
    """Becomes the compiled program, whose worker processes then start without Python. Only a
    `.pt2` file keeps it here, since PyTorch has to read that."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    words = ["ridgeline", *sys.argv[1:]]
    if not any(it.endswith(".pt2") for it in words):
        os.execv(Path(__file__).parent / "bin" / "ridgeline", words)
    from ridgeline import _command

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_command.run(words, _read_exported))


if __name__ == "__main__":
    main()
