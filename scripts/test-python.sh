#!/usr/bin/env bash
# Builds the package in build/python and runs its tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/python-env.sh
cmake --preset release -DRIDGELINE_PYTHON=ON >/dev/null
cmake --build build --parallel "${JOBS:-$(nproc)}" --target python_package
PYTHONPATH=$PWD/build/python build/python-env/bin/python -m pytest "$@"
