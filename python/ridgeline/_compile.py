"""`compile`: an exported program, or TorchScript, to a kernel."""

import re
import sys
import warnings
from typing import Any

from ridgeline import _C, _torchscript
from ridgeline._kernels import Fused

# A floating 0-dim tensor, as PyTorch prints it. Six digits are enough for the 16-bit dtypes.
_PRINTED_TENSOR = re.compile(
    r": *(?:Double|Float)\([^()]*\) *= *prim::Constant"
    r"\[value=\{-?(?P<digits>[\d.]+)(?P<power>e[-+]\d+)?\}"
)
_PRINTED_DIGITS = 6


def compile(
    source: object, *, dynamic: bool = False, source_name: str | None = None
) -> _C.Kernel | _torchscript.ModuleKernel | Fused[Any]:
    """Makes a kernel of an `ExportedProgram`, or of a TorchScript function, module or method.

    An exported program gives a fused function, which is called as the program's module is, shares
    its weights, and has gradients. `source_name` is its name.

    TorchScript's constants are copied exactly, and a module's parameters, buffers and other
    attributes are read on each call. `source` may also be a TorchScript graph, or its printed text,
    in which PyTorch has rounded a trace's numbers to six digits. Errors give `source_name`, line
    and column. `dynamic` lets the inputs' declared sizes vary, except those that the graph holds as
    literals.
    """
    if isinstance(source, str):
        name = "<text>" if source_name is None else source_name
        kernel = _C.compile(source, dynamic, name, {})
        _warn_if_rounded(source, name)
        return kernel
    if (export := sys.modules.get("torch.export")) and isinstance(source, export.ExportedProgram):
        if dynamic:
            raise ValueError("compile: a program's sizes vary as export's dynamic_shapes lets them")
        from ridgeline._exported import ExportedFunction

        return Fused(ExportedFunction(source, source_name or "exported_program"))
    graph, module = _graph_and_module(source)
    name = "<graph>" if source_name is None else source_name
    return _torchscript.compile_graph(graph, module, dynamic, name)


def _graph_and_module(source: object) -> tuple[Any, Any]:
    """A graph of our own with all calls inlined, and the module that is its first input, if any."""
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(source, torch.jit.ScriptModule):
        if not source._c._has_method("forward"):
            raise TypeError("compile: the module has no forward; pass one of its methods")
        if source._c._get_forward_hooks() or source._c._get_forward_pre_hooks():
            raise TypeError(
                "compile: a kernel would not run the module's own hooks; compile a module that "
                "holds this one, or its forward to leave them out"
            )
        source = source._c._get_method("forward")
    if torch and isinstance(source, torch.ScriptMethod):
        return source.inlined_graph, source.owner
    if torch and isinstance(source, torch.jit.ScriptFunction):
        return source.inlined_graph, None
    if torch and isinstance(source, torch.Graph):
        graph = source.copy()
        torch._C._jit_pass_inline(graph)
        return graph, None
    hint = "; export it with torch.export, or use ridgeline.fuse" if callable(source) else ""
    raise TypeError(
        "compile: needs a str, an ExportedProgram, or a TorchScript function, module or graph, "
        f"not {type(source).__name__}{hint}"
    )


def _warn_if_rounded(text: str, name: str) -> None:
    """Text cannot prove a number exact, but it shows when printing has run out of digits."""
    for found in _PRINTED_TENSOR.finditer(text):
        digits, power = len(found["digits"].replace(".", "").lstrip("0")), found["power"] or ""
        if digits == _PRINTED_DIGITS or (digits < _PRINTED_DIGITS and "+" in power):
            line = text.count("\n", 0, found.start()) + 1
            warnings.warn(
                f"{name}:{line}: PyTorch prints six digits, so {found['digits']}{power} may have "
                "been rounded; pass the function or module itself to compile, not its text",
                stacklevel=3,
            )
            return
