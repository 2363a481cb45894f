#!/usr/bin/env bash
# Tests and times the CUDA back end on a host that has a GPU, but no LLVM and no network.
#
#   gpu.sh pack           here: builds, and writes gpu-bundle.tar.gz
#   gpu.sh run [STEP...]  there, beside the source and that file. The steps are build, test,
#                         sanitize and bench; by default all. Reports go to $RESULTS, or build-gpu.
#
# That host needs CUDA, a C++20 compiler, CMake, and Python with nanobind, NumPy, cloudpickle,
# pytest, Hypothesis and PyTorch. $PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."

bundle=gpu-bundle.tar.gz
folder=$PWD/build-gpu
prebuilt=$folder/prebuilt
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
results=${RESULTS:-$folder}
shards=$(nproc)

pack() {
  scripts/setup.sh build test
  scripts/python-env.sh
  cmake --preset release -DRIDGELINE_TESTS=ON -DRIDGELINE_PYTHON=ON
  cmake --build build --target python_package engine_test gpu_test
  local programs=(build/ridgeline build/tests/{engine,gpu}_test)
  rm -rf "$prebuilt"
  mkdir -p "$prebuilt"/{bin,include,lib}
  cp "${programs[@]}" "$prebuilt/bin"
  cp build/lib/libridgeline_sleef.so "$prebuilt/lib"
  ldd "${programs[@]}" | awk '/=>/ && $1 !~ /^lib(c|m|gcc_s|stdc\+\+|z)\.so/ { print $3 }' |
    sort -u | xargs cp --target-directory "$prebuilt/lib"
  strip "$prebuilt"/{bin,lib}/*
  patchelf --set-rpath '$ORIGIN/../lib' "$prebuilt"/bin/* "$prebuilt"/lib/libridgeline*
  # The Python package is built there, and needs the parts of Boost and fmt that it read here.
  ninja -C build -t deps | sed -nE 's,^ */usr/include/(boost/[^/]+|fmt).*,\1,p' | sort -u |
    (cd /usr/include && xargs cp --recursive --parents --target-directory "$prebuilt/include")
  cp --recursive build/python-env/lib/python3.??/site-packages/tvm_ffi/include/dlpack "$prebuilt/include"
  tar --create --gzip --file "$bundle" --directory "$folder" prebuilt
  du --human-readable "$bundle"
}

step_build() {
  mkdir -p "$folder"
  tar --extract --file "$bundle" --directory "$folder"
  cmake -S . -B "$folder" -DRIDGELINE_PREBUILT="$prebuilt" -DPython_EXECUTABLE="$python"
  cmake --build "$folder" --parallel "$(nproc)"
}

# Runs a GoogleTest command in shards, side by side. Most of its time goes to the driver's compiler,
# which takes one core.
sharded() {
  seq 0 $((shards - 1)) | xargs --max-procs "$shards" -I % \
    env GTEST_TOTAL_SHARDS="$shards" GTEST_SHARD_INDEX=% "$@" --gtest_brief=1
}

differential() {
  RIDGELINE_TEST_DEVICE=cuda sharded "$@" "$prebuilt/bin/engine_test" \
    --gtest_filter="$(paste -sd: tests/backend/cuda/differential_tests.txt)"
}

step_test() {
  sharded "$prebuilt/bin/gpu_test"
  differential
  "$python" -m pytest --quiet -rs -p no:cacheprovider tests/backend/cuda
  "$python" -m pytest --quiet -p no:cacheprovider tests/python/test_{backend_models,gradients}.py -k cuda
}

step_sanitize() {
  for tool in memcheck racecheck synccheck; do
    local sanitizer=(compute-sanitizer --tool "$tool" --error-exitcode 1)
    sharded "${sanitizer[@]}" "$prebuilt/bin/gpu_test" --gtest_filter='Kernels*'
    RIDGELINE_TEST_SCALE=0.2 differential "${sanitizer[@]}"
  done
}

step_bench() {
  "$prebuilt/bin/ridgeline" bench dropout binary repeat --device cuda --tag-filter all \
    --output-json "$results/suites.json"
  # Inductor compiles for seconds a case, so all cores fill its cache first.
  seq 0 $((shards - 1)) |
    xargs --max-procs "$shards" -I % "$python" benchmarks/gpu.py --compile-shard "%/$shards"
  "$python" benchmarks/gpu.py | tee "$results/peers.md"
}

run() {
  export PYTHONPATH=$folder/python PYTHONUNBUFFERED=1
  (($# > 0)) || set -- build test sanitize bench
  # A step stops at its first failure, but the later ones still run: time on a GPU is scarce.
  local status=0
  for step in "$@"; do
    echo "== $step"
    "step_$step" &
    wait $! || status=1
  done
  return "$status"
}

case ${1:-} in
  pack | run) "$@" ;;
  *) sed -n '2,9s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
