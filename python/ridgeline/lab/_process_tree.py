"""Which program a process belongs to, so that a program's processes can share one results file.

The leader is the first process to import the lab. Its descendants learn of it through
`multiprocessing`, or through the environment if that names a Timer's output.
"""

import multiprocessing
import os
from pathlib import Path
from typing import Any

OUTPUT_VARIABLE = "RIDGELINE_TIMER_OUTPUT"
_LEADER_VARIABLE = "RIDGELINE_TIMER_LEADER"


def _identity(process: int | str) -> str | None:
    """A living process's number and the time of its start, since numbers are used again."""
    try:
        fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return f"{process}-{int(fields[19])}"


def _inheritance() -> dict[str, Any]:
    """What `multiprocessing` hands down to every descendant, under any start method."""
    settings: dict[str, Any] = vars(multiprocessing.current_process())["_config"]
    return settings


def join() -> None:
    """Follows the leader that the environment names for the same output, or else leads."""
    # `_inheriting` is set while a spawned child imports the main module.
    is_starting = hasattr(multiprocessing.current_process(), "_inheriting")
    if is_starting or multiprocessing.parent_process():
        return
    named, _, output = os.environ.get(_LEADER_VARIABLE, "").partition(":")
    follows = output == os.environ.get(OUTPUT_VARIABLE) and named == _identity(named.split("-")[0])
    _inheritance()[_LEADER_VARIABLE] = named if follows else _identity(os.getpid())
    tell_subprocesses()


def tell_subprocesses() -> None:
    if has_leader() and (output := os.environ.get(OUTPUT_VARIABLE)):
        os.environ[_LEADER_VARIABLE] = f"{program()}:{output}"


def has_leader() -> bool:
    """False in the children of a program that has not imported the lab."""
    return _LEADER_VARIABLE in _inheritance()


def is_leader() -> bool:
    return has_leader() and program() == _identity(os.getpid())


def program() -> str:
    """A name that the program's processes share."""
    if has_leader():
        return str(_inheritance()[_LEADER_VARIABLE])
    parent = multiprocessing.parent_process()
    return str(_identity((parent and parent.pid) or os.getppid()))
