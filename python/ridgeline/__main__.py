"""The `ridgeline` command."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the compiled program, whose worker processes then start without Python."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "ridgeline", ["ridgeline", *sys.argv[1:]])


if __name__ == "__main__":
    main()
