#!/bin/sh
# How often `compare` cries wolf on this machine, and how often it finds a 5% slowdown.
#
# usage: compare_rates.sh build/benchmarks/lab_slowdown TRIALS [FLAG of bench...]
#
# A trial is three fresh runs in a row: the same code, the baseline, and the slower code.
set -eu
program=$1
trials=$2
shift 2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

alarms=0 changes=0 found=0 slower_cases=0
for _ in $(seq "$trials"); do
  "$program" "$@" --output-json "$folder/same.json" >/dev/null
  "$program" "$@" --output-json "$folder/base.json" >/dev/null
  SLOWER=1 "$program" "$@" --output-json "$folder/slow.json" >/dev/null
  for other in same slow; do
    status=0
    "$program" compare "$folder/base.json" "$folder/$other.json" >"$folder/text" 2>/dev/null || status=$?
    [ "$status" -le 1 ] || { echo "compare gave no verdict" >&2; exit 2; }
    if [ "$other" = same ]; then
      alarms=$((alarms + status))
      if grep -qE '^(slower|faster) ' "$folder/text"; then changes=$((changes + 1)); fi
    else
      found=$((found + status))
      slower_cases=$((slower_cases + $(grep -c '^slower ' "$folder/text" || true)))
    fi
  done
done
echo "same code:   $alarms of $trials comparisons fail; $changes call some case slower or faster"
echo "5% more work: $found of $trials comparisons fail; $slower_cases cases in all are called slower"
