"""`np.einsum` as a product and a sum, where memory bounds its speed: not for matrix products."""

import re
from typing import Any

import numpy as np

from ridgeline._tracing.numpy_reductions import finish, fold
from ridgeline._tracing.numpy_types import (
    as_native,
    as_result,
    convert,
    emit,
    in_order,
    type_of,
    unsupported,
)
from ridgeline._tracing.numpy_views import expand_dims

TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
SUBSCRIPTS = re.compile(rf"({TERM}(?:,{TERM})?)(?:->({TERM}))?")


def _spelled_out(term: str, unnamed: int) -> list[str]:
    """The dimensions under an ellipsis get numbers for labels, which count from its end."""
    before, ellipsis, after = term.partition("...")
    return [*before, *(map(str, range(-unnamed, 0)) if ellipsis else ()), *after]


def _labels(subscripts: Any, arrays: list[Any]) -> tuple[list[list[str]], list[str]]:
    """A label for each dimension of each operand, and of the result."""
    # A space may stand anywhere but inside an arrow or an ellipsis.
    is_text = isinstance(subscripts, str) and not re.search(r"- |\. +\.", subscripts)
    if not is_text or not (match := SUBSCRIPTS.fullmatch(subscripts.replace(" ", ""))):
        raise unsupported("einsum with these subscripts")
    terms = match[1].split(",")
    unnamed = [
        it.ndim - len(term.replace("...", "")) for term, it in zip(terms, arrays, strict=True)
    ]
    inputs = [*map(_spelled_out, terms, unnamed)]
    for labels, array in zip(inputs, arrays, strict=True):
        if not len(set(labels)) == len(labels) == array.ndim:
            raise unsupported("einsum with other than one distinct label for each dimension")
    once = sorted(it for it in match[1] if it.isalpha() and match[1].count(it) == 1)
    term = "..." + "".join(once) if match[2] is None else match[2]
    output = _spelled_out(term, max(unnamed))
    is_complete = "..." in term or max(unnamed) == 0
    if not is_complete or len(set(output)) < len(output) or set(output) - set().union(*inputs):
        raise ValueError("the result's subscripts do not fit the operands'")
    return inputs, output


def _aligned(a: Any, labels: list[str], loop: list[str]) -> Any:
    """A view with a dimension for each label of the loop, in that order."""
    ordered = emit("permute", a, [labels.index(it) for it in loop if it in labels])
    return expand_dims(ordered, tuple(dim for dim, it in enumerate(loop) if it not in labels))


def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    arrays = [*map(as_native, operands)]
    inputs, output = _labels(subscripts, arrays)
    loop = output + sorted(set().union(*inputs) - set(output))
    summed = tuple(range(len(output), len(loop)))
    dtype = np.result_type(*map(type_of, arrays))
    if optimize is not False or dtype == np.float16 or not loop:
        raise unsupported("einsum with optimize, of float16 or of scalars")
    if summed and all(len(it) < len(loop) for it in inputs):
        raise unsupported("einsum that is a matrix product")
    views = [_aligned(it, labels, loop) for it, labels in zip(arrays, inputs, strict=True)]
    if len(views) == 1 and not summed:
        return views[0]
    terms = [convert(it, dtype) for it in views]
    product = terms[0] if len(terms) == 1 else emit("mul", *terms)
    if summed:
        return finish(in_order(fold(np.add, product, summed, dtype), tuple(views)), summed, False)
    # NumPy adds each product to a zero, which loses the sign of one that is zero itself.
    product = emit("add", product, 0.0) if dtype.kind == "f" else product
    return as_result(in_order(product, tuple(views)), "einsum", dtype)
