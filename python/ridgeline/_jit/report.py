"""The text of `explain`, from the log of one call."""

import collections
import linecache
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ridgeline import _C

# The calls that Python's syntax makes, by their names in the module `operator`.
SYNTAX = {
    **dict(add="+", sub="-", mul="*", truediv="/", floordiv="//", mod="%", pow="**", matmul="@"),
    **dict(and_="&", or_="|", xor="^", lshift="<<", rshift=">>", neg="-", pos="+", invert="~"),
    **dict(lt="<", le="<=", eq="==", ne="!=", gt=">", ge=">="),
    **dict(getitem="indexing", setitem="assignment", truth="bool", contains="in"),
}
SYNTAX |= {f"i{name.rstrip('_')}": f"{sign}=" for name, sign in [*SYNTAX.items()][:13]}


class Entry(NamedTuple):
    """`Session::log` writes these.

    - "fused": `subject` is the function of a call that was recorded.
    - "numpy": NumPy made that call, for the reason `detail`.
    - "suspended": all pending work ran before the callable `subject`, or for that reason.
    - "kernel": it ran `subject` operations, for which NumPy and we move the bytes in `detail`.
    """

    kind: str
    place: tuple[str, int] | None  # None once the function has returned
    subject: Any
    detail: Any


def _name_of(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if getattr(function, "__module__", None) == "_operator":
        return SYNTAX.get(name, name)
    receiver = getattr(function, "__self__", None)
    return f"{receiver.__name__}.{name}" if isinstance(receiver, np.ufunc) else name


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"


def _distinct(items: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(items)]


def _remarks(entries: list[Entry]) -> list[str]:
    """What happened on one line, however often it ran."""
    kinds = collections.defaultdict(list)
    for entry in entries:
        kinds[entry.kind].append(entry)
    remarks = []
    if fused := _distinct(_name_of(it.subject) for it in kinds["fused"]):
        remarks.append(f"fused: {', '.join(fused)}")
    for reason in _distinct(it.detail for it in kinds["numpy"]):
        names = _distinct(_name_of(it.subject) for it in kinds["numpy"] if it.detail == reason)
        remarks.append(f"NumPy: {', '.join(names)} ({reason})")
    remarks += _distinct(
        f"stops deferring: {it if isinstance(it, str) else _name_of(it) + ' needs plain arrays'}"
        for it in (entry.subject for entry in kinds["suspended"])
    )
    if kernels := kinds["kernel"]:
        operations = _counted(sum(it.subject for it in kernels), "operation")
        remarks.append(f"runs {_counted(len(kernels), 'kernel')} for {operations}")
    return remarks


def _summary(entries: list[Entry]) -> str:
    counts = collections.Counter(it.kind for it in entries)
    theirs, ours = (sum(it.detail[i] for it in entries if it.kind == "kernel") for i in (0, 1))
    if not entries:
        return (
            "nothing fused, since no operation met an array that jit may defer\n"
            "Pass plain ndarrays as arguments. Arrays in attributes or globals, complex ones, "
            "subclasses and pandas' objects stay with NumPy."
        )
    left = f"{_counted(counts['numpy'], 'operation')} left to NumPy"
    if not counts["kernel"]:
        return f"nothing fused, {left}"
    change = f"saves {_megabytes(theirs - ours)}" if ours <= theirs else "saves nothing"
    return (
        f"{_counted(counts['fused'], 'operation')} fused into "
        f"{_counted(counts['kernel'], 'kernel')}, {left}\n"
        f"Kernels move {_megabytes(ours)} where NumPy moves {_megabytes(theirs)}, which {change}."
    )


def explain(jitted: _C.Jitted, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    values = (*args, *kwargs.values())
    copies = {id(it): it.copy("K") for it in values if isinstance(it, np.ndarray)}
    log: list[Any] = []
    jitted._run_logged(log, tuple(copies.get(id(it), it) for it in values), tuple(kwargs))
    entries = [Entry(*it) for it in log]
    places = collections.defaultdict(list)
    for entry in entries:
        places[entry.place].append(entry)
    lines = [f"{jitted.__name__}: {_summary(entries)}"]
    for place, its_entries in places.items():
        if place is None:
            lines.append("on return")
        else:
            source = linecache.getline(*place).strip()
            lines.append(f"{os.path.basename(place[0])}:{place[1]}  {source}".rstrip())
        lines += (f"    {it}" for it in _remarks(its_entries))
    return "\n".join(lines)
