"""What a function's code could do, for the few things that no stand-in sees it do."""

import dis
from collections.abc import Iterator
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
