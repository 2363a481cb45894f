#!/usr/bin/env bash
# Builds and tests with conda-forge's newest compilers, CMake and libraries, and with each LLVM that
# `make test` does not use. Needs the Python environment and the system packages of `make test`.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build-toolchains
scripts/conda-env.sh "$folder/tools" gxx clangxx cmake ninja fmt sleef libhwy cli11 nlohmann_json \
  libboost-devel zstd zlib patchelf gtest gmock benchmark dlpack
export PATH=$folder/tools/bin:$PATH
# conda-forge lacks Random123, and its compilers must not see the system's other headers.
mkdir -p "$folder/extra/include"
ln --symbolic --force --no-dereference /usr/include/Random123 "$folder/extra/include/Random123"

# check C_COMPILER CXX_COMPILER LLVM_VERSION [ARGUMENT_OF_CTEST...]
# LLVM has an environment of its own, so that another version rebuilds only what includes it.
check() {
  echo "With $("$2" --version | head -n 1) and LLVM $3"
  scripts/conda-env.sh "$folder/llvm-$3" "llvmdev=$3"
  CC=$1 CXX=$2 cmake -S . -B "$folder/$1" -G Ninja -DRIDGELINE_PYTHON=ON \
    -DCMAKE_PREFIX_PATH="$folder/extra" -DLLVM_DIR="$folder/llvm-$3/lib/cmake/llvm"
  cmake --build "$folder/$1" --parallel "$(nproc)"
  ctest --test-dir "$folder/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:4}"
}

check clang clang++ 18
for version in 20 21; do
  check gcc g++ "$version" --label-regex '^(engine|cuda)$' --exclude-regex _as_ir
done
check gcc g++ 22
PYTHONPATH=$folder/gcc/python build/python-env/bin/python -m pytest --quiet --numprocesses "$(nproc)"
