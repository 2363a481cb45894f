"""The part of the pytest plug-in that makes a test of each case of a `@lab.benchmark`."""

import collections
import os
import re
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from ridgeline import _lab
from ridgeline.lab import _host, _program, _session

# A stored baseline is from another moment, when the machine had another speed. So a case fails only
# if it is slower in this many measurements in a row.
_MEASUREMENTS_TO_FAIL = 3
_MARKS_OF_PYTEST = ("filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail")


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption("--lab-threads", type=int, default=0, metavar="N", help="for each case")
    group.addoption(
        "--lab-implementations", default="", metavar="A,B", help="run only these in each case"
    )
    group.addoption(
        "--lab-set",
        action="append",
        default=[],
        metavar="AXIS=VALUES",
        help="other values for an axis, as in n=1024,4096; may be repeated",
    )
    group.addoption(
        "--lab-baseline", metavar="FILE", help="fail the cases that are slower than in this JSON"
    )
    group.addoption(
        "--lab-threshold",
        type=float,
        default=10,
        metavar="PERCENT",
        help="the least slowdown that fails against the baseline (default: %(default)s)",
    )


class CaseCollector:
    """Adds a module's cases to its tests, and holds what they share."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._found_axes: set[str] = set()
        self._collected: set[int] = set()
        self._tags: set[str] = set()
        self.uses_of_names: collections.Counter[str] = collections.Counter()
        self.implementations = [
            it for it in config.getoption("lab_implementations").split(",") if it
        ]
        self.absent: set[str] = set()
        self.baseline: _lab.Baseline | None = None
        if not 0 <= config.getoption("lab_min_time") < 1e6:
            raise pytest.UsageError("--lab-min-time takes a number of seconds, from 0 up")
        if not 0 <= config.getoption("lab_threshold") <= 1000:
            raise pytest.UsageError("--lab-threshold takes a percentage from 0 to 1000")
        if not 0 <= config.getoption("lab_threads") <= 1024:
            raise pytest.UsageError("--lab-threads takes a count from 1 to 1024")
        if path := config.getoption("lab_baseline"):
            try:
                self.baseline = _lab.Baseline(os.fsencode(path))
            except (RuntimeError, ValueError) as error:
                raise pytest.UsageError(f"--lab-baseline: {error}") from error
            for output in config.getoption("lab_output") or ():
                if os.path.exists(output) and os.path.samefile(output, path):
                    raise pytest.UsageError(f"--lab-output: {output} would replace the baseline")

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> list[pytest.Item] | None:
        """A benchmark that is named like a test is none itself."""
        function = obj.__func__ if isinstance(obj, staticmethod) else obj
        return [] if any(one.function is function for one in _program._registered) else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not isinstance(collector, pytest.Module) or not report.passed:
            return
        members = {id(value) for value in vars(collector.obj).values()}
        for one in _program._registered:
            is_here = one.origin[0] == collector.obj.__name__ or id(one.function) in members
            if not is_here or id(one) in self._collected:
                continue
            self._collected.add(id(one))
            try:
                report.result += self._items_of(one, collector)
            except ValueError as error:
                report.outcome, report.longrepr = "failed", f"{one.declared.suite}: {error}"

    def _items_of(self, one: _program.Registration, module: pytest.Module) -> list["CaseItem"]:
        cases = _lab.Cases(one.declared, self._config.getoption("lab_set"))
        self._found_axes.update(cases.found_axes())
        items = []
        for index, (name, tags) in enumerate(cases.names_and_tags()):
            item = CaseItem.from_parent(module, name=name, shared=self, cases=cases, index=index)
            self.uses_of_names[name] += 1
            for tag in tags:
                if not re.fullmatch(r"[A-Za-z]\w*", tag) or tag in _MARKS_OF_PYTEST:
                    continue
                if tag not in self._tags:
                    self._tags.add(tag)
                    self._config.addinivalue_line("markers", f"{tag}: a tag of benchmark cases")
                item.add_marker(tag)
            for mark in getattr(one.function, "pytestmark", ()):
                item.add_marker(getattr(pytest.mark, mark.name)(*mark.args, **mark.kwargs))
            items.append(item)
        return items

    def pytest_collection_modifyitems(self, session: pytest.Session) -> None:
        for setting in self._config.getoption("lab_set"):
            if session.testsfailed or setting.partition("=")[0] in self._found_axes:
                continue
            # This is reported as a failure to collect, which xdist's workers can pass on.
            message = f"--lab-set {setting}: no benchmark has that axis"
            report = pytest.CollectReport("--lab-set", "failed", message, [])
            self._config.hook.pytest_collectreport(report=report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """A mistyped implementation has skipped every case, which must not pass or be stored."""
        if hasattr(self._config, "workerinput") or session.testsfailed or not _session.rows:
            return
        self.absent = set(self.implementations) - {row.implementation for row in _session.rows}
        if self.absent:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name in sorted(self.absent):
            terminalreporter.write_line(f"error: no case has an implementation named {name}")
        if self.baseline and _session.rows:
            for warning in self.baseline.warnings(_host.versions()):
                terminalreporter.write_line(f"warning, against the baseline: {warning}")


class CaseItem(pytest.Item):
    """Checks and times one case. It fails if any implementation does."""

    def __init__(
        self, *, shared: CaseCollector, cases: _lab.Cases, index: int, **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        self._shared, self._cases, self._index = shared, cases, index

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if excinfo.errisinstance(pytest.fail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def runtest(self) -> None:
        for _ in range(_MEASUREMENTS_TO_FAIL):
            rows = self._measure()
            failed = [row for row in rows if row.status == "failed"]
            regressions = "" if failed or rows[0].status == "skipped" else self._regressions(rows)
            if not regressions:
                break
        for row in rows:
            _session.rows.append(row)
            _session.settings.on_record(row)
        if rows[0].status == "skipped":
            pytest.skip(rows[0].message)
        if failed:
            pytest.fail("\n".join(f"{it.implementation or it.name}: {it.message}" for it in failed))
        if regressions:
            pytest.fail(f"slower than the baseline\n{regressions}")

    def _measure(self) -> list[_lab.Row]:
        settings = _session.settings
        with _host.threads_for_rounds():
            return self._cases.run(
                self._index,
                settings.min_run_time,
                settings.cold,
                settings.roof,
                self.config.getoption("lab_threads"),
                self._shared.implementations,
                _host.synchronizer(),
            )

    def _regressions(self, rows: list[_lab.Row]) -> str:
        if self._shared.baseline is None:
            return ""
        if self._shared.uses_of_names[self.name] > 1:
            pytest.fail(f"two cases are named {self.name}, so a baseline cannot tell them apart")
        table = self._shared.baseline.regressions(
            rows, self.config.getoption("lab_threshold") / 100
        )
        if table is None:
            message = f"the baseline has no time for {self.name} with these threads and this cache"
            warnings.warn(message, stacklevel=1)
        return table or ""
