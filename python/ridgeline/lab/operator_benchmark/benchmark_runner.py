"""The command line: the flags of `ridgeline bench`, and operator_benchmark's text."""

import argparse
import io
import sys
from collections.abc import Sequence

from ridgeline import _lab
from ridgeline.lab._configs import stable_text
from ridgeline.lab._declared import DeclaredBenchmark, DeclaredConfig
from ridgeline.lab._program import run_command
from ridgeline.lab._results import medians_of_parts
from ridgeline.lab.operator_benchmark._cases import Mode, OperatorCase, list_cases

__all__ = ["main"]

_TRUTH = dict.fromkeys(("yes", "true", "t", "y", "1"), True) | dict.fromkeys(
    ("no", "false", "f", "n", "0"), False
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the tests that the flags select. It raises SystemExit unless all is well."""
    parser = _parser()
    flags, words = parser.parse_known_args(arguments)
    if flags.use_jit and flags.use_compile:
        parser.error("--use-jit and --use-compile exclude each other")
    if flags.help:
        parser.print_help()
        words = ["--help"]
    if flags.forward_only:
        words.append("--forward-only")
    if flags.device != "None":
        words.append(f"--device={flags.device}")
    if not flags.isolate:
        words.append("--in-process")

    run = _Run("JIT" if flags.use_jit else "Compile" if flags.use_compile else "Eager", flags.suite)
    table = io.StringIO()
    try:
        run_command(["bench", *words], select=run.select, finished=run.print_rows, out=table)
    finally:
        print(table.getvalue(), end="", flush=True)


def _parser() -> argparse.ArgumentParser:
    """For the flags that `bench` lacks, or reads in another way."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, usage=argparse.SUPPRESS)

    def spellings(name: str) -> dict[str, None]:
        return dict.fromkeys((f"--{name}", f"--{name.replace('-', '_')}"))

    def truth(text: str) -> bool:
        if text.lower() not in _TRUTH:
            raise argparse.ArgumentTypeError(f"needs true or false, not {text!r}")
        return _TRUTH[text.lower()]

    for name, text in {
        "use-jit": "time forward as TorchScript",
        "use-compile": "time forward under torch.compile",
        "isolate": "run the cases in a second process, which survives a crash",
        "forward-only": argparse.SUPPRESS,
    }.items():
        parser.add_argument(
            *spellings(name), nargs="?", const=True, type=truth, metavar="BOOL", help=text
        )
    parser.add_argument(
        *spellings("benchmark-name"), dest="suite", metavar="NAME", help="the results' suite"
    )
    parser.add_argument("--device", default="None", help=argparse.SUPPRESS)
    parser.add_argument("--framework", help=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="store_true", help=argparse.SUPPRESS)
    return parser


class _Run:
    def __init__(self, mode: Mode, suite: str | None) -> None:
        self._mode = mode
        self._suite = suite
        self._cases: dict[str, OperatorCase] = {}
        self._runs = 1

    def select(self, request: _lab.Request) -> tuple[list[DeclaredBenchmark], str]:
        cases = list_cases(request)
        test_name = request.test_name
        # A forward and a backward case may share a name, which then selects both.
        if named := [case for case in cases if test_name in (case.name, case.row_name)]:
            cases, test_name = named, ""
        # A case may be listed under several tags, and runs once.
        is_any_tag = bool(request.test_name) or request.tag == "all"
        for case in cases:
            if is_any_tag or case.tag == request.tag:
                self._cases.setdefault(case.row_name, case)
        if is_any_tag:
            cases = list(self._cases.values())
        self._runs = request.runs
        if not _lab.is_worker_process():
            _print_heading(request)
        return [self._declared(case) for case in cases], test_name

    def _declared(self, case: OperatorCase) -> DeclaredBenchmark:
        config = DeclaredConfig(
            [(key, stable_text(value)) for key, value in case.attributes.items()],
            case.tag,
            label=case.row_name.removeprefix(case.op).removeprefix("_"),
        )
        return DeclaredBenchmark(
            self._suite or case.op,
            [case.op],
            [config],
            lambda _op, _attributes: case.declare(self._mode),
            backward=case.family.backward,
            foreign_devices=True,
        )

    def print_rows(self, rows: Sequence[_lab.Row]) -> None:
        for row in rows:
            if row.status == "skipped":
                continue
            case = self._cases[row.name]
            inputs = ", ".join(f"{key}: {text}" for key, text in row.attributes).replace("'", "")
            print(f"# Benchmarking PyTorch: {case.op}\n# Mode: {self._mode}")
            print(f"# Name: {case.name}\n# Input: {inputs}")
            if len(rows) > 1:
                print(f"# Threads: {row.threads}, cache: {row.cache}")
            print(*self._outcome(row, case), "", sep="\n", flush=True)

    def _outcome(self, row: _lab.Row, case: OperatorCase) -> list[str]:
        if row.status == "failed":
            return [f"FAILED: {row.message}"]
        what = f"{'Backward' if case.family.backward else 'Forward'} Execution Time (us)"
        if self._runs == 1:
            return [f"{what} : {row.median_seconds * 1e6:.3f}"]
        medians = medians_of_parts(row.times, self._runs)
        return [f"Run: {run}, {what} : {seconds * 1e6:.3f}" for run, seconds in enumerate(medians)]


def _print_heading(request: _lab.Request) -> None:
    rule = f"# {'-' * 40}"
    tag = None if request.test_name else request.tag
    print(f"{rule}\n# PyTorch/Caffe2 Operator Micro-benchmarks\n{rule}\n# Tag : {tag}\n")
    if request.list_operators:
        print("# List of Operators to run:")
    elif request.list_cases:
        print("# List of tests:")
    sys.stdout.flush()
