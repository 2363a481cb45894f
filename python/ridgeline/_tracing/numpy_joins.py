"""NumPy's functions that put arrays, or copies of one, together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline._tracing.factories import loose
from ridgeline._tracing.numpy_types import (
    as_native,
    as_placeholder,
    astype,
    axis_index,
    convert,
    copy_in,
    emit,
    is_scalar,
    require_target,
    type_of,
    unsupported,
)
from ridgeline._tracing.numpy_views import at_least, expand_dims, reshape
from ridgeline._tracing.symbols import as_number


def _parts(arrays: Any) -> list[Any]:
    if not isinstance(arrays, list | tuple) or not arrays:
        raise unsupported("joining of anything but a list or a tuple of arrays")
    return [*map(as_placeholder, arrays)]


def _is_row_major(a: Any) -> bool:
    """Whether no stride is longer than one before it. Placeholders hide their strides, but a copy
    that keeps their order shows it, and is never computed."""
    return bool(astype(a, type_of(a)).is_contiguous())


def _goes_outside(parts: list[Any], dim: int, other: int) -> bool | None:
    """Whether all the parts that move along both dimensions take longer steps along `dim`. None if
    no part does."""
    verdict = None
    for part in parts:
        if part.shape[dim] != 1 and part.shape[other] != 1:
            plane = emit("movedim", part, (other, dim), (0, 1))._view_at(
                (..., *[0] * (part.ndim - 2))
            )
            if _is_row_major(plane):
                return False
            verdict = True
    return verdict


def _order_of_join(parts: list[Any]) -> list[int]:
    """The result's dimensions from the outermost in memory. NumPy sorts them from that end, unlike
    for a ufunc, so dimensions of size 1 end up elsewhere."""
    order = [*range(parts[0].ndim)]
    if len(order) < 2 or all(map(_is_row_major, parts)):
        return order
    if any(part.size == 0 for part in parts):
        raise unsupported("concatenate of an empty array and one that is not in C's order")
    for dim in range(1, len(order)):
        place = dim
        for earlier in reversed(range(dim)):
            if (is_outside := _goes_outside(parts, dim, order[earlier])) is False:
                break
            place = earlier if is_outside else place
        order.insert(place, order.pop(dim))
    return order


def _write_in_turn(parts: list[Any], axis: int, out: Any) -> Any:
    """As in NumPy, a part that views `out` shows what was written before it."""
    if emit("cat", [convert(it, type_of(out)) for it in parts], axis).shape != out.shape:
        raise ValueError("out has the wrong shape")
    start = 0
    for part in parts:
        place = emit("narrow", out, axis, start, part.shape[axis])
        emit("copy_", place, convert(part, type_of(out)))
        start += part.shape[axis]
    return out


def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = _parts(arrays)
    if axis is None:
        if out is not None or any(map(is_scalar, arrays)):
            raise unsupported("concatenate over no axis, of scalars or with an out,")
        parts, axis = [reshape(it, -1) for it in parts], 0
    axis = axis_index(axis, parts[0].ndim)
    if any(it.ndim != parts[0].ndim for it in parts):
        raise ValueError("the arrays must have the same number of dimensions")
    if out is not None:
        require_target(out)
        if dtype is not None:
            raise TypeError("concatenate takes either out or dtype")
        dtype = type_of(out)
    dtype = np.result_type(*map(type_of, parts)) if dtype is None else np.dtype(dtype)
    if not dtype.isnative or not all(np.can_cast(type_of(it), dtype, casting) for it in parts):
        raise unsupported(f"concatenate to {dtype} by the rule {casting!r}")
    if out is not None:
        return _write_in_turn(parts, axis, out)
    order = _order_of_join(parts)
    turned = [emit("permute", convert(it, dtype), order) for it in parts]
    joined = emit("cat", turned, order.index(axis))
    # Of four or five dimensions, our operator may put the channels last.
    joined = copy_in("C", joined) if len(order) > 3 else joined
    return emit("permute", joined, np.argsort(order).tolist())


def stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = _parts(arrays)
    axis = axis_index(axis, parts[0].ndim + 1)
    parts = [expand_dims(it, axis) for it in parts]
    return concatenate(parts, axis, out, dtype=dtype, casting=casting)


def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    parts = [at_least(1, it) for it in _parts(tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting)


def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return concatenate([at_least(2, it) for it in _parts(tup)], dtype=dtype, casting=casting)


def column_stack(tup: Any) -> Any:
    return concatenate([it if it.ndim > 1 else at_least(2, it).T for it in _parts(tup)], 1)


def tile(A: Any, reps: Any) -> Any:
    a, counts = as_native(A), [*map(as_number, loose((reps,)))]
    if not all(isinstance(it, int | np.integer) for it in counts):
        raise unsupported("tile with counts that are no ints")
    if any(it != 1 for it in counts):
        return emit("tile", a, counts)
    return copy_in("K", a._view_at((*[None] * (len(counts) - a.ndim), ...)))


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, repeats = as_native(a), as_number(repeats)
    if not isinstance(repeats, int | np.signedinteger):
        raise unsupported("repeat with a count that is no int")
    return emit("repeat_interleave", a, repeats, None if axis is None else axis_index(axis, a.ndim))


def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    if not copy or indexing not in ("xy", "ij"):
        raise unsupported("meshgrid with these options")
    dims = [*range(len(xi))]
    if indexing == "xy":
        dims[:2] = dims[1::-1]
    lines = [
        reshape(as_native(x), [-1 if it == dim else 1 for it in range(len(xi))])
        for x, dim in zip(xi, dims, strict=True)
    ]
    shape = [lines[dims.index(dim)].shape[dim] for dim in range(len(xi))]
    return tuple(copy_in("C", it if sparse else emit("expand", it, shape)) for it in lines)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: concatenate,
    np.stack: stack,
    np.hstack: hstack,
    np.vstack: vstack,
    np.dstack: lambda tup: concatenate([at_least(3, it) for it in _parts(tup)], 2),
    np.column_stack: column_stack,
    np.tile: tile,
    np.repeat: repeat,
    np.meshgrid: meshgrid,
}
