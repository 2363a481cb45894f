"""The copies of containers that libraries are given, with real things in place of stand-ins.

A change to such a copy, as `heappush` makes, would not reach its original, so it is refused.
"""

import collections
from collections.abc import Iterator
from typing import Any

from ridgeline._tracing.symbols import users_line


def _items_of(container: Any) -> list[Any]:
    return [*container, *(container.values() if isinstance(container, dict) else ())]


def _containers_in(value: Any) -> Iterator[Any]:
    if type(value) in (tuple, list, dict, set, collections.OrderedDict):
        yield value
        for item in _items_of(value):
            yield from _containers_in(item)


class Loans:
    def __init__(self) -> None:
        # Each copy, its items at first, and who got it on which line.
        self._copies: list[tuple[Any, list[Any], str]] = []

    def add(self, borrower: str, originals: Any, given: Any) -> None:
        """`given` is `originals` as the function named `borrower` gets them."""
        own = set(map(id, _containers_in(originals)))
        for it in _containers_in(given):
            if id(it) not in own and type(it) is not tuple:
                self._copies.append((it, _items_of(it), borrower + users_line()))

    def check(self) -> None:
        for container, before, borrower in self._copies:
            if list(map(id, _items_of(container))) != list(map(id, before)):
                raise RuntimeError(
                    f"inside fuse, a {type(container).__name__} cannot be changed through "
                    f"{borrower}; use its own methods"
                )
