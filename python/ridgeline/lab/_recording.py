"""The results file of a program that only uses `Timer`, which the environment names."""

import atexit
import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

from ridgeline.lab import _journal, _process_tree, _results
from ridgeline.lab._measurement import Measurement


class Recording:
    """Saves each measurement as it comes, with those of the program's other processes."""

    def __init__(self, output: str) -> None:
        """Raises now if the output cannot be written."""
        self._name, self._path = output, Path(output).absolute()
        _process_tree.tell_subprocesses()
        with self._locked_journal() as journal:
            self._outputs(journal)

    def record(self, measure: Callable[[], Measurement]) -> Measurement:
        """A measurement that Ctrl-C, an exit or a kill stops leaves the run marked as cut short."""
        with self._locked_journal() as journal:
            journal.append("began")
        try:
            measurement = measure()
        except Exception:
            with self._locked_journal() as journal:
                journal.append("ended")
            raise
        with self._locked_journal() as journal:
            journal.add(measurement)
            outputs = self._outputs(journal)
            outputs.save(lambda: _results.rows_of(journal.measurements()))
            if not _process_tree.has_leader() and not outputs.partial_paths():
                # The leader would write the streams when it ends, but this program has none.
                outputs.finish(_results.rows_of([measurement]), interrupted=True)
        return measurement

    def _locked_journal(self) -> contextlib.AbstractContextManager[_journal.Journal]:
        return _journal.locked(_journal.journal_path(self._name))

    def _outputs(self, journal: _journal.Journal) -> _results.Outputs:
        """The first process to come chooses the partial file for all."""
        if journal.output() is None:
            outputs = _results.Outputs([self._path])
            journal.append("output", [str(self._path), *outputs.partial_paths()])
            if notice := outputs.opening_notice():
                print(notice, file=sys.stderr, flush=True)
        return _shared_outputs(*journal.output())


@functools.cache
def _shared_outputs(path: str, *partials: str) -> _results.Outputs:
    outputs = _results.Outputs([path])
    outputs.continue_in(partials)
    return outputs


_recording_to = functools.cache(Recording)


def recording() -> Recording | None:
    """The program's recording, if the environment names a file."""
    output = os.environ.get(_process_tree.OUTPUT_VARIABLE)
    return _recording_to(output) if output else None


def _finish() -> None:
    """The leader completes the files, if it exits with status 0."""
    is_recording = _process_tree.OUTPUT_VARIABLE in os.environ or _journal.journal_paths()
    if not is_recording or not _process_tree.is_leader():
        return
    # `multiprocessing` waits for its children in an exit handler, which may not have run yet.
    if children := sys.modules.get("multiprocessing.util"):
        children._exit_function()
    for path in _journal.journal_paths():
        with _journal.locked(path) as journal:
            output, rows = journal.output(), _results.rows_of(journal.measurements())
            was_cut_short = journal.was_cut_short()
            path.unlink()
        if not rows:
            continue
        outputs = _shared_outputs(*output)
        if was_cut_short or (hasattr(sys, "last_value") and not hasattr(sys, "ps1")):
            outputs.finish(rows, interrupted=True)
            print(outputs.interruption_notice(), file=sys.stderr)
        else:
            outputs.finish_at_exit(rows)


_process_tree.join()
atexit.register(_finish)
