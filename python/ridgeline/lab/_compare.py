"""Tables of Measurements."""

from collections.abc import Iterable

from ridgeline import _lab
from ridgeline.lab._measurement import Measurement, TaskSpec, adopted, task_of, text_of


class Compare:
    """A table of medians for each label.

    It has a column for each description, and a row for each thread count, env and sub-label.
    """

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results: list[Measurement] = []
        self._trim = False
        self._color = _lab.Color.none
        self.extend_results(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        """Adds more measurements to the tables."""
        self._results += [adopted(one) for one in results]

    def trim_significant_figures(self) -> None:
        """Shows only the digits that can be trusted."""
        self._trim = True

    def colorize(self, rowwise: bool = False) -> None:
        """Colours the best time of each column or row, and those far from it."""
        self._color = _lab.Color.by_row if rowwise else _lab.Color.by_column

    def highlight_warnings(self) -> None:
        """Does nothing, since noisy times are always marked."""

    def print(self) -> None:
        """Prints the tables."""
        print(self)

    def __str__(self) -> str:
        subjects: dict[TaskSpec, list[object]] = {}
        cells = []
        for one in self._results:
            others = subjects.setdefault(one.task_spec, [])
            if task_of(one) not in others:
                others.append(task_of(one))
            cells.append(_cell(one, others.index(task_of(one)) + 1))
        return _lab.compare_table(cells, self._trim, self._color)


def _cell(measurement: Measurement, number: int) -> _lab.Measurement:
    """`number` counts the callables that have been timed under the same names."""
    task = measurement.task_spec
    cell = _lab.Measurement(measurement.number_per_run, measurement.raw_times)
    cell.task_spec = _lab.TaskSpec(
        label=text_of(task.label) or " ",  # Tasks with no label share a table.
        sub_label=text_of(measurement.as_row_name) + (f"#{number}" if number > 1 else ""),
        description=text_of(task.description),
        env=text_of(task.env),
        num_threads=task.num_threads,
    )
    return cell
