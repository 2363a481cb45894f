"""Matrix products with so few rows that they only wait for memory, as when one token is generated.

A BLAS first packs the large matrix into a layout of its own, which then costs more than the
arithmetic. Written as a product and a sum, it is read once, where it lies.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx

aten = torch.ops.aten

# With more rows the arithmetic counts, and a BLAS does that faster. The first figure is for dot
# products along memory, as in `nn.Linear`, and the second for those across it.
MOST_ROWS = {torch.float32: (6, 4), torch.bfloat16: (2, 1), torch.float16: (2, 2)}
# A smaller matrix is cached, and takes a BLAS no longer than a call takes us.
LEAST_ELEMENTS = 1 << 16


def is_thin_product(node: fx.Node) -> bool:
    if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs:
        return False
    operands: Any = node.args[-2:]
    rows, matrix = (it.meta["val"] for it in operands)
    # A symbolic number of rows may be large in the next call.
    if not all(isinstance(it, int) for it in (*rows.shape, *matrix.shape, *matrix.stride())):
        return False
    if not matrix.is_cpu or matrix.dtype not in MOST_ROWS or 1 not in matrix.stride():
        return False
    most_rows = MOST_ROWS[matrix.dtype][matrix.stride().index(1)]
    return bool(0 < rows.shape[0] <= most_rows and matrix.numel() >= LEAST_ELEMENTS)


def record_product(record: Callable[..., Any], args: list[Any], like: torch.Tensor) -> Any:
    """Takes the arguments of `mm` or `addmm`. Half types are rounded once, as in PyTorch."""
    *bias, rows, matrix = (record("to", it, torch.float32) for it in args)
    rows = record("unsqueeze", record("contiguous", rows), 2)
    # Separate sums take turns on each tile of the matrix. One sum would read it all for each row.
    # The matrix is the first factor, so vectors run along its dense dimension.
    sums = [
        record("sum", record("mul", matrix, record("select", rows, 0, i)), 0)
        for i in range(like.shape[0])
    ]
    total = record("stack", tuple(sums))
    return record("to", record("add", total, *bias) if bias else total, like.dtype)
