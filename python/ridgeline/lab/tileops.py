"""Stands in for the benchmark classes of TileOPs. Its tests run under pytest.

`Runner` and `DropoutFwdOp` follow its `benchmarks/api.py` at commit 160e68c. The rest follows the
earlier `benchmarks/benchmark_base.py`, as Moore Threads' fork uses it at commit 53c2903.
"""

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
    "DropoutFwdOp",
    "DropoutOp",
    "FixtureBase",
    "Runner",
    "WorkloadBase",
    "get_backend_name",
]

_Workload = TypeVar("_Workload")
_Test = TypeVar("_Test", bound=Callable[..., object])
_Functors = Mapping[str, Callable[..., object]]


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
        return _time_in_rounds(
            {"profile": functor}, inputs, lambda: (self.calculate_flops(), self.calculate_memory())
        )["profile"]


class Runner:
    """Times an operator beside other implementations of it, and records each.

    `case` is any object with `inputs`, the arguments of every call, and `params`, which name the
    rows. The counts are the (flops, bytes) of `op.eval_roofline()`, if there is such a method.
    """

    def __init__(self, op: Callable[..., object], case: Any) -> None:
        if not isinstance(getattr(case, "inputs", None), tuple | list):
            raise TypeError("Runner: the case needs `inputs`, a tuple of arguments")
        if not isinstance(getattr(case, "params", None), Mapping):
            raise TypeError("Runner: the case needs `params`, a dict that names its rows")
        self.op, self.case = op, case

    def compare(
        self, implementations: _Functors | Callable[..., object]
    ) -> dict[str, dict[str, float]]:
        """Returns what `profile` would for each tag, from rounds in which they take turns.

        The operator's tag is "tileops", and a lone callable's "baseline". No result is checked.
        """
        if not isinstance(implementations, Mapping):
            implementations = {"baseline": implementations}
        functors = {"tileops": self.op, **implementations}
        if "tileops" in implementations:
            raise ValueError('compare: the tag "tileops" is taken by the operator')
        for tag, functor in functors.items():
            if not isinstance(tag, str) or not tag:
                raise TypeError(f"compare: a tag must be a name, not {tag!r}")
            if not callable(functor):
                raise TypeError(f"compare: {tag} must be callable, not a {type(functor).__name__}")
        counts = getattr(self.op, "eval_roofline", lambda: (None, None))
        results = _time_in_rounds(functors, tuple(self.case.inputs), counts)
        # As text, a tensor's (shape, dtype) passes the filter that `record` has for `locals()`.
        params = {key: str(value) for key, value in self.case.params.items()}
        for tag, result in results.items():
            BenchmarkReport.record(getattr(self.op, "__name__", self.op), params, result, tag)
        return results


def _time_in_rounds(
    functors: _Functors,
    inputs: tuple[object, ...],
    counts: Callable[[], tuple[float | None, float | None]],
) -> dict[str, dict[str, float]]:
    """All are credited with the (flops, bytes) of `counts`, or the bytes that the first moves."""
    torch, settings = _host.loaded_torch(), _session.settings
    on_cpu = not any(getattr(array, "is_cuda", False) for array in arrays_in(inputs))
    (first_tag, first), *others = functors.items()
    with torch.no_grad() if torch else contextlib.nullcontext(), _host.threads_for_rounds():
        # These calls raise a functor's own exception, and an operator may learn its counts.
        watched = WatchedCall(first, inputs)
        for _ in range(WATCHED_CALLS):
            watched()
        traffic = watched.traffic()
        del watched  # It holds copies of the inputs.
        flops, memory = counts()
        if memory is not None:
            traffic = traffic_of_total(memory, traffic)
        case = unchecked_case(first_tag, (first, inputs), traffic, round(flops or 0))
        for tag, functor in others:
            functor(*inputs)
            case.implementations += unchecked_case(tag, (functor, inputs), None).implementations
        roof = settings.roof and on_cpu
        rows = _lab.measure(case, settings.min_run_time, settings.cold, roof, _host.synchronizer())

    results: dict[str, dict[str, float]] = {}
    for tag, row in zip(functors, rows, strict=True):
        if row.status == "failed":
            raise RuntimeError(f"{tag}: {row.message}")
        results[tag] = result = _Profile(latency_ms=row.median_seconds * 1e3)
        result.row = row
        if flops is not None:
            result["tflops"] = flops / row.median_seconds / 1e12
        if memory is not None:
            result["bandwidth_tbs"] = memory / row.median_seconds / 1e12
        if not math.isnan(row.fraction_of_roof):
            result["fraction_of_roof"] = row.fraction_of_roof
    return results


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
        seed: int | None = 0,
        training: bool = True,
        kernel_map: object = None,
        tune: bool = False,
    ) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p must be from 0 to 1, not {p}")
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


class DropoutFwdOp(DropoutOp):
    """Ridgeline's dropout, for any size and dtype.

    Without `seed`, each call draws a mask from Ridgeline's generator. `target` has no effect.
    """

    def __init__(
        self,
        p: float = 0.5,
        training: bool = True,
        *,
        inplace: bool = False,
        seed: int | None = None,
        target: object = None,
    ) -> None:
        super().__init__(p=p, seed=seed, training=training)
        self.inplace = inplace
        self._last_input: tuple[Sequence[int], Any] | None = None

    def forward(self, x: Any) -> Any:
        if self.inplace:
            result = ridgeline.dropout_(x, self.p, self.training, seed=self.seed)
        else:
            result = super().forward(x)
        self._last_input = x.shape, x.dtype
        return result

    def eval_roofline(self) -> tuple[int, int]:
        """The operations and bytes of the last call."""
        if self._last_input is None:
            raise RuntimeError("DropoutFwdOp: eval_roofline needs a call first")
        shape, dtype = self._last_input
        count, is_idle = math.prod(shape), self.p == 0 or not self.training
        moved = 0 if is_idle and self.inplace else 2 * count * dtype.itemsize
        return 0 if is_idle else count, moved
