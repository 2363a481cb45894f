#!/bin/sh
# How often the lab cries wolf on this machine, and how often it finds a 5% slowdown.
#
# usage: compare_rates.sh build/benchmarks/lab_slowdown turns|alone|together TRIALS [FLAG of bench...]
#
# turns:    a trial is one `compare --run` against the slower code, and one against the same code.
# alone:    a trial is a fresh run of the slower code and one of the same code. `compare` judges
#           each file against the last trial's run of the same code.
# together: a trial is one run with both in each case, judged by their speed-ups' 95% intervals.
set -eu
program=$1
suite=$2
trials=$3
shift 3
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

if [ "$suite" = together ]; then
  for _ in $(seq "$trials"); do
    "$program" together "$@" --output-markdown "$folder/run.md" >/dev/null
    cat "$folder/run.md" >>"$folder/all.md"
  done
  sed -nE 's/.*\| (same|slower) \|.*\(([0-9.]+) to ([0-9.]+)\).*/\1 \2 \3/p' "$folder/all.md" | awk '
    $1 == "same" { cases++; alarms += $2 > 1 || $3 < 1 }
    $1 == "slower" { found += $3 < 1 }
    END { print "same code:    " alarms " of " cases " intervals leave out 1"
          print "5% more work: " found " of " cases " intervals lie below 1" }'
  exit
fi

if [ "$suite" = turns ]; then
  for _ in $(seq "$trials"); do
    for change in SAME SLOWER; do
      "$program" compare --run "$program alone $*" "$change=1 $program alone $*" \
        >>"$folder/$change" 2>/dev/null || [ $? -eq 1 ] || { echo "compare gave no verdict" >&2; exit 2; }
    done
  done
  for change in SAME SLOWER; do
    echo "$change: $(grep -c '^[1-9][0-9]* slower, ' "$folder/$change") of $trials comparisons fail;" \
      "$(grep -c '^slower ' "$folder/$change") cases are called slower, and $(grep -c '^faster ' "$folder/$change") faster"
    echo "  seconds: $(sed -nE 's/.* processes in ([0-9.]+) s.*/\1/p' "$folder/$change" | sort -n | xargs)"
  done
  exit
fi

alarms=0 changes=0 found=0 slower_cases=0
"$program" alone "$@" --output-json "$folder/same.json" >/dev/null
for _ in $(seq "$trials"); do
  mv "$folder/same.json" "$folder/base.json"
  SLOWER=1 "$program" alone "$@" --output-json "$folder/slow.json" >/dev/null
  "$program" alone "$@" --output-json "$folder/same.json" >/dev/null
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
    sed -nE 's/.*can hide .([0-9.]+)%.*/\1/p' "$folder/text" >>"$folder/hidden"
  done
done
echo "same code:    $alarms of $trials comparisons fail; $changes call some case slower or faster"
echo "5% more work: $found of $trials comparisons fail; $slower_cases cases in all are called slower"
echo "compare said that noise can hide, in percent: $(sort -n "$folder/hidden" | xargs)"
