"""Sphinx's settings. scripts/manual.sh builds the manual."""

import sys
from pathlib import Path

import ridgeline

sys.path.append(str(Path(__file__).parent / "tools"))

project = "Ridgeline"
release = ridgeline.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "breathe", "manual_extension"]

myst_heading_anchors = 3
# An indented block would be an example that tools/run_examples.py does not see.
myst_disable_syntax = ["code"]
smartquotes = False
default_role = "literal"

add_module_names = False
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_preserve_defaults = True
python_use_unqualified_type_names = True
maximum_signature_line_length = 140
toc_object_entries_show_parents = "hide"

breathe_projects = {"ridgeline": "../build/manual-work/xml"}
breathe_default_project = "ridgeline"
breathe_show_include = False
# Breathe declares a namespace again for each header that opens it.
suppress_warnings = ["duplicate_declaration.cpp"]
cpp_index_common_prefix = ["ridgeline::lab::", "ridgeline::"]

html_theme = "furo"
html_title = f"Ridgeline {release}"
html_static_path = ["tools/manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
