#!/usr/bin/env bash
# Builds the manual in build/manual, with warnings as errors. Needs the build folder of `make test`.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD/build/python

# Sphinx warns only about the pages that it reads, so it starts afresh.
rm -rf build/manual build/manual-work
build/python-env/bin/python docs/tools/draw_figures.py --check
doxygen docs/tools/Doxyfile
build/python-env/bin/python -m sphinx -W --keep-going --quiet \
  --doctree-dir build/manual-work/doctrees docs build/manual
echo "The manual is build/manual/index.html"
