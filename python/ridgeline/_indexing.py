"""Indexing by arrays and lists, for tensors and placeholders alike."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from ridgeline import _C


class Selection(NamedTuple):
    """An index as a basic one, which gives a view, and the arrays that then index that view."""

    basic: tuple[Any, ...]
    arrays: list[Any]  # as the operator `index` takes them

    @property
    def dims(self) -> list[int]:
        """Those of the view that the arrays index."""
        return [dim for dim, it in enumerate(self.arrays) if it is not None]


def items_of(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_mask(array: Any) -> bool:
    return str(array.dtype).endswith(("bool", "uint8"))


def select(items: tuple[Any, ...], rank: int, is_array: Callable[[Any], bool]) -> Selection:
    def width(item: Any) -> int:
        """How many of the tensor's dimensions the item takes."""
        if item is None or item is ...:
            return 0
        return int(item.ndim) if is_array(item) and is_mask(item) else 1

    skipped = rank - sum(map(width, items))
    basic: list[Any] = []
    arrays: list[Any] = []
    for item in items:
        if is_array(item):
            basic += [slice(None)] * width(item) or [None]
            arrays += [item if width(item) else item[None]] + [None] * (width(item) - 1)
        else:
            basic.append(item)
            arrays += [None] * (skipped if item is ... else item is None or isinstance(item, slice))
    while arrays[-1] is None:
        arrays.pop()
    return Selection(tuple(basic), arrays)


def to_array(item: Any) -> Any:
    """A list of ints or bools as a tensor."""
    return _C.tensor(None if len(item) else _C.int64, None, item)


def with_arrays(index: Any, convert: Callable[[Any], Any] = to_array) -> tuple[Any, ...]:
    """The items of an index, with arrays in place of lists."""
    return tuple(convert(it) if isinstance(it, list | tuple) else it for it in items_of(index))


def refuse_list_of_sequences(index: Any) -> None:
    if isinstance(index, list) and any(
        isinstance(it, list | tuple) or getattr(it, "ndim", 0) > 0 for it in index
    ):
        raise TypeError("index: PyTorch reads a list of sequences as a tuple; write the tuple")


def _is_array(item: Any) -> bool:
    return _C.family_of(item) is not None


def _resolve(tensor: _C.Tensor, index: Any) -> tuple[Any, list[Any]]:
    """A view, and the arrays that index it. As in PyTorch, a 0-dim integer counts as an int."""
    refuse_list_of_sequences(index)
    items = tuple(
        operator.index(it) if _is_array(it) and it.ndim == 0 and not is_mask(it) else it
        for it in with_arrays(index)
    )
    if not any(map(_is_array, items)):
        return tensor[items], []
    basic, arrays = select(items, tensor.ndim, _is_array)
    return tensor[basic], arrays


def get_item(tensor: _C.Tensor, index: Any) -> Any:
    view, arrays = _resolve(tensor, index)
    return view.index(arrays) if arrays else view


def set_item(tensor: _C.Tensor, index: Any, value: Any) -> None:
    view, arrays = _resolve(tensor, index)
    if not arrays:
        view[...] = value
    elif _is_array(value) and value.ndim == 0:
        view.index_put_(arrays, _C.functions["to"](value, view.dtype))
    else:
        view.index_put_(arrays, value)
