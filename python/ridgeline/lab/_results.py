"""Writing the results file that `ridgeline compare` and `ridgeline report` read."""

import collections
import contextlib
import os
import sys
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from ridgeline import _lab
from ridgeline._lab import Format, Row
from ridgeline.lab import _host
from ridgeline.lab._measurement import (
    Measurement,
    adopted,
    counted_bytes,
    pooled,
    task_of,
    text_of,
)

AnyPath = str | os.PathLike[str]

_FORMATS = {
    ".json": Format.json,
    ".csv": Format.csv,
    ".md": Format.markdown,
    ".log": Format.markdown,
    ".html": Format.html,
}
# A row gets as many samples as `bench` takes. More would overstate the confidence in its median,
# since neighbouring times are too alike to be independent.
_MOST_SAMPLES = 20


def write_results(measurements: Iterable[Measurement], path: AnyPath) -> None:
    """Writes a results file, in the format of its suffix: .json, .csv, .md or .html.

    A row of `Compare`'s tables becomes a case, and a column an implementation.
    """
    write_now(Outputs([path]), rows_of(measurements))


def write_now(outputs: "Outputs", rows: list[Row], interrupted: bool = False) -> None:
    """For a write that the user asks for, perhaps while Ctrl-C or a failing exit unwinds."""
    error = sys.exception()
    interrupted |= isinstance(error, KeyboardInterrupt)
    interrupted |= isinstance(error, SystemExit) and error.code not in (None, 0)
    outputs.finish(rows, interrupted)
    if interrupted and rows:
        print(outputs.interruption_notice(), file=sys.stderr)


class Outputs:
    """The results files of one run. Only a complete run replaces a file that was there before."""

    def __init__(self, paths: Iterable[AnyPath], default: Format | None = None) -> None:
        """Raises now if they could not be written later. `default` is for an unknown suffix."""
        self.paths: dict[Format, Path] = {}
        for path in (Path(path).absolute() for path in paths):
            kind = _format_of(path, default)
            if self.paths.setdefault(kind, path) != path:
                raise ValueError(f"{path}: {self.paths[kind]} has that format already")
        encoded = {kind: os.fsencode(path) for kind, path in self.paths.items()}
        self._files = _lab.Outputs(encoded, os.fsencode(sys.argv[0] or "-"))

    def save(self, rows: Callable[[], list[Row]]) -> None:
        """Stores the rows so far, so that they outlive the process."""
        self._files.save(lambda: arranged(rows()), _host.versions())

    def finish(self, rows: list[Row], interrupted: bool = False) -> None:
        """Writes all the files that it can, and then raises RuntimeError for the others."""
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It may be gone or closed.
            sys.stdout.flush()  # An output may be the same stream.
        self._files.finish(arranged(rows), _host.versions(), interrupted)

    def finish_at_exit(self, rows: list[Row]) -> None:
        """Finishes as the process exits, as interrupted unless its status is 0."""
        self._files.finish_at_exit(arranged(rows), _host.versions(), self.interruption_notice())

    def partial_paths(self) -> list[str]:
        """Where the rows of an unfinished run go. Streams have no such place."""
        return [os.fsdecode(path) for path in self._files.partial_paths()]

    def continue_in(self, partials: Iterable[str]) -> None:
        """Takes over the saves of another process, which had these `partial_paths`."""
        self._files.continue_in([os.fsencode(path) for path in partials])

    def discard(self) -> None:
        """In place of `finish`, for a run that turns out to have no rows."""
        self._files.discard()

    def opening_notice(self) -> str:
        """Says where the rows are saved, since a killed run cannot. It is empty for streams."""
        names = self._files.partial_names()
        return f"Results are saved as they finish, in {names}" if names else ""

    def interruption_notice(self) -> str:
        names = self._files.partial_names()
        return f"Interrupted: the finished cases are kept in {names}" if names else "Interrupted."


def _format_of(path: Path, default: Format | None) -> Format:
    kind = _FORMATS.get(path.suffix.lower(), default)
    if kind is not None:
        return kind
    if _lab.is_stream(os.fsencode(path)):
        return Format.json
    raise ValueError(f"{path}: a results file ends in one of {', '.join(_FORMATS)}")


def arranged(rows: list[Row]) -> list[Row]:
    """Copies, grouped by suite and case. Where a name comes again, it gets a number."""
    seen: collections.Counter[Hashable] = collections.Counter()
    suites: dict[str, dict[str, list[Row]]] = {}
    for row in map(Row, rows):
        seen[key := (row.name, row.implementation, row.cache, row.threads)] += 1
        if seen[key] > 1:
            row.name += f"#{seen[key]}"
        suites.setdefault(row.suite, {}).setdefault(row.name, []).append(row)
    cases = [case for suite in suites.values() for case in suite.values()]
    for position, case in enumerate(cases):
        for row in case:
            row.position = position
    return [row for case in cases for row in case]


def rows_of(measurements: Iterable[Measurement]) -> list[Row]:
    groups: dict[Hashable, list[Measurement]] = {}
    for one in map(adopted, measurements):
        groups.setdefault((task_of(one), counted_bytes(one)), []).append(one)
    # A lone env is left out of the names, so that the files of two builds can be compared.
    names_env = len({group[0].task_spec.env for group in groups.values()}) > 1
    return [_row_of(group, names_env) for group in groups.values()]


def _row_of(group: list[Measurement], names_env: bool) -> Row:
    whole = pooled(group)
    task = whole.task_spec
    label, env = text_of(task.label), text_of(task.env)
    row = Row()
    row.suite = row.op = label
    row.name = f"{label}: {whole.as_row_name}" if label else text_of(whole.as_row_name)
    row.implementation = text_of(task.description)
    if names_env and env:
        row.implementation = f"({env}) {row.implementation}".rstrip()
    row.attributes = [("stmt", task.stmt), *([("env", env)] if env else [])]
    row.threads = task.num_threads
    row.iterations = group[0].number_per_run
    row.times = medians_of_parts(whole.raw_times, _MOST_SAMPLES)
    if whole._bandwidth:
        row.bytes_read, row.bytes_written, updated, row.roof_bytes_per_second = whole._bandwidth
        row.working_set_bytes = row.bytes_read + row.bytes_written - updated
    _lab.add_warnings(row)
    return row


def medians_of_parts(times: list[float], most: int) -> list[float]:
    """Splits the times into at most `most` nearly equal stretches, and gives each one's median."""
    count = min(len(times), most)
    parts = [times[i * len(times) // count : (i + 1) * len(times) // count] for i in range(count)]
    return [_lab.Measurement(1, part).median() for part in parts]
