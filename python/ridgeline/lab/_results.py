"""Writing the results file that `ridgeline compare` and `ridgeline report` read."""

import collections
import os
from collections.abc import Hashable, Iterable
from pathlib import Path

from ridgeline import _lab
from ridgeline._lab import Format, Row
from ridgeline.lab import _host
from ridgeline.lab._measurement import Measurement, adopted, counted_bytes, pooled, text_of

AnyPath = str | os.PathLike[str]

_FORMATS = {
    ".json": Format.json,
    ".csv": Format.csv,
    ".md": Format.markdown,
    ".log": Format.markdown,
    ".html": Format.html,
}
# As many as `bench` takes. Neighbouring blocks are too alike to count as separate samples.
_MOST_SAMPLES = 20


def write_results(measurements: Iterable[Measurement], path: AnyPath) -> None:
    """Writes a results file, in the format of its suffix: .json, .csv, .md or .html.

    A row of `Compare`'s tables becomes a case, and a column an implementation.
    """
    write_rows(rows_of(measurements), outputs_at([path]))


def outputs_at(paths: Iterable[AnyPath], default: Format | None = None) -> dict[Format, Path]:
    """Raises now if they could not be written later. `default` is for an unknown suffix."""
    outputs: dict[Format, Path] = {}
    for path in (Path(path).absolute() for path in paths):
        kind = _FORMATS.get(path.suffix.lower(), default)
        if kind is None:
            raise ValueError(f"{path}: a results file ends in one of {', '.join(_FORMATS)}")
        if outputs.setdefault(kind, path) != path:
            raise ValueError(f"{path}: {outputs[kind]} has that format already")
    _lab.check_writable(_encoded(outputs))
    return outputs


def write_rows(rows: list[Row], outputs: dict[Format, Path], interrupted: bool = False) -> None:
    _lab.write_results(arranged(rows), _host.versions(), _encoded(outputs), interrupted)


def _encoded(outputs: dict[Format, Path]) -> dict[Format, bytes]:
    return {kind: os.fsencode(path) for kind, path in outputs.items()}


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
        groups.setdefault((one.task_spec, counted_bytes(one)), []).append(one)
    # A file for each env is the way to compare two builds, so one env alone is in no name.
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
    """Of at most that many stretches of the times, as equal in length as they can be."""
    count = min(len(times), most)
    parts = [times[i * len(times) // count : (i + 1) * len(times) // count] for i in range(count)]
    return [_lab.Measurement(1, part).median() for part in parts]
