#!/usr/bin/env bash
# Runs one fuzzer of build-sanitize, by name, for some seconds. Further arguments go to libFuzzer.
# It keeps its inputs in build-sanitize/fuzz, and goes on from them the next time.
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:?name a fuzzer: torchscript, graph_file or results}
seconds=${2:?give a number of seconds}

kept=build-sanitize/fuzz/$name
mkdir -p "$kept"
if [[ $name == results ]]; then cp tests/fuzz/seeds/*.json "$kept"; fi
if [[ $name == graph_file ]]; then cp tests/frontend/rlg/*.rlg "$kept"; fi

# LLVM's headers would poison memory that its libraries, which have no sanitizer, hand out again.
# Leaks are looked for once, at exit: any input that fills a cache would start a search.
ASAN_OPTIONS=allow_user_poisoning=0 UBSAN_OPTIONS=print_stacktrace=1 RIDGELINE_NUM_THREADS=1 \
  "build-sanitize/tests/${name}_fuzzer" "$kept" -artifact_prefix="$kept-" -max_len=4096 \
  -max_total_time="$seconds" -timeout=30 -rss_limit_mb=4096 -print_funcs=0 \
  -detect_leaks=0 -print_final_stats=1 "${@:3}"
