"""Times of one task. Pickles name this module and its classes."""

import dataclasses
import textwrap
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from ridgeline import _lab

_PICKLE_VERSION = 1


@dataclass(frozen=True)
class TaskSpec:
    """What was timed. Only `num_threads` has an effect: the rest are names for people."""

    stmt: str
    setup: str
    global_setup: str = ""
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        """The label, or else the statement, followed by any sub-label."""
        if self.label is None and "\n" in self.stmt:
            note = f" ({self.sub_label})" if self.sub_label else ""
            return f"stmt:{note}\n{textwrap.indent(self.stmt, '  ')}"
        main = self.stmt if self.label is None else self.label
        return f"{main}: {self.sub_label}" if self.sub_label else main


_TASK_FIELDS = tuple(field.name for field in dataclasses.fields(TaskSpec))


class Bandwidth(NamedTuple):
    """The bytes of one call, and the bytes a second of their roof."""

    bytes_read: int
    bytes_written: int
    bytes_updated: int
    roof: float


@dataclass(repr=False)
class Measurement:
    """Times are in seconds, and all but `raw_times` are for one call.

    The fields of `task_spec` read as attributes. `metadata` is for the caller's use.
    """

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec
    metadata: dict[Any, Any] | None = None
    # Which callable was timed, where the task's names do not say. It is no field of the dataclass.
    _subject = cast(str | None, None)

    def __post_init__(self) -> None:
        self._bandwidth: Bandwidth | None = None

    def __getattr__(self, name: str) -> Any:
        if name in _TASK_FIELDS:
            return getattr(self.task_spec, name)
        return super().__getattribute__(name)

    @property
    def times(self) -> list[float]:
        """The time of one call in each block."""
        return [seconds / self.number_per_run for seconds in self.raw_times]

    @property
    def median(self) -> float:
        """The median of `times`."""
        return self._blocks().median()

    @property
    def mean(self) -> float:
        """The mean of `times`."""
        return self._blocks().mean()

    @property
    def iqr(self) -> float:
        """The interquartile range of `times`."""
        return self._blocks().iqr()

    @property
    def has_warnings(self) -> bool:
        """Whether the interquartile range is a tenth of the median or more."""
        return self._blocks().has_warnings()

    def meets_confidence(self, threshold: float = 0.1) -> bool:
        """Whether the interquartile range is less than this share of the median."""
        return self.iqr < threshold * self.median

    @property
    def significant_figures(self) -> int:
        """The digits of the median that can be trusted, from 1 to 4."""
        # As blocks of one call, since the noise of Python's loop is in every call.
        return _lab.Measurement(1, self.times).significant_figures()

    @property
    def title(self) -> str:
        """The title of its task."""
        return self.task_spec.title

    @property
    def as_row_name(self) -> str:
        """Its row in `Compare`'s tables: the sub-label, or else the statement."""
        return self.task_spec.sub_label or self.task_spec.stmt or "[Unknown]"

    @property
    def bytes_per_second(self) -> float | None:
        """Read and written, if a Timer with `roof=True` could count them."""
        counted = self._bandwidth
        return (
            None if counted is None else (counted.bytes_read + counted.bytes_written) / self.median
        )

    @property
    def fraction_of_roof(self) -> float | None:
        """`bytes_per_second` over that of the fastest loop that only moves the same bytes."""
        rate = self.bytes_per_second
        return None if rate is None or self._bandwidth is None else rate / self._bandwidth.roof

    @staticmethod
    def merge(measurements: Iterable["Measurement"]) -> list["Measurement"]:
        """Joins those of equal tasks. Blocks are scaled to one call and metadata is dropped."""
        groups: dict[Hashable, list[Measurement]] = {}
        for one in map(adopted, measurements):
            groups.setdefault(task_of(one), []).append(one)
        return [pooled(group) for group in groups.values()]

    def __repr__(self) -> str:
        task = self.task_spec
        blocks = self._blocks()
        blocks.task_spec = _lab.TaskSpec(
            label=self.title,
            setup="" if task.setup == "pass" else task.setup,
            description=text_of(task.description),
            num_threads=task.num_threads,
        )
        rate, fraction = self.bytes_per_second, self.fraction_of_roof
        if rate is None or fraction is None:
            return str(blocks)
        return f"{blocks}\n  {rate / 1e9:.1f} GB/s, {fraction:.0%} of the roof"

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        task, bandwidth = attributes.pop("task_spec"), attributes.pop("_bandwidth")
        return {
            "version": _PICKLE_VERSION,
            "task": {name: getattr(task, name) for name in _TASK_FIELDS},
            "bandwidth": bandwidth and bandwidth._asdict(),
            "attributes": attributes,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError(
                f"this Measurement has version {state['version']}, and this Ridgeline reads up to "
                f"{_PICKLE_VERSION}: upgrade Ridgeline"
            )
        vars(self).update(state["attributes"])
        self.task_spec = TaskSpec(**state["task"])
        self._bandwidth = state["bandwidth"] and Bandwidth(**state["bandwidth"])

    def _blocks(self) -> _lab.Measurement:
        return _lab.Measurement(self.number_per_run, self.raw_times)


def text_of(name: object) -> str:
    """A label as text, since scripts also give numbers as labels."""
    return "" if name is None else str(name)


def adopted(measurement: Any) -> Measurement:
    """Converts PyTorch's Measurement to ours. One of ours is returned as it is."""
    if isinstance(measurement, Measurement):
        return measurement
    if not hasattr(measurement, "task_spec"):
        raise ValueError(f"expected a Measurement, not a {type(measurement).__name__}")
    task = TaskSpec(*(getattr(measurement.task_spec, name) for name in _TASK_FIELDS))
    return Measurement(measurement.number_per_run, measurement.raw_times, task)


def task_of(measurement: Measurement) -> Hashable:
    """Measurements for which this is equal have timed the same thing."""
    return measurement.task_spec, measurement._subject


def counted_bytes(measurement: Measurement) -> tuple[int, ...] | None:
    return measurement._bandwidth and measurement._bandwidth[:3]


def pooled(group: list[Measurement]) -> Measurement:
    """All the times of a group with one task, and their best roof if their bytes agree."""
    group = [adopted(one) for one in group]
    whole = Measurement(1, [seconds for one in group for seconds in one.times], group[0].task_spec)
    whole._subject = group[0]._subject
    if len({counted_bytes(one) for one in group}) == 1:
        whole._bandwidth = max((one._bandwidth for one in group if one._bandwidth), default=None)
    return whole
