#!/usr/bin/env bash
# Lays out the wheel's files from the source tree $1 and its build folder $2, with no new build, and
# checks the libraries among them.
set -euo pipefail
source=$1
build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cp -r "$source/python/ridgeline" .
cmake --install "$build" --component python --strip --prefix "$scratch" >/dev/null
PYTHONPATH=$scratch "$source/build/python-env/bin/python" "$source/tests/python/check_bundled.py"
ridgeline/bin/ridgeline fuzz sin --cases 2
