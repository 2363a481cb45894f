#!/usr/bin/env bash
# Makes each target named, in turn, and gives its time. Together they take hours, so a run that was
# stopped goes on where it left off, as long as the commit is the same and nothing has been edited.
set -euo pipefail
cd "$(dirname "$0")/.."

record=build/stages-passed
state=$({ git rev-parse HEAD && git status --porcelain && git diff HEAD; } | sha256sum)
mkdir -p build
[[ -f $record && $(head -n 1 "$record") == "$state" ]] || echo "$state" >"$record"

for stage in "$@"; do
  grep --quiet "^$stage " "$record" && continue
  echo "== $stage"
  SECONDS=0
  make "$stage"
  echo "$stage passed in $SECONDS s" >>"$record"
done
tail -n +2 "$record"
rm "$record"
