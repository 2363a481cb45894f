#!/usr/bin/env bash
# Installs the package as users would, outside the checkout: the wheels that `make wheel` has left
# in dist/, and the last commit from git.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
checks=$repository/tests/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

mkdir bare
ln --symbolic "$(command -v bash)" "$(command -v ldd)" bare

# Runs a command with no compiler and no LLVM on the path: only the environment $1 and a shell.
inside() { env PATH="$scratch/$1/bin:$scratch/bare" "${@:2}"; }

# Checks the package in the environment $1, which has nothing else yet.
check_alone() {
  inside "$1" python "$checks/check_installed.py"
  "$1/bin/python" "$checks/check_bundled.py"
  inside "$1" ridgeline fuzz add --cases 5
  inside "$1" pip install --quiet numpy
  inside "$1" python "$repository/docs/tools/run_examples.py" "$repository/docs/tutorial.md"
  inside "$1" ridgeline bench --min-time-per-test 0.001 --output-html "$1.html" | tail -n 9
}

# Makes the environment $1 anew, beside PyTorch, Numba, JAX and zstandard, and installs $2 there.
check_beside_others() {
  "$repository/scripts/conda-env.sh" "$1" python=3.13 pip pytorch-cpu=2.14.1
  inside "$1" pip install --quiet jax numba zstandard
  "$1/bin/pip" install --quiet "$2"
  inside "$1" python "$checks/check_neighbours.py"
}

for version in 3.11 3.12 3.13 3.14; do
  echo "From the wheel for Python $version"
  "$repository/build-wheel/python-$version/bin/python" -m venv "$version"
  TIMEFORMAT="installed in %1R s"
  time inside "$version" pip install --quiet --only-binary :all: --find-links "$repository/dist" ridgeline
  check_alone "$version"
done

echo "From a wheel, on the oldest libstdc++ that it may meet"
inside 3.11 pip install --quiet hypothesis pytest
oldest=$repository/build-wheel/oldest-runtime/lib/libstdc++.so.6
inside 3.11 LD_PRELOAD="$oldest" python "$repository/docs/tools/run_examples.py" "$repository/docs/tutorial.md"
inside 3.11 LD_PRELOAD="$oldest" pytest --quiet -p no:cacheprovider "$checks"/test_{fuse_numpy,operators}.py

echo "From a wheel, beside other packages"
check_beside_others crowded "$(ls -t "$repository"/dist/*-cp313-*.whl | head -n 1)"

git clone --quiet "$repository" source
python3 -m venv from-git
# The place of our own build, so that ccache has most of it.
export SKBUILD_BUILD_DIR=build

echo "A build without LLVM says what to install"
if from-git/bin/pip install ./source \
  --config-settings cmake.define.CMAKE_DISABLE_FIND_PACKAGE_LLVM=ON >log 2>&1; then
  exit 1
fi
grep 'apt-get install llvm' log

echo "From git, for the system's Python"
from-git/bin/pip install --quiet "git+file://$scratch/source"
check_alone from-git

echo "From git, for conda's Python, which brings a libstdc++ of its own"
check_beside_others crowded-from-git "git+file://$scratch/source"
