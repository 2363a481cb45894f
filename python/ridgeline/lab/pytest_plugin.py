"""Runs `@lab.benchmark` cases as tests, and writes their rows and those of `tileops`.

A session that has neither is left alone.
"""

import os
import shutil
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ridgeline import _lab
from ridgeline.lab import _pytest_cases, _results, _session

_DEFAULT_FILES = ("profile_run.log", "profile_run.json")
_WORKER_ROWS = "ridgeline_rows"
_WORKER_DUMPS = "ridgeline_dumps"
_WORKER_STOPPED = "ridgeline_stopped"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ridgeline", "benchmarks with ridgeline.lab")
    group.addoption(
        "--lab-output",
        action="append",
        metavar="FILE",
        help=f"a .json, .csv, .md or .html file; may be repeated (for tileops: {_DEFAULT_FILES})",
    )
    group.addoption(
        "--lab-min-time",
        type=float,
        default=_session.Settings.min_run_time,
        metavar="SECONDS",
        help="of measurement for each implementation (default: %(default)s)",
    )
    group.addoption(
        "--lab-cache",
        choices=("warm", "cold"),
        default="warm",
        help="cold rotates through copies of the inputs (default: %(default)s)",
    )
    group.addoption("--lab-no-roof", action="store_true", help="do not measure roofs")
    _pytest_cases.add_options(group)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "smoke: a benchmark's quick first case")
    config.addinivalue_line("markers", "full: a benchmark's other cases")
    _session.rows.clear()
    progress = _Progress()
    plugin = _Worker(progress) if hasattr(config, "workerinput") else _Writer(config, progress)
    config.pluginmanager.register(progress)
    config.pluginmanager.register(plugin)
    config.pluginmanager.register(_pytest_cases.CaseCollector(config))
    _session.settings = _session.Settings(
        min_run_time=config.getoption("lab_min_time"),
        cold=config.getoption("lab_cache") == "cold",
        roof=not config.getoption("lab_no_roof"),
        on_record=plugin.on_record,
        is_cut_short=progress.is_cut_short,
    )
    if isinstance(plugin, _Worker):
        _session.settings.defers_dump = plugin.defers_dump
    else:
        config.pluginmanager.register(_WorkersDumps(progress))


class _Progress:
    """Knows whether tests were left out. The exit status does not, since `pytest.exit` sets any."""

    def __init__(self) -> None:
        self._session: pytest.Session | None = None
        self._has_stopped = False

    def is_cut_short(self) -> bool:
        # These are set as soon as -x or --maxfail decides, before the fixtures are torn down.
        will_stop = self._session and (self._session.shouldfail or self._session.shouldstop)
        return self._has_stopped or bool(will_stop)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for `pytest.exit`."""
        self._has_stopped = True

    def pytest_internalerror(self) -> None:
        self._has_stopped = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        outcome = yield
        self._has_stopped |= outcome.excinfo is not None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._has_stopped |= getattr(node, "workeroutput", {}).get(_WORKER_STOPPED, False)


class _Worker:
    """Under pytest-xdist, sends a worker's rows to the controller with the report of their test."""

    def __init__(self, progress: _Progress) -> None:
        self._progress = progress
        self._unsent: list[_lab.Row] = []
        self._dumps: dict[str, str] = {}

    def defers_dump(self, path: Path) -> bool:
        """Only the controller knows if the session is whole. A test may read its own dump."""
        if os.environ.get("PYTEST_CURRENT_TEST", "").endswith(("(setup)", "(call)")):
            return False
        if _lab.is_stream(os.fsencode(path)):  # It raises for a file that cannot be written.
            return False
        self._dumps[str(path)] = _lab.rows_to_json(_session.rows)
        return True

    def on_record(self, row: _lab.Row) -> None:
        self._unsent.append(row)

    def _take_unsent(self) -> str:
        rows, self._unsent = self._unsent, []
        return _lab.rows_to_json(rows)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if self._unsent and outcome.excinfo is None:
            setattr(outcome.get_result(), _WORKER_ROWS, self._take_unsent())

    def pytest_sessionfinish(self, session: Any) -> None:
        session.config.workeroutput[_WORKER_DUMPS] = self._dumps  # Later hooks may add to it.
        session.config.workeroutput[_WORKER_STOPPED] = self._progress.is_cut_short()
        if self._unsent:
            session.config.workeroutput[_WORKER_ROWS] = self._take_unsent()


class _WorkersDumps:
    """Writes the files that xdist's workers have dumped, each with the rows of all that did."""

    def __init__(self, progress: _Progress) -> None:
        self._progress = progress
        self._rows: dict[str, list[_lab.Row]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for path, text in getattr(node, "workeroutput", {}).pop(_WORKER_DUMPS, {}).items():
            self._rows.setdefault(path, []).extend(_lab.rows_from_json(text))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for path, rows in self._rows.items():
            try:
                outputs = _results.Outputs([path], _lab.Format.markdown)
                _results.write_now(outputs, rows, self._progress.is_cut_short())
            except RuntimeError as error:
                print(error, file=sys.stderr)
                session.exitstatus = pytest.ExitCode.INTERNAL_ERROR


class _Writer:
    """Saves the session's rows as they come, and completes the files when it ends."""

    def __init__(self, config: pytest.Config, progress: _Progress) -> None:
        self._config, self._progress = config, progress
        self._has_announced = False
        self._outputs: _results.Outputs | None = None
        self._errors: list[str] = []
        self._summary = ""
        if paths := config.getoption("lab_output"):
            try:
                self._outputs = _results.Outputs(paths)
            except (RuntimeError, ValueError) as error:
                raise pytest.UsageError(f"--lab-output: {error}") from error

    def on_record(self, _row: _lab.Row) -> None:
        self._save()

    def _save(self) -> None:
        if self._outputs or not _session.rows[-1].tag:
            self._opened().save(lambda: _session.rows)

    def _opened(self) -> _results.Outputs:
        """The default files wait for a row of `tileops`. One that cannot be written is left out."""
        if self._outputs is None:
            if all(row.tag for row in _session.rows):  # Only a declared case has a tag.
                return _results.Outputs([])
            usable: list[Path] = []
            for path in (self._config.invocation_params.dir / name for name in _DEFAULT_FILES):
                try:
                    _results.Outputs([*usable, path])
                    usable.append(path)
                except (RuntimeError, ValueError) as error:
                    self._errors.append(str(error))
            self._outputs = _results.Outputs(usable)
        return self._outputs

    def _receive(self, text: str | None) -> None:
        if text:
            _session.rows += _lab.rows_from_json(text)
            self._save()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._receive(getattr(report, _WORKER_ROWS, None))
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if _session.rows and terminal and not self._has_announced:
            self._has_announced = True
            if notice := self._opened().opening_notice():
                terminal.write_line(notice)
                terminal.flush()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._receive(getattr(node, "workeroutput", {}).get(_WORKER_ROWS))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not _session.rows:
            if self._outputs:  # They were recorded and saved, and then cleared.
                self._outputs.discard()
            return
        is_unfinished = exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        is_misused = session.exitstatus == pytest.ExitCode.USAGE_ERROR
        interrupted = self._progress.is_cut_short() or is_unfinished or is_misused
        outputs = self._opened()
        lines = []
        try:
            outputs.finish(_session.rows, interrupted)
            written = f"Written to {', '.join(map(str, outputs.paths.values()))}"
            if outputs.paths:
                lines.append(outputs.interruption_notice() if interrupted else written)
        except RuntimeError as error:
            self._errors.append(str(error))
        if self._errors:
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
        columns = shutil.get_terminal_size().columns
        self._summary = _lab.table_of(_results.arranged(_session.rows), columns)
        self._summary += "".join(f"{line}\n" for line in (*lines, *self._errors))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("benchmarks")
            terminalreporter.write(self._summary)
