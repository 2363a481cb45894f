"""The derivative of each operator, with PyTorch's choices where it has a corner or a tie."""

from ridgeline._autograd.formulas import indexing, layers, pointwise, reductions, shapes
from ridgeline._autograd.formulas.table import Formula, formula_for

__all__ = ["Formula", "formula_for", "indexing", "layers", "pointwise", "reductions", "shapes"]
