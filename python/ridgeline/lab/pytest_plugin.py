"""Registers the marks `smoke` and `full`, and writes what `tileops.BenchmarkReport` has recorded.

A session that records nothing is left alone.
"""

import shutil
from pathlib import Path
from typing import Any

import pytest

from ridgeline import _lab
from ridgeline.lab import _results, _session

_DEFAULT_FILES = ("profile_run.log", "profile_run.json")
_WORKER_ROWS = "ridgeline_rows"
_outputs = pytest.StashKey[dict[_lab.Format, Path]]()
_summary = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ridgeline", "benchmarks with ridgeline.lab.tileops")
    group.addoption(
        "--lab-output",
        action="append",
        metavar="FILE",
        help=f"a .json, .csv, .md or .html file; may be repeated (default: {_DEFAULT_FILES})",
    )
    group.addoption(
        "--lab-min-time",
        type=float,
        default=_session.Settings.min_run_time,
        metavar="SECONDS",
        help="of measurement for each profile (default: %(default)s)",
    )
    group.addoption(
        "--lab-cache",
        choices=("warm", "cold"),
        default="warm",
        help="cold rotates through copies of the inputs (default: %(default)s)",
    )
    group.addoption("--lab-no-roof", action="store_true", help="do not measure roofs")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "smoke: a benchmark's quick first case")
    config.addinivalue_line("markers", "full: a benchmark's other cases")
    _session.rows.clear()
    _session.settings = _session.Settings(
        min_run_time=config.getoption("lab_min_time"),
        cold=config.getoption("lab_cache") == "cold",
        roof=not config.getoption("lab_no_roof"),
    )
    if paths := config.getoption("lab_output"):
        try:
            config.stash[_outputs] = _results.outputs_at(paths)
        except (RuntimeError, ValueError) as error:
            raise pytest.UsageError(f"--lab-output: {error}") from error


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under pytest-xdist, gathers a worker's rows."""
    if text := getattr(node, "workeroutput", {}).get(_WORKER_ROWS):
        _session.rows += _lab.rows_from_json(text)


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config = session.config
    if not _session.rows:
        return
    if hasattr(config, "workeroutput"):
        config.workeroutput[_WORKER_ROWS] = _lab.rows_to_json(_session.rows)
        return
    columns = shutil.get_terminal_size().columns
    config.stash[_summary] = _lab.table_of(_results.arranged(_session.rows), columns)
    try:
        outputs = config.stash.get(_outputs, None) or _results.outputs_at(
            config.invocation_params.dir / name for name in _DEFAULT_FILES
        )
        _results.write_rows(_session.rows, outputs, exitstatus == pytest.ExitCode.INTERRUPTED)
        config.stash[_summary] += f"Written to {', '.join(map(str, outputs.values()))}\n"
    except RuntimeError as error:
        config.stash[_summary] += f"{error}\n"
        session.exitstatus = pytest.ExitCode.INTERNAL_ERROR


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _summary in config.stash:
        terminalreporter.section("benchmarks")
        terminalreporter.write(config.stash[_summary])
