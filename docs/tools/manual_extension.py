"""What the manual needs beyond Sphinx, MyST and Breathe.

The pages are plain Markdown that also reads well on GitHub. So the navigation is made from the
lists in index.md, and a link to a file outside docs/ becomes a link to a highlighted copy of it.
"""

import builtins
import html
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from docutils import nodes
from pygments.lexers import find_lexer_class_for_filename
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from ridgeline import _C

ROOT = Path(__file__).resolve().parents[2]
PUBLIC_MODULES = [
    "ridgeline",
    "ridgeline.cuda",
    "ridgeline.torch_backend",
    "ridgeline.lab",
    "ridgeline.lab.torch_benchmark",
    "ridgeline.lab.operator_benchmark",
    "ridgeline.lab.tileops",
]

logger = logging.getLogger(__name__)
linked_files: set[Path] = set()


def add_navigation(_app: Sphinx, name: str, source: list[str]) -> None:
    """Gives each section of index.md a hidden toctree of the pages that start its items."""
    if name != "index":
        return
    trees = ""
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = re.findall(r"^- \[(.+?)\]\((.+?)\.\w+\)", section, re.MULTILINE)
        entries = "".join(f"{title} <{page}>\n" for title, page in pages)
        trees += f"```{{toctree}}\n:hidden:\n:caption: {caption}\n{entries}```\n"
    title, _, rest = source[0].partition("\n")
    source[0] = f"{title}\n{trees}{rest}"


def _anchors_of(page: Path) -> list[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]


def link_to_repository(app: Sphinx, tree: nodes.document) -> None:
    """Points each link to a file outside docs/ at its copy. MyST reports those that are missing."""
    links = [*tree.findall(addnodes.pending_xref), *tree.findall(addnodes.download_reference)]
    for link in links:
        if link.get("reftype") != "myst":
            continue
        is_page = link.get("refdomain") == "doc"
        target = f"{link['reftarget']}.md" if is_page else link["reftarget"].partition("#")[0]
        path = (app.srcdir / target).resolve()
        if path.is_file() and not path.is_relative_to(app.srcdir):
            linked_files.add(path)
            if (anchor := link.get("reftargetid")) and anchor not in _anchors_of(path):
                logger.warning("%s has no heading #%s", path.name, anchor, location=link)
            copy = nodes.reference("", "", *link.children)
            copy["refuri"] = f"source/{path.relative_to(ROOT)}.html"
            link.replace_self(copy)


def copies_of_linked_files(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    builder: Any = app.builder
    for path in sorted(linked_files):
        name = html.escape(str(path.relative_to(ROOT)))
        lexer = find_lexer_class_for_filename(path.name)
        language = "cpp" if path.suffix == ".h" else lexer.aliases[0] if lexer else "text"
        code = builder.highlighter.highlight_block(path.read_text(), language, force=True)
        yield f"source/{name}", {"title": name, "body": f"<h1>{name}</h1>{code}"}, "page.html"


def _entry_of(name: str) -> str:
    """An operator's in-place form is described with the operator."""
    plain = name.removesuffix("_")
    return plain if plain in _C.functions else name


def _signature(name: str, overload: dict[str, Any]) -> str:
    parameters = [
        f"{it['name']}={it['default']!r}" if "default" in it else it["name"]
        for it in overload["parameters"]
    ]
    positional = [parameters[i] for i in overload["positional"]]
    keywords = [it for it in parameters if it not in positional]
    keywords += ["out=None"] * overload["takes_out"]
    return f"{name}({', '.join([*positional, *['*'] * bool(keywords), *keywords])})"


class OperatorTable(SphinxDirective):
    """Describes each overload of the operator table as a Python function."""

    def run(self) -> list[nodes.Node]:
        text = ""
        for name in sorted(set(map(_entry_of, _C.functions))):
            for index, overload in enumerate(_C.overloads(name, False)):
                summary = re.sub(r"([*|`_\\])", r"\\\1", overload["summary"])
                text += f".. py:function:: {_signature(name, overload)}\n"
                text += "   :no-index:\n" * (index > 0) + f"\n   \\ {summary}\n\n"
            if f"{name}_" in _C.functions:
                text += f"   In place: ``{name}_``\n\n"
        return self.parse_text_to_nodes(text)


class Headers(SphinxDirective):
    """Gives a section to each public header that matches one of the directive's patterns."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        text = ""
        for pattern in self.arguments[0].split():
            for path in sorted((ROOT / "include" / "ridgeline").glob(pattern)):
                name = str(path.relative_to(ROOT / "include"))
                text += f"{name}\n{'-' * len(name)}\n\n.. doxygenfile:: {path.name}\n\n"
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def leave_out_operators(
    _app: Sphinx, _kind: str, name: str, member: object, _skip: bool, _options: object
) -> bool | None:
    """The operators have their own page, as functions and as the methods of Tensor."""
    is_operator = member is _C.functions.get(name) or member is getattr(_C.Tensor, name, None)
    return True if name in _C.functions and is_operator else None


def leave_out_private_members(app: Sphinx) -> None:
    """Prunes Doxygen's XML, since Breathe shows all that a header holds."""
    for path in (app.srcdir / app.config.breathe_projects["ridgeline"]).glob("*.xml"):
        tree = ElementTree.parse(path)
        for parent in list(tree.iter()):
            for child in list(parent):
                # Doxygen takes the members of a private, anonymous union for public ones.
                is_field = child.get("kind") == "variable" and child.findtext("name", "")[-1] == "_"
                is_private = child.get("prot") == "private" or "private" in child.get("kind", "")
                is_lambda = child.tag == "initializer" and "[]" in "".join(child.itertext())
                if is_field or is_private or is_lambda:
                    parent.remove(child)
        tree.write(path)


def mend_compiled_signature(*arguments: Any) -> tuple[str | None, str | None]:
    """nanobind gives a class's signature only in its `__init__`, and names `self` in methods."""
    _app, kind, _name, member, _options, signature, result = arguments
    if kind == "class" and signature == "(*args, **kwargs)":
        signature = re.findall(r"\(.*\)", member.__init__.__doc__)[0]
    return signature and re.sub(r"^\(self\b(, )?", "(", signature), result


def mend_compiled_docstring(*arguments: Any) -> None:
    """nanobind starts a property's docstring with its getter's signature."""
    lines = arguments[-1]
    if lines and (found := re.fullmatch(r"\(self\) -> (.+)", lines[0])):
        lines[0] = f"Its type is ``{found[1]}``." if found[1] != "object" else ""


def unlink_builtin_types(_app: Sphinx, tree: nodes.document) -> None:
    """In an annotation, `int` is Python's type and not the dtype `ridgeline.int`."""
    for link in list(tree.findall(addnodes.pending_xref)):
        if link.get("refdomain") == "py" and hasattr(builtins, link["reftarget"]):
            link.replace_self(nodes.Text(link["reftarget"]))


def require_every_public_name(_app: Sphinx, environment: BuildEnvironment) -> None:
    described = {entry[0] for entry in environment.get_domain("py").get_objects()}
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            member = getattr(module, name)
            is_shared = member is getattr(importlib.import_module("ridgeline.lab"), name, None)
            homes = [module.__name__, *["ridgeline.lab"] * is_shared]
            if not any(f"{home}.{_entry_of(name)}" in described for home in homes):
                logger.warning("the reference lacks %s.%s", module.__name__, name)
            elif inspect.isroutine(member) and not member.__doc__:
                logger.warning("%s.%s has no docstring", module.__name__, name)


def setup(app: Sphinx) -> None:
    app.add_directive("operator-table", OperatorTable)
    app.add_directive("headers", Headers)
    app.connect("source-read", add_navigation)
    # Before Sphinx collects the files that it would offer as downloads.
    app.connect("doctree-read", link_to_repository, priority=400)
    app.connect("html-collect-pages", copies_of_linked_files)
    app.connect("autodoc-skip-member", leave_out_operators)
    app.connect("autodoc-process-signature", mend_compiled_signature)
    app.connect("autodoc-process-docstring", mend_compiled_docstring)
    app.connect("doctree-read", unlink_builtin_types)
    app.connect("builder-inited", leave_out_private_members)
    app.connect("env-check-consistency", require_every_public_name)
