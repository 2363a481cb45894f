"""The results file of a script that only uses `Timer`, which the environment names."""

import atexit
import contextlib
import functools
import os
import sys
from collections.abc import Iterator

from ridgeline.lab import _results
from ridgeline.lab._measurement import Measurement

_OUTPUT_VARIABLE = "RIDGELINE_TIMER_OUTPUT"


class Recording:
    """Saves each measurement as it comes, and completes the file when the program ends."""

    def __init__(self, path: str) -> None:
        self._outputs = _results.Outputs([path])
        self._measurements: list[Measurement] = []
        self._process = os.getpid()
        self._was_cut_short = False
        atexit.register(self._finish)
        if notice := self._outputs.opening_notice():
            print(notice, file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """Notes an interruption that `atexit` would miss: one that is caught, or a SystemExit."""
        self._was_cut_short = False
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self._was_cut_short = True
            raise

    def add(self, measurement: Measurement) -> None:
        if os.getpid() == self._process:  # A forked child leaves the file to its parent.
            self._measurements.append(measurement)
            self._outputs.save(lambda: _results.rows_of(self._measurements))

    def _finish(self) -> None:
        if not self._measurements or os.getpid() != self._process:
            return
        ended_by_error = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
        interrupted = ended_by_error or self._was_cut_short
        self._outputs.finish(_results.rows_of(self._measurements), interrupted)
        if interrupted:
            print(self._outputs.interruption_notice(), file=sys.stderr)


@functools.cache
def recording() -> Recording | None:
    """The program's one recording, if the environment names a file."""
    path = os.environ.get(_OUTPUT_VARIABLE)
    return Recording(path) if path else None
