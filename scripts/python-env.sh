#!/usr/bin/env bash
# Makes build/python-env, with all that the Python package's build, tests and lint need. The
# argument "models" adds the library of the real models.
set -euo pipefail
cd "$(dirname "$0")/.."

env=build/python-env
torch_version=2.14.1
packages=(cloudpickle distributed hypothesis ml_dtypes mpmath mypy nanobind numba numexpr numpy pip
  pytest pytest-xdist ruff scikit-build-core)
# NVIDIA's wheels have ptxas, cuda.h and libdevice.
only_on_pypi=(expecttest nvidia-cuda-nvcc==13.0.88 nvidia-cuda-runtime==13.0.88 nvidia-nvvm==13.0.88
  nvidia-cuda-crt==13.0.88)

if [[ ${1:-} == models ]]; then packages+=(transformers); fi

# Written last, so that an interrupted install, or one that lacks a package, is done again.
stamp=$env/ridgeline-packages
wanted=$(printf '%s\n' "torch=$torch_version" "${packages[@]}" "${only_on_pypi[@]}")
[[ -f $stamp ]] && ! grep -qvxFf "$stamp" <<<"$wanted" && exit 0

echo "Making $env"
rm -rf "$env"
if command -v micromamba >/dev/null; then
  micromamba create --yes --prefix "$PWD/$env" --channel conda-forge \
    python=3.13 "pytorch-cpu=$torch_version" "${packages[@]}" >/dev/null
else
  python3 -m venv "$env"
  "$env/bin/python" -m pip install --quiet "torch==$torch_version" "${packages[@]}"
fi
"$env/bin/python" -m pip install --quiet "${only_on_pypi[@]}"
echo "$wanted" >"$stamp"
