#!/usr/bin/env bash
# Makes a Python environment, unless it is there and has all that is asked for. The packages come
# from conda-forge if micromamba is installed, and otherwise from PyPI.
#
#   make-env.sh FOLDER TORCH_VERSION PACKAGE... [-- PACKAGE_THAT_ONLY_PYPI_HAS...]
set -euo pipefail
cd "$(dirname "$0")/.."

env=$1
torch_version=$2
shift 2
packages=()
while (($#)) && [[ $1 != -- ]]; do
  packages+=("$1")
  shift
done
only_on_pypi=("${@:2}")

# Written last, so that an interrupted install, or one that lacks a package, is done again.
stamp=$env/ridgeline-packages
wanted=$(printf '%s\n' "torch=$torch_version" "${packages[@]}" "${only_on_pypi[@]}")
[[ -f $stamp ]] && ! grep -qvxFf "$stamp" <<<"$wanted" && exit 0

rm -rf "$env"
if command -v micromamba >/dev/null; then
  scripts/conda-env.sh "$env" python=3.13 "pytorch-cpu=$torch_version" "${packages[@]}"
else
  echo "Making $env"
  python3 -m venv "$env"
  "$env/bin/python" -m pip install --quiet "torch==$torch_version" "${packages[@]}"
fi
if ((${#only_on_pypi[@]})); then "$env/bin/python" -m pip install --quiet "${only_on_pypi[@]}"; fi
echo "$wanted" >"$stamp"
