"""NumPy's indexing by arrays, and its functions that move elements about or scan them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline import _indexing
from ridgeline._C import Style
from ridgeline._tracing.factories import loose
from ridgeline._tracing.numpy_types import (
    as_array,
    as_result,
    astype,
    convert,
    in_order,
    is_scalar,
    to_operand,
    type_of,
    unsupported,
)
from ridgeline._tracing.placeholders import is_index_array, linked_copy
from ridgeline._tracing.symbols import as_number, is_array, is_symbol, map_leaves, read
from ridgeline._tracing.tracer import current, record

PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
SCANS = {"add": "cumsum", "multiply": "cumprod", "maximum": "cummax", "minimum": "cummin"}


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    return record(name, *args, family="numpy", **kwargs)


def _placeholder(a: Any) -> Any:
    a = as_array(a)
    return a if is_symbol(a) else _call("reshape", a, a.shape)


def _indices(item: Any) -> Any:
    """An array of indices as int64, or a mask. Our operators would take uint8 for a mask."""
    array = as_array(np.zeros(0, int) if isinstance(item, list | tuple) and not item else item)
    if (kind := type_of(array).kind) not in "biu":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    return array if kind == "b" else convert(array, np.dtype(np.int64))


def _flat_or_along(a: Any, axis: Any) -> tuple[Any, Any]:
    """An axis of None stands for the only one of the flattened array."""
    a = _placeholder(a)
    if axis is None or a.ndim == 0:
        a, axis = _call("reshape", a, (-1,)), axis or 0
    return a, np.lib.array_utils.normalize_axis_index(read(as_number(axis)), a.ndim)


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
    places = [
        place
        for place, it in enumerate(items)
        if it is not None and it is not ... and not isinstance(it, slice)
    ]
    if places[-1] - places[0] < len(places):
        return view, selection.arrays
    return _to_front(view, selection.arrays)


def _to_front(view: Any, arrays: list[Any]) -> tuple[Any, list[Any]]:
    dims = [
        dim + i
        for dim, it in enumerate(arrays)
        if it is not None
        for i in range(it.ndim if type_of(it).kind == "b" else 1)
    ]
    moved = _call("movedim", view, dims, list(range(len(dims))))
    return moved, [it for it in arrays if it is not None]


def get_item(a: Any, index: Any) -> Any:
    """The indices' dimensions are outermost in memory, wherever they are in the shape."""
    view, arrays = _resolve(_placeholder(a), index)
    given = [*filter(is_index_array, _indexing.items_of(index))]
    are_ints = all(is_scalar(it) and type_of(it).kind != "b" for it in given)
    if are_ints and len(given) == sum(map(is_array, arrays)) < view.ndim:
        return linked_copy(view, arrays)
    place = next(dim for dim, it in enumerate(arrays) if it is not None)
    result = _call("index", *_to_front(view, arrays))
    if place > 0:
        count = max(it.ndim for it in arrays if it is not None)
        result = _call("movedim", result, list(range(count)), list(range(place, place + count)))
    if result.ndim == 0 and not any(it is ... for it in _indexing.items_of(index)):
        return result._as_scalar()
    return result


def set_item(a: Any, index: Any, value: Any) -> None:
    _call("index_put_", *_resolve(a, index), value)


def _in_mode(indices: Any, size: Any, mode: str) -> Any:
    if mode == "raise":
        return indices
    return (
        _call("remainder", indices, size)
        if mode == "wrap"
        else _call("clamp", indices, 0, size - 1)
    )


def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    a, axis = _flat_or_along(a, axis)
    indices = _in_mode(convert(_indices(indices), np.dtype(np.int64)), a.shape[axis], mode)
    result = _call("contiguous", _call("index", a, [None] * axis + [indices]))
    return as_result(result, "take", type_of(a).newbyteorder("="))


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = _flat_or_along(arr, axis)
    indices = _indices(indices)
    return in_order(_call("take_along_dim", arr, indices, axis), (indices,))


def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None or as_array(indices).ndim != arr.ndim:
        raise unsupported("put_along_axis with these dimensions")
    arr, axis = _flat_or_along(arr, axis)
    arr[tuple(indices if dim == axis else _positions(arr, dim) for dim in range(arr.ndim))] = values


def _positions(a: Any, dim: int) -> Any:
    """Each index of one dimension, in a shape that broadcasts to the array's."""
    sizes = [size if other == dim else 1 for other, size in enumerate(a.shape)]
    return _call("sub", _call("cumsum", _call("expand", as_array(1), sizes), dim), 1)


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    current().ask_for_data(x)  # NumPy itself needs no length.
    weights = None if weights is None else as_array(weights, np.float64)
    return _call(
        "bincount", convert(_indices(x), np.dtype(np.int64)), weights, as_number(minlength)
    )


def at(ufunc: Any, a: Any, index: Any, b: Any) -> None:
    """`np.add.at` and its kin. Here NumPy promotes a Python number as it does an array."""
    if ufunc is not np.subtract and ufunc.__name__ not in SCANS:
        raise unsupported(f"{ufunc.__name__}.at")
    b = as_array(b)
    b = convert(b, ufunc.resolve_dtypes((type_of(a), type_of(b), None))[-1])
    if ufunc is np.subtract:
        ufunc, b = np.add, _call("neg", b)
    if has_arrays(index):
        view, arrays = _resolve(_placeholder(a), index)
    else:
        # The operator needs an array among its indices, so one selects from a new dimension.
        view, arrays = _placeholder(a)._view_at(index)._view_at(None), [as_array(0)]
    _call("numpy::at_", view, arrays, b, ufunc.__name__, style=Style.internal)


def accumulate(ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if ufunc.__name__ not in SCANS:
        raise unsupported(f"{ufunc.__name__}.accumulate")
    a, axis = _flat_or_along(a, axis)
    dtype = ufunc.accumulate(np.ones(1, type_of(a)), dtype=dtype).dtype
    name, values = SCANS[ufunc.__name__], convert(a, dtype)
    if ufunc in (np.maximum, np.minimum):
        return in_order(_call(name, values, axis)[0], (a,))
    if dtype.kind == "b":
        raise unsupported(f"{ufunc.__name__}.accumulate with a result of dtype bool")
    return in_order(_call(name, values, axis, dtype=dtype), (a,))


def _pad_with(array: Any, amounts: list[int], value: Any) -> Any:
    """Our operator takes only a number, so a value that was computed is selected afterwards."""
    value = convert(read(value), type_of(array))
    if not is_array(value):
        return _call("pad", array, amounts, "constant", value)
    is_inside = _call("pad", _call("expand", as_array(True), array.shape), amounts)
    return _call("where", is_inside, _call("pad", array, amounts), value)


def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    array, constant_values = _placeholder(array), to_operand(constant_values)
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
        result = _call("pad", array, amounts, PAD_MODES[mode])
    # As in NumPy, the result is in Fortran's order if only that is the input's.
    is_fortran = not array.is_contiguous() and array.T.is_contiguous()
    return _call("contiguous", result.T).T if is_fortran else _call("contiguous", result)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = _placeholder(a)
    shifts, axes = (list(loose((map_leaves(as_number, it),)) or ()) for it in (shift, axis))
    if axis is None:
        return _call("roll", a, sum(shifts))
    count = max(len(shifts), len(axes))
    shifts, axes = (it * count if len(it) == 1 else it for it in (shifts, axes))
    result = astype(a, type_of(a))
    return _call("copy_", result, _call("roll", a, shifts, axes))


def flip(m: Any, axis: Any = None) -> Any:
    m = _placeholder(m)
    axes = range(m.ndim) if axis is None else read(map_leaves(as_number, axis))
    axes = np.lib.array_utils.normalize_axis_tuple(axes, m.ndim)
    return m[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(m.ndim))]


def _triangle(name: str, m: Any, k: Any = 0) -> Any:
    m = _placeholder(m)
    m = _call("expand", m, (m.shape[0], -1)) if m.ndim == 1 else m
    return _call(name, m, as_number(k))


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if read(n) == 0:
        return a
    a = _placeholder(a)
    axis = np.lib.array_utils.normalize_axis_index(read(as_number(axis)), a.ndim)
    parts = [as_array(it) for it in (prepend, a, append) if it is not None]
    if len(parts) > 1:
        dtype = np.result_type(*map(type_of, parts))
        one = [1 if dim == axis else size for dim, size in enumerate(a.shape)]
        parts = [_call("expand", it, one) if it.ndim == 0 else it for it in parts]
        a = _call("cat", [convert(it, dtype) for it in parts], axis)
    return in_order(_call("diff", a, as_number(n), axis), (a,))


def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    x = _placeholder(x)
    sizes = loose((map_leaves(as_number, window_shape),))
    axes = range(x.ndim) if axis is None else loose((read(map_leaves(as_number, axis)),))
    axes = np.lib.array_utils.normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    for dim, size in zip(axes, sizes, strict=True):
        x = _call("unfold", x, dim, size, 1)
    return x


def _scan(ufunc: Any) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None: accumulate(ufunc, a, axis, dtype)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.take: take,
    np.take_along_axis: take_along_axis,
    np.put_along_axis: put_along_axis,
    np.bincount: bincount,
    np.cumsum: _scan(np.add),
    np.cumprod: _scan(np.multiply),
    np.pad: pad,
    np.roll: roll,
    np.flip: flip,
    np.tril: functools.partial(_triangle, "tril"),
    np.triu: functools.partial(_triangle, "triu"),
    np.diff: diff,
    np.lib.stride_tricks.sliding_window_view: sliding_window_view,
}
