#!/usr/bin/env bash
# Tests `jit` on each Python whose frames it reads. Needs micromamba, and the build of `make test`.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build/pythons
rm -rf "$folder/prebuilt"
mkdir -p "$folder"/prebuilt/{include,lib}
# The loader asks for the versioned names, which these links lead to.
realpath build/lib/libridgeline{,_core,_lab,_sleef}.so "$(c++ -print-file-name=libfmt.so)" |
  xargs ln --symbolic --target-directory "$folder/prebuilt/lib"

for version in 3.11 3.12 3.14 3.15; do
  python=$folder/env-$version/bin/python
  scripts/conda-env.sh "$folder/env-$version" "python=$version" pip dlpack
  "$python" -m pip install --quiet hypothesis nanobind numpy pytest
  cmake -S . -B "$folder/$version" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DRIDGELINE_PREBUILT="$folder/prebuilt" -DPython_EXECUTABLE="$python" \
    -DRIDGELINE_DLPACK="$folder/env-$version/include"
  cmake --build "$folder/$version" --parallel "$(nproc)" --target _C
  PYTHONPATH=$folder/$version/python "$python" -m pytest --quiet tests/python/test_jit{,_meaning}.py
done
