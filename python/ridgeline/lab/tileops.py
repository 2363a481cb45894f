"""Stands in for the benchmark classes of TileOPs. Its tests run under pytest."""

import abc
import contextlib
import importlib
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import ridgeline
from ridgeline import _lab
from ridgeline.lab import _host, _results, _session
from ridgeline.lab._arrays import arrays_in
from ridgeline.lab._declared import traffic_of_total, unchecked_case
from ridgeline.lab._traffic import WATCHED_CALLS, WatchedCall

__all__ = [
    "BenchmarkBase",
    "BenchmarkReport",
    "DropoutOp",
    "FixtureBase",
    "WorkloadBase",
    "get_backend_name",
]

_Workload = TypeVar("_Workload")
_Test = TypeVar("_Test", bound=Callable[..., object])


def get_backend_name() -> str:
    """The device for inputs: "cuda" if Ridgeline and any loaded PyTorch can use one, or "cpu"."""
    torch = _host.loaded_torch()
    has_gpu = ridgeline.cuda.is_available() and (not torch or torch.cuda.is_available())
    return "cuda" if has_gpu else "cpu"


class WorkloadBase(abc.ABC):
    """A case's parameters, and the making of its inputs."""

    @abc.abstractmethod
    def gen_inputs(self) -> tuple[Any, ...]: ...


class _Profile(dict[str, float]):
    """What `profile` returns, with the whole row for `record`."""

    row: _lab.Row


class BenchmarkBase(abc.ABC, Generic[_Workload]):
    """Times callables on a workload."""

    def __init__(self, workload: _Workload) -> None:
        self.workload = workload

    @abc.abstractmethod
    def calculate_flops(self) -> float | None:
        """The operations in one call, or None."""

    @abc.abstractmethod
    def calculate_memory(self) -> float | None:
        """The bytes that one call reads and writes, or None."""

    def profile(self, functor: Callable[..., object], *inputs: object) -> dict[str, float]:
        """Times `functor(*inputs)`, with gradients off, in rounds with its roof.

        Returns `latency_ms`, and as far as the counts are known `tflops`, `bandwidth_tbs` and
        `fraction_of_roof`.
        """
        torch, settings = _host.loaded_torch(), _session.settings
        on_cpu = not any(getattr(array, "is_cuda", False) for array in arrays_in(inputs))
        with torch.no_grad() if torch else contextlib.nullcontext(), _host.threads_for_rounds():
            # These calls raise the functor's own exception, and an operator may learn its counts.
            watched = WatchedCall(functor, inputs)
            for _ in range(WATCHED_CALLS):
                watched()
            traffic = watched.traffic()
            del watched  # It holds copies of the inputs.
            flops, memory = self.calculate_flops(), self.calculate_memory()
            if memory is not None:
                traffic = traffic_of_total(memory, traffic)
            (row,) = _lab.measure(
                unchecked_case("profile", (functor, inputs), traffic, round(flops or 0)),
                settings.min_run_time,
                settings.cold,
                settings.roof and on_cpu,
                _host.synchronizer(),
            )
        if row.status == "failed":
            raise RuntimeError(f"profile: {row.message}")

        result = _Profile(latency_ms=row.median_seconds * 1e3)
        result.row = row
        if flops is not None:
            result["tflops"] = flops / row.median_seconds / 1e12
        if memory is not None:
            result["bandwidth_tbs"] = memory / row.median_seconds / 1e12
        if not math.isnan(row.fraction_of_roof):
            result["fraction_of_roof"] = row.fraction_of_roof
        return result


class BenchmarkReport:
    """The results so far. The pytest plug-in writes them when the session ends."""

    @staticmethod
    def record(
        op_or_name: object,
        params: Mapping[str, object],
        result: Mapping[str, float],
        tag: str = "tileops",
    ) -> None:
        """Files a result under an operator, its parameters and a tag for the implementation.

        `params` may be `locals()`: only numbers, text, dtypes and lists of those name the case. A
        result that is not from `profile` needs `latency_ms`.
        """
        if isinstance(result, _Profile):
            row = _lab.Row(result.row)
        else:
            row = _lab.Row()
            row.times, row.iterations = [result["latency_ms"] / 1e3], 1
            row.threads = ridgeline.get_num_threads()
        row.suite = row.op = (
            op_or_name if isinstance(op_or_name, str) else type(op_or_name).__name__
        )
        row.attributes = [
            (key, str(value))
            for key, value in params.items()
            if key.isidentifier() and not key.startswith("_") and _is_parameter(value)
        ]
        parts = [key + text.replace(" ", "") for key, text in row.attributes]
        row.name = "_".join([row.op, *parts])
        row.implementation = tag
        _session.rows.append(row)
        _session.settings.on_record(row)

    @staticmethod
    def dump(path: _results.AnyPath) -> None:
        """Writes Markdown, unless the suffix is .json, .csv or .html. With no results, nothing."""
        if _session.rows and not _session.settings.defers_dump(Path(path).absolute()):
            outputs = _results.Outputs([path], _lab.Format.markdown)
            _results.write_now(outputs, _session.rows, _session.settings.is_cut_short())

    @staticmethod
    def clear() -> None:
        _session.rows.clear()


def _is_parameter(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | str) for item in value)
    return isinstance(value, int | float | str) or type(value).__name__.lower().endswith("dtype")


class _Parametrizing(type):
    def __call__(cls, test: _Test) -> _Test:
        pytest = importlib.import_module("pytest")
        for names, values in reversed(cls.get_params()):  # type: ignore[attr-defined]
            test = pytest.mark.parametrize(names, values)(test)
        return test


class FixtureBase(metaclass=_Parametrizing):
    """A subclass is a decorator, which gives a test each (names, values) of `PARAMS`, crossed."""

    PARAMS: ClassVar[Sequence[tuple[str, Sequence[Any]]]] = ()

    if TYPE_CHECKING:

        def __new__(cls, test: Callable[..., Any]) -> Any: ...

    @classmethod
    def get_params(cls) -> Sequence[tuple[str, Sequence[Any]]]:
        return cls.PARAMS


class DropoutOp:
    """Ridgeline's dropout, with the same mask on every call.

    It returns a copy if `p` is 0 or `training` is false. It refuses an input whose size or dtype is
    not the one given here. `kernel_map` and `tune` have no effect.
    """

    def __init__(
        self,
        N_total: int | None = None,
        dtype: object = None,
        p: float = 0.5,
        seed: int = 0,
        training: bool = True,
        kernel_map: object = None,
        tune: bool = False,
    ) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"DropoutOp: p must be from 0 to 1, not {p}")
        if N_total is not None and not isinstance(N_total, numbers.Integral):
            raise TypeError(f"DropoutOp: N_total must be a number of elements, not {N_total!r}")
        self.N_total, self.dtype = N_total, dtype
        self.p, self.seed, self.training = p, seed, training

    def forward(self, x: Any) -> Any:
        if self.dtype is not None and x.dtype is not self.dtype:
            expected, actual = _lab.dtype_name(self.dtype), _lab.dtype_name(x.dtype)
            if actual != expected:
                raise ValueError(f"DropoutOp: expected {expected}, got {actual}")
        if self.N_total is not None and math.prod(x.shape) != self.N_total:
            raise ValueError(
                f"DropoutOp: expected {self.N_total} elements, got {math.prod(x.shape)}"
            )
        if self.p == 0 or not self.training:
            return ridgeline.clone(x)
        return ridgeline.dropout(x, self.p, True, seed=self.seed)

    def __call__(self, x: Any) -> Any:
        return self.forward(x)
