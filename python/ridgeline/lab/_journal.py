"""The measurements of all of a program's processes, in a temporary file that each appends to."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TextIO

from ridgeline.lab import _process_tree
from ridgeline.lab._measurement import Measurement


@functools.cache
def _folder() -> Path:
    """The journals' folder, which stays the same if the program later changes `tempfile`'s."""
    return Path(tempfile.gettempdir())


def journal_path(output: str) -> Path:
    digest = hashlib.sha256(os.fsencode(output)).hexdigest()[:16]
    return _folder() / f"ridgeline-{_process_tree.program()}-{digest}.journal"


def journal_paths() -> list[Path]:
    """One for each output that the program has named."""
    return sorted(_folder().glob(f"ridgeline-{_process_tree.program()}-*.journal"))


class Journal:
    """Each line is a kind of entry, its process and its content, in JSON."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def append(self, kind: Literal["output", "began", "ended"], content: object = None) -> None:
        # The line break comes first, to end a line that a killed process has left unfinished.
        self._file.write("\n" + json.dumps([kind, os.getpid(), content]))
        self._file.flush()

    def add(self, measurement: Measurement) -> None:
        """Ends this process's measurement. A label may be any object, and is kept as its text."""
        state = measurement.__getstate__()
        for name, value in state["task"].items():
            if not isinstance(value, int | float | None):
                state["task"][name] = str(value)
        self.append("ended", state)

    def output(self) -> Any:
        """The content of the first entry, which says where the rows go, or None."""
        return next((content for kind, _, content in self._entries() if kind == "output"), None)

    def measurements(self) -> list[Measurement]:
        states = [content for kind, _, content in self._entries() if kind == "ended" and content]
        measurements = [Measurement.__new__(Measurement) for _ in states]
        for measurement, state in zip(measurements, states, strict=True):
            measurement.__setstate__(state)
        return measurements

    def was_cut_short(self) -> bool:
        """Whether some process never ended its last measurement."""
        return "began" in {process: kind for kind, process, _ in self._entries()}.values()

    def _entries(self) -> Iterator[list[Any]]:
        self._file.seek(0)
        for line in self._file:
            with contextlib.suppress(ValueError):
                yield json.loads(line)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[Journal]:
    """Creates it if need be, and keeps the other processes out meanwhile."""
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    with open(os.open(path, flags, 0o600), "a+", encoding="ascii") as file:
        if os.fstat(file.fileno()).st_uid != os.geteuid():
            raise PermissionError(f"{path} belongs to another user")
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield Journal(file)
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do if a thread has forked.
