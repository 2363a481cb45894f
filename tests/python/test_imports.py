"""The package's modules form layers. Imports inside functions and for type checkers count too."""

import ast
import graphlib
import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "python"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for pattern in ("*.pyi", "*.py")
    for path in (SOURCE / "ridgeline").rglob(pattern)
}
# `from ridgeline import _lab` names a compiled module, although its stub is not in the source.
NAMES = {*MODULES, "ridgeline._lab"}
IMPORTERS = ("import_module", "__import__")
TRACING = "ridgeline._tracing"


def imports_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "the package uses absolute imports"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in NAMES else node.module
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(IMPORTERS):
            yield from (it.value for it in node.args[:1] if isinstance(it, ast.Constant))


def import_graph():
    code = {name: path.read_text() for name, path in MODULES.items() if path.suffix == ".py"}
    return {name: code.keys() & imports_in(source) for name, source in code.items()}


def test_hidden_imports_are_found():
    source = """
if TYPE_CHECKING:
    from ridgeline._tracing import tracer
def function():
    import ridgeline.cuda
    from ridgeline import Tensor
    importlib.import_module("ridgeline.lab")
"""
    expected = {f"{TRACING}.tracer", "ridgeline.cuda", "ridgeline", "ridgeline.lab"}
    assert set(imports_in(source)) == expected


def test_no_imports_form_a_cycle():
    graphlib.TopologicalSorter(import_graph()).prepare()  # Its CycleError names the modules.


def test_the_tracing_modules_are_listed_in_the_order_of_their_layers():
    graph = import_graph()
    layers = ast.get_docstring(ast.parse(MODULES[TRACING].read_text())).partition("\n- ")[2]
    listed = [f"{TRACING}.{name}" for name in re.findall(r"`(\w+)`", layers)]
    assert sorted(listed) == sorted(name for name in graph if name.startswith(f"{TRACING}."))
    for position, name in enumerate(listed):
        assert not graph[name] & set(listed[position:]), f"{name} imports from a higher layer"
