"""A function for each name in the operator table. The build writes this module's stub."""

from ridgeline._C import functions

globals().update(functions)
__all__ = list(functions)
