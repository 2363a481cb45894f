#!/usr/bin/env bash
# Makes an environment of conda-forge's packages, unless it is there and has just those.
#
#   conda-env.sh FOLDER [OPTION_OF_MICROMAMBA...] PACKAGE...
set -euo pipefail

env=$(realpath --canonicalize-missing "$1")
shift
# Written last, so that an interrupted install is done again.
stamp=$env/ridgeline-packages
[[ -f $stamp && $(<"$stamp") == "$*" ]] && exit 0

if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba, to install from conda-forge. See https://mamba.readthedocs.io." >&2
  exit 1
fi
echo "Making $env"
rm -rf "$env"
micromamba create --yes --prefix "$env" --override-channels --channel conda-forge "$@" >/dev/null
echo "$*" >"$stamp"
