#!/usr/bin/env bash
# Installs the last commit as users would, from a wheel and from git, outside the checkout.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
# The place of our own build, so that ccache has most of it.
export SKBUILD_BUILD_DIR=build

# Checks the package in the environment $1, which has nothing else yet.
check() {
  "$1/bin/python" "$repository/tests/python/check_installed.py"
  "$1/bin/python" "$repository/tests/python/check_bundled.py"
  "$1/bin/ridgeline" fuzz add --cases 5
}

git clone --quiet "$repository" source
python3 -m venv from-wheel

echo "A build without LLVM says what to install"
if SKBUILD_BUILD_DIR=build-without-llvm from-wheel/bin/pip wheel ./source \
  --config-settings cmake.define.CMAKE_DISABLE_FIND_PACKAGE_LLVM=ON >log 2>&1; then
  exit 1
fi
grep 'apt-get install llvm' log

echo "From a wheel"
from-wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
du -h dist/*.whl
from-wheel/bin/pip install --quiet dist/*.whl
check from-wheel
from-wheel/bin/pip install --quiet hypothesis numpy pytest
from-wheel/bin/pytest --quiet source/tests/python/test_{fuse_numpy,operators}.py

echo "From git"
python3 -m venv from-git
from-git/bin/pip install --quiet "git+file://$scratch/source"
check from-git
