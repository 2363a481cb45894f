"""What a function's code could do, for the few things that no stand-in sees it do."""

import dis
from collections.abc import Iterable, Iterator
from types import CodeType


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def names_in(code: CodeType) -> Iterator[str]:
    """Those of its globals and attributes, and of the functions that it defines."""
    return (name for it in _with_inner(code) for name in it.co_names)


def has_instruction(code: CodeType, *names: str) -> bool:
    return any(dis.opmap[name] in it.co_code[::2] for it in _with_inner(code) for name in names)


def calls(code: CodeType, name: str) -> bool:
    """Whether a call may begin with this name, or with a dotted one that ends in it."""
    naming = (it for it in _with_inner(code) if name in (*it.co_names, *it.co_freevars))
    instructions = [step for it in naming for step in dis.get_instructions(it)]

    def starts(steps: Iterable[dis.Instruction]) -> set[tuple[int | None, int | None]]:
        return {(it.positions.lineno, it.positions.col_offset) for it in steps if it.positions}

    loads = starts(it for it in instructions if it.opname.startswith("LOAD") and it.argval == name)
    return bool(loads & starts(it for it in instructions if it.opname.startswith("CALL")))
