"""NumPy's indexing by arrays, and its functions that move elements about."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline import _indexing
from ridgeline._C import Style
from ridgeline._tracing.factories import loose
from ridgeline._tracing.numpy_joins import concatenate
from ridgeline._tracing.numpy_types import (
    as_array,
    as_placeholder,
    astype,
    axis_index,
    convert,
    copy_in,
    emit,
    in_byte_order,
    in_order,
    is_fortran,
    is_scalar,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.placeholders import is_index_array, linked_copy
from ridgeline._tracing.symbols import MISSING, as_number, is_array, map_leaves, read
from ridgeline._tracing.tracer import current

PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _indices(item: Any) -> Any:
    """An array of indices as int64, or a mask. Our operators would take uint8 for a mask."""
    array = as_array(np.zeros(0, int) if isinstance(item, list | tuple) and not item else item)
    if (kind := type_of(array).kind) not in "biu":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    return array if kind == "b" else convert(array, np.dtype(np.int64))


def flat_or_along(a: Any, axis: Any) -> tuple[Any, Any]:
    """An axis of None stands for the only one of the flattened array."""
    a = as_placeholder(a)
    if axis is None or a.ndim == 0:
        flat = emit("reshape", a, (-1,))
        a, axis = in_byte_order(flat, type_of(a)), axis or 0
    return a, axis_index(axis, a.ndim)


def is_position(item: Any) -> bool:
    """Whether an item of an index is an int or an array."""
    return item is not None and item is not ... and not isinstance(item, slice)


def has_arrays(index: Any) -> bool:
    items = _indexing.items_of(index)
    return any(is_index_array(it) or isinstance(it, list | tuple) for it in items)


def _resolve(a: Any, index: Any) -> tuple[Any, list[Any]]:
    """A view, and the arrays that index it. Their dimensions come first if anything stands between
    two of them, and for that NumPy counts an int as an array."""
    items = _indexing.with_arrays(index, _indices)
    items = tuple(_indices(it) if is_index_array(it) else it for it in items)
    selection = _indexing.select(items, a.ndim, is_index_array)
    view = a._view_at(selection.basic)
    places = [place for place, it in enumerate(items) if is_position(it)]
    if places[-1] - places[0] < len(places):
        return view, selection.arrays
    return _to_front(view, selection.arrays)


def _indexed_dims(arrays: list[Any]) -> dict[int, Any]:
    """Each dimension that an array indexes, with its size in that array if that is a mask."""
    return {
        dim + i: size
        for dim, it in enumerate(arrays)
        if it is not None
        for i, size in enumerate(it.shape if type_of(it).kind == "b" else (None,))
    }


def _to_front(view: Any, arrays: list[Any]) -> tuple[Any, list[Any]]:
    dims = list(_indexed_dims(arrays))
    moved = emit("movedim", view, dims, list(range(len(dims))))
    return moved, [it for dim, it in enumerate(arrays) if dim in dims]


def _select(view: Any, indices: list[Any]) -> Any:
    """Where an index selects more than one element, NumPy ignores the indices' order in memory. It
    puts the blocks in C order, and lays out each like a copy of the first."""
    result, count = emit("index", view, indices), len(indices)
    if result.ndim < 3 and all(it.ndim < 2 for it in indices):
        return result
    if math.prod(view.shape[count:]) == 1 or 0 in view.shape[:count]:
        return result
    return in_order(result, (copy_in("K", view._view_at((0,) * count)),))


def get_item(a: Any, index: Any) -> Any:
    """The indices' dimensions are outermost in memory, wherever they are in the shape."""
    view, arrays = _resolve(as_placeholder(a), index)
    given = [*filter(is_index_array, _indexing.items_of(index))]
    are_ints = all(is_scalar(it) and type_of(it).kind != "b" for it in given)
    if are_ints and len(given) == sum(map(is_array, arrays)) < view.ndim:
        return linked_copy(view, arrays)
    place = next(dim for dim, it in enumerate(arrays) if it is not None)
    result = _select(*_to_front(view, arrays))
    if place > 0:
        count = max(it.ndim for it in arrays if it is not None)
        result = emit("movedim", result, list(range(count)), list(range(place, place + count)))
    if result.ndim == 0 and not any(it is ... for it in _indexing.items_of(index)):
        return result._as_scalar()
    return in_byte_order(result, type_of(a))


def _under_masks(view: Any, arrays: list[Any]) -> Any:
    """NumPy lets a mask's dimension of size 0 stand for one of any size."""
    for dim, size in _indexed_dims(arrays).items():
        if size is not None and size == 0:
            view = emit("narrow", view, dim, 0, 0)
    return view


def set_item(a: Any, index: Any, value: Any) -> None:
    first, *others = _indexing.items_of(index)
    is_whole_mask = is_array(first) and type_of(first).kind == "b" and first.ndim == a.ndim
    if is_whole_mask and not others and value.ndim > 1:
        raise TypeError("what is assigned through a mask must have at most one dimension")
    view, arrays = _resolve(a, index)
    emit("index_put_", _under_masks(view, arrays), arrays, value)


def _in_mode(indices: Any, size: Any, mode: str) -> Any:
    if mode == "raise":
        return indices
    return (
        emit("remainder", indices, size) if mode == "wrap" else emit("clamp", indices, 0, size - 1)
    )


def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    a, axis = flat_or_along(a, axis)
    indices = _in_mode(convert(_indices(indices), np.dtype(np.int64)), a.shape[axis], mode)
    result = emit("contiguous", emit("index", a, [None] * axis + [indices]))
    return result._as_scalar() if result.ndim == 0 else in_byte_order(result, type_of(a))


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    if not is_array(indices) or (axis is not None and arr.ndim == 0):
        raise unsupported("take_along_axis with these arguments")
    arr, axis = flat_or_along(arr, axis)
    indices = _indices(indices)
    result = in_order(emit("take_along_dim", arr, indices, axis), (indices,))
    return in_byte_order(result, type_of(arr))


def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None or as_array(indices).ndim != arr.ndim:
        raise unsupported("put_along_axis with these dimensions")
    arr, axis = flat_or_along(arr, axis)
    arr[tuple(indices if dim == axis else _positions(arr, dim) for dim in range(arr.ndim))] = values


def _positions(a: Any, dim: int) -> Any:
    """Each index of one dimension, in a shape that broadcasts to the array's."""
    sizes = [size if other == dim else 1 for other, size in enumerate(a.shape)]
    return emit("sub", emit("cumsum", emit("expand", as_array(1), sizes), dim), 1)


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    current().ask_for_data(x)  # NumPy itself needs no length.
    weights = None if weights is None else as_array(weights, np.float64)
    return emit("bincount", convert(_indices(x), np.dtype(np.int64)), weights, as_number(minlength))


def at(ufunc: Any, a: Any, index: Any, b: Any) -> None:
    """`np.add.at` and its kin. Here NumPy promotes a Python number as it does an array."""
    if ufunc not in (np.add, np.subtract, np.multiply, np.maximum, np.minimum):
        raise unsupported(f"{ufunc.__name__}.at")
    b = as_array(b)
    b = convert(b, ufunc.resolve_dtypes((type_of(a), type_of(b), None))[-1])
    if ufunc is np.subtract:
        ufunc, b = np.add, emit("neg", b)
    if has_arrays(index):
        view, arrays = _resolve(as_placeholder(a), index)
    else:
        # The operator needs an array among its indices, so one selects from a new dimension.
        view, arrays = as_placeholder(a)._view_at(index)._view_at(None), [as_array(0)]
    emit("numpy::at_", view, arrays, b, ufunc.__name__, style=Style.internal)


def _pad_with(array: Any, amounts: list[int], value: Any) -> Any:
    """Our operator takes only a number, so a value that was computed is selected afterwards."""
    value = convert(read(value), type_of(array))
    if not is_array(value):
        return emit("pad", array, amounts, "constant", value)
    is_inside = emit("pad", emit("expand", as_array(True), array.shape), amounts)
    return emit("where", is_inside, emit("pad", array, amounts), value)


def _extend(array: Any, amounts: list[int], mode: str) -> Any:
    """Our operator takes three dimensions at most, so any others then take their place."""
    result = emit("pad", array, amounts[:6], mode)
    if len(amounts) <= 6:
        return result
    first, last = [0, 1, 2], [-3, -2, -1]
    result = _extend(emit("movedim", result, last, first), amounts[6:], mode)
    return emit("movedim", result, first, last)


def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = MISSING
) -> Any:
    if constant_values is MISSING:
        constant_values = 0
    elif mode != "constant":
        raise ValueError(f"the mode {mode!r} takes no constant_values")
    array, constant_values = as_placeholder(array), to_operand(constant_values)
    if mode not in PAD_MODES or getattr(constant_values, "ndim", 0) > 0:
        raise unsupported(f"pad with mode {mode!r} and these values")
    widths = np.broadcast_to(read(map_leaves(as_number, pad_width)), (array.ndim, 2))
    if widths.dtype.kind != "i" or (widths < 0).any():
        raise ValueError("pad_width must hold ints of 0 or more")
    amounts = widths[::-1].ravel().tolist()
    while amounts[-2:] == [0, 0]:
        del amounts[-2:]
    if mode == "constant":
        result = _pad_with(array, amounts, as_number(constant_values))
    else:
        result = _extend(array, amounts, PAD_MODES[mode])
    # As in NumPy, the result is in Fortran's order if only that is the input's.
    return in_byte_order(copy_in("F" if is_fortran(array) else "C", result), type_of(array))


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_placeholder(a)
    shifts, axes = (list(loose((map_leaves(as_number, it),)) or ()) for it in (shift, axis))
    if axis is None:
        return in_byte_order(copy_in("C", emit("roll", a, sum(shifts))), type_of(a))
    count = max(len(shifts), len(axes))
    shifts, axes = (it * count if len(it) == 1 else it for it in (shifts, axes))
    result = astype(a, type_of(a))
    return emit("copy_", result, emit("roll", a, shifts, axes))


def _triangle(name: str, m: Any, k: Any = 0) -> Any:
    m = as_placeholder(m)
    m = emit("expand", m, (m.shape[0], -1)) if m.ndim == 1 else m
    # NumPy selects by a mask of the last two dimensions, which has its say in the order.
    mask = copy_in("C", emit("expand", as_array(True), m.shape[-2:]))
    return in_order(emit(name, m, as_number(k)), (mask, m))


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = MISSING, append: Any = MISSING) -> Any:
    if read(n) == 0:
        return a
    a = as_placeholder(a)
    axis = axis_index(axis, a.ndim)
    parts = [as_array(it) for it in (prepend, a, append) if it is not MISSING]
    if len(parts) > 1:
        one = [1 if dim == axis else size for dim, size in enumerate(a.shape)]
        parts = [emit("expand", it, one) if it.ndim == 0 else it for it in parts]
        a = concatenate(parts, axis)
    return in_order(emit("diff", a, as_number(n), axis), (a,))


def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    x = as_placeholder(x)
    sizes = loose((map_leaves(as_number, window_shape),))
    axes = range(x.ndim) if axis is None else loose((read(map_leaves(as_number, axis)),))
    axes = np.lib.array_utils.normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    for dim, size in zip(axes, sizes, strict=True):
        x = emit("unfold", x, dim, size, 1)
    return x


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.take: take,
    np.take_along_axis: take_along_axis,
    np.put_along_axis: put_along_axis,
    np.bincount: bincount,
    np.pad: pad,
    np.roll: roll,
    np.tril: functools.partial(_triangle, "tril"),
    np.triu: functools.partial(_triangle, "triu"),
    np.diff: diff,
    np.lib.stride_tricks.sliding_window_view: sliding_window_view,
}
