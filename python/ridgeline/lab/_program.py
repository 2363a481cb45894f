"""Declaring benchmarks, and the command line that runs them."""

import io
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ridgeline import _lab
from ridgeline.lab import _host
from ridgeline.lab._case import Case
from ridgeline.lab._configs import AnyConfig, split_config, stable_text
from ridgeline.lab._declared import DeclaredBenchmark, DeclaredCase, DeclaredConfig, Value

_Function = TypeVar("_Function", bound=Callable[..., object])
_COMMANDS_WITHOUT_CASES = ("roofline", "compare", "merge", "report", "-h", "--help")


@dataclass
class Registration:
    origin: tuple[str, ...]
    function: Callable[..., object]
    declared: DeclaredBenchmark
    has_run: bool = False


_registered: list[Registration] = []


def benchmark(
    configs: Iterable[AnyConfig] = ({},),
    *,
    operators: Sequence[str] = (),
    suite: str = "",
    summary: Callable[[list[_lab.Row]], str] | None = None,
    fuzzed: bool = False,
    fuzz_sizes: Sequence[str] = (),
    fuzz_strides: bool = False,
) -> Callable[[_Function], _Function]:
    """Registers `function(case, **attributes)`, which declares a case for each operator and config.

    The operator is by default the function's name, and the suite the first operator. A config may
    also be a plain dict. `summary(rows)` returns lines to print after the table, or in place of its
    rows if the configs are `fuzzed`. The `fuzz` command may give the attributes in `fuzz_sizes` any
    size, and with `fuzz_strides` the operands any strides.
    """
    if callable(configs):
        raise TypeError("benchmark: write @benchmark(), with its parentheses")
    if isinstance(operators, str) or isinstance(fuzz_sizes, str):
        raise TypeError("benchmark: operators and fuzz_sizes are lists of names")
    coder = _AttributeCoder()
    declared_configs = [coder.encoded(config) for config in configs]

    def register(function: _Function) -> _Function:
        def declare(op: str, attributes: dict[str, Value]) -> DeclaredCase:
            _host.begin_case()
            case = Case(op)
            function(case, **coder.decoded(attributes))
            _host.follow_our_threads()
            return case._declared

        names = list(operators) or [function.__name__]
        declared = DeclaredBenchmark(
            suite or names[0],
            names,
            declared_configs,
            declare,
            summary=summary and (lambda rows: summary(rows).rstrip("\n") + "\n"),
            fuzz_sizes=list(fuzz_sizes),
            fuzz_strides=bool(fuzz_strides),
            fuzzed=bool(fuzzed),
        )
        # A notebook's cell that is run again replaces what an earlier `main` has seen of it.
        origin = (function.__module__, function.__qualname__, declared.suite)
        _registered[:] = [one for one in _registered if one.origin != origin or not one.has_run]
        _registered.append(Registration(origin, function, declared))
        return function

    return register


class _AttributeCoder:
    """The lab holds numbers, text and lists of sizes. Other values go through it by name."""

    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], Any] = {}
        self._tuples: set[str] = set()

    def encoded(self, config: AnyConfig) -> DeclaredConfig:
        attributes, tag = split_config(config)
        return DeclaredConfig([(k, self._encoded(k, v)) for k, v in attributes.items()], tag)

    def _encoded(self, name: str, value: Any) -> Value:
        if type(value) in (bool, float) or _is_int64(value):
            return value  # type: ignore[no-any-return]
        if type(value) in (list, tuple) and all(map(_is_int64, value)):
            if type(value) is tuple:
                self._tuples.add(name)
            return list(value)
        text: str = getattr(value, "__name__", None) or stable_text(value)
        first = self._objects.setdefault((name, text), value)
        if first is not value and (type(first) is not type(value) or first != value):
            raise ValueError(f"benchmark: two values of {name} are both named {text!r}")
        return text

    def decoded(self, attributes: dict[str, Value]) -> dict[str, Any]:
        return {name: self._decoded(name, value) for name, value in attributes.items()}

    def _decoded(self, name: str, value: Value) -> Any:
        if isinstance(value, str):
            return (
                self._objects[name, value]
                if (name, value) in self._objects
                else self._new(name, value)
            )
        return tuple(value) if isinstance(value, list) and name in self._tuples else value

    def _new(self, name: str, text: str) -> Any:
        """A value from `--set`: text, or a member of the module that a declared value is from."""
        declared = {known: value for (axis, known), value in self._objects.items() if axis == name}
        for value in declared.values():
            if isinstance(value, str):
                return text
            if type(value).__name__.endswith("DType") and hasattr(value, "kind"):
                return sys.modules["numpy"].dtype(text)
            home = getattr(value, "__module__", None) or type(value).__module__
            member = getattr(sys.modules.get(home), text.rpartition(".")[2], None)
            if type(member) is type(value) and member is not None:
                return member
        raise ValueError(f"{name} has no value named {text}, but has {', '.join(declared)}")


def _is_int64(value: object) -> bool:
    return type(value) is int and abs(value) < 2**63


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command on the registered benchmarks: `bench` by default, `fuzz`, `compare` and so on.

    It raises SystemExit unless all is well. Without `arguments`, a script reads its own command
    line and runs the cases in a second process, which is the script started again. With them, the
    cases run in this process.
    """
    is_script = (
        sys._getframe(1).f_globals is vars(sys.modules["__main__"]) and not sys.flags.inspect
    )
    can_restart = arguments is None and is_script and sys.argv[0] not in ("", "-")
    words = [str(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    if not can_restart and not set(words[:1]) & set(_COMMANDS_WITHOUT_CASES):
        words.append("--in-process")
    for one in _registered:
        one.has_run = True
    run_command(words, benchmarks=[one.declared for one in _registered])


def run_command(
    words: list[str],
    *,
    benchmarks: Sequence[DeclaredBenchmark] = (),
    select: Callable[[_lab.Request], tuple[list[DeclaredBenchmark], str]] | None = None,
    finished: Callable[[Sequence[_lab.Row]], None] | None = None,
    out: io.StringIO | None = None,
) -> None:
    if _lab.is_worker_process() and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # That process ends with no flush.
    with _host.threads_for_rounds():
        status = _lab.run(
            [sys.argv[0] or "python", *words],
            select,
            list(benchmarks),
            finished,
            _host.versions(),
            _host.synchronizer(),
            out or sys.stdout,
            sys.stderr,
        )
    if status != 0:
        raise SystemExit(status)
