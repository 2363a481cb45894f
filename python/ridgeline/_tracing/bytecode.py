"""What a function's code could do, for the few things that no stand-in sees it do."""

import dis
from collections.abc import Iterable, Iterator
from types import CodeType


def with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def names_in(code: CodeType) -> Iterator[str]:
    """The names of the globals and attributes that it, or a function that it defines, uses."""
    return (name for it in with_inner(code) for name in it.co_names)


def has_instruction(code: CodeType, *names: str) -> bool:
    return any(dis.opmap[name] in it.co_code[::2] for it in with_inner(code) for name in names)


def calls(code: CodeType, name: str) -> bool:
    """Whether a call may begin with this name, or with a dotted one that ends in it."""
    naming = (it for it in with_inner(code) if name in (*it.co_names, *it.co_freevars))
    instructions = [it for inner in naming for it in dis.get_instructions(inner)]

    def starts(chosen: Iterable[dis.Instruction]) -> set[tuple[int | None, int | None]]:
        return {(it.positions.lineno, it.positions.col_offset) for it in chosen if it.positions}

    loads = starts(it for it in instructions if it.opname.startswith("LOAD") and it.argval == name)
    return bool(loads & starts(it for it in instructions if it.opname.startswith("CALL")))
