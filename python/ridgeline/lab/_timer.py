"""Timing a statement or a callable."""

import contextlib
import enum
import functools
import inspect
import re
import textwrap
import time
import timeit
import uuid
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

from ridgeline import _lab
from ridgeline.lab import _host
from ridgeline.lab._measurement import Bandwidth, Measurement, TaskSpec
from ridgeline.lab._recording import recording
from ridgeline.lab._statement import WatchedStatement
from ridgeline.lab._traffic import WATCHED_CALLS, WatchedCall

BlockCallback = Callable[[int, float], object]


class Language(enum.Enum):
    """The language of a Timer's statement. Only Python is supported."""

    PYTHON = 0
    CPP = 1


def timer() -> float:
    """The time in seconds, once PyTorch's accelerator, if there is one, has finished its work."""
    if synchronize := _host.synchronizer():
        synchronize()
    return time.perf_counter()


_DEFAULT_TIMER = timer
_used_names: set[str] = set()
_identities: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()


class Timer:
    """Times `stmt`, which is source text or a callable of no arguments, in blocks of calls.

    `setup` runs, untimed, before each block, and both see `globals`. While it measures, Ridgeline,
    PyTorch, Numba, NumExpr and BLAS have `num_threads` threads. The labels place a Measurement in
    `Compare`'s tables.

    With `roof`, the calls that warm up are watched for the bytes that `stmt` reads and
    writes, and each Measurement has `bytes_per_second` and `fraction_of_roof`.
    """

    def __init__(
        self,
        stmt: str | Callable[[], object] = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: Language | str = Language.PYTHON,
        *,
        roof: bool = False,
    ) -> None:
        if language in (Language.CPP, "cpp", "c++") or global_setup:
            raise ValueError("Timer: C++ and global_setup are not supported; see ridgeline::lab")
        if language not in (Language.PYTHON, "py", "python"):
            raise ValueError(f"Timer: no language is named {language!r}")
        if not isinstance(stmt, str) and not callable(stmt):
            raise ValueError(f"Timer: stmt must be text or a callable, not {type(stmt).__name__}")

        if num_threads < 1:
            raise ValueError(f"Timer: num_threads must be at least 1, not {num_threads}")

        self._stmt = _tidy(stmt) if isinstance(stmt, str) else stmt
        text = self._stmt if isinstance(self._stmt, str) else _name_of(self._stmt)
        self._task_spec = TaskSpec(
            text, _tidy(setup), "", label, sub_label, description, env, num_threads
        )
        self._subject = None if isinstance(stmt, str) or sub_label else _identity_of(stmt)
        self._globals = dict(globals or {})
        if "torch" not in self._globals and re.search(r"\btorch\b", f"{text}\n{setup}"):
            with contextlib.suppress(ModuleNotFoundError):  # The word may be in a string.
                self._globals["torch"] = __import__("torch")
        if timer is _DEFAULT_TIMER and _host.synchronizer() is None:
            timer = time.perf_counter
        self._loop = timeit.Timer(self._stmt, self._task_spec.setup, timer, self._globals)
        self._timer = timer
        is_countable = isinstance(stmt, str | functools.partial)
        self._must_count = (recording() is not None or roof) and is_countable
        self._traffic: _lab.Traffic | None = None

    def timeit(self, number: int = 1000000) -> Measurement:
        """Warms up, then measures one block of `number` calls."""
        return self._measure(_lab.timeit, number)

    def blocked_autorange(
        self, callback: BlockCallback | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        """Measures blocks, each long enough to hide the clock's cost, for `min_run_time` seconds.

        `callback` is given each block's calls and seconds.
        """
        return self._measure(_lab.blocked_autorange, min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: BlockCallback | None = None,
    ) -> Measurement:
        """Measures until four or more blocks have IQR/median under `threshold`, or time is up."""
        return self._measure(
            _lab.adaptive_autorange, threshold, min_run_time, max_run_time, callback
        )

    def collect_callgrind(self, *args: object, **kwargs: object) -> NoReturn:
        """Not supported."""
        raise NotImplementedError("Timer: counting instructions with Callgrind is not supported")

    def _measure(self, rule: Callable[..., _lab.Measurement], *arguments: object) -> Measurement:
        recorder = recording()
        if recorder is None:
            return self._take(rule, *arguments)
        return recorder.record(lambda: self._take(rule, *arguments))

    def _take(self, rule: Callable[..., _lab.Measurement], *arguments: object) -> Measurement:
        threads = self._task_spec.num_threads
        with _host.threads(threads):
            # `timeit` promises a number of calls, so its own warm-up is watched. The other rules
            # size their blocks by their times, which watching would spoil.
            if self._must_count and rule is not _lab.timeit:
                self._block(WATCHED_CALLS)
            blocks = rule(self._block, threads, *arguments)
        traffic = self._traffic
        measurement = Measurement(blocks.number_per_run, blocks.raw_times, self._task_spec)
        measurement._subject = self._subject
        if traffic is not None:
            measurement._bandwidth = Bandwidth(
                traffic.bytes_read,
                traffic.bytes_written,
                traffic.bytes_updated,
                _lab.measure_roof(traffic, threads),
            )
        return measurement

    def _block(self, number: int) -> float:
        """The seconds of that many calls. The first block also counts the bytes."""
        # The last block may have imported a library.
        _host.set_threads(self._task_spec.num_threads)
        if not self._must_count:
            return self._loop.timeit(number)
        stmt, setup = self._stmt, self._task_spec.setup
        watched: WatchedCall | WatchedStatement
        if isinstance(stmt, functools.partial):
            watched = WatchedCall(stmt.func, stmt.args, stmt.keywords)
            seconds = timeit.Timer(watched, setup, self._timer, self._globals).timeit(number)
        else:
            watched = WatchedStatement(str(stmt), self._globals)
            self._globals[watched.NAME] = watched
            try:
                loop = timeit.Timer(watched.source, setup, self._timer, self._globals)
                seconds = loop.timeit(number)
            finally:
                del self._globals[watched.NAME]
        self._traffic, self._must_count = watched.traffic(), False
        return seconds


def _tidy(source: str) -> str:
    return textwrap.dedent(source).removeprefix("\n").rstrip()


def _identity_of(function: Callable[..., object]) -> str:
    """Tells apart callables of one name, such as two lambdas or two partials of one function."""
    if inspect.ismethod(function):  # Each look-up makes a new one.
        return f"{_identity_of(function.__func__)} of {_token_of(function.__self__)}"
    if inspect.isfunction(function) and "<" not in function.__qualname__:
        # This is the same in all of a program's processes. A `def` in a loop makes more functions.
        name = f"{function.__qualname__}:{function.__code__.co_firstlineno}"
        if name not in _used_names:
            _used_names.add(name)
            _identities[function] = name
    return _token_of(function)


def _token_of(value: object) -> str:
    try:
        return _identities.setdefault(value, uuid.uuid4().hex)
    except TypeError:  # It has no hash or no weak references.
        return uuid.uuid4().hex


def _name_of(function: Callable[..., object]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)
