#!/usr/bin/env bash
# Makes build/python-env, with all that the Python package's build, tests, lint and manual need. The
# argument "full" adds the library of the real models, and what drives a browser.
set -euo pipefail
cd "$(dirname "$0")/.."

torch_version=2.14.1
packages=(cloudpickle distributed greenlet hypothesis ml_dtypes mpmath mypy nanobind numba numexpr
  numpy pandas pip pytest pytest-xdist ruff scikit-build-core scipy xarray)
# apache-tvm-ffi has DLPack's header. NVIDIA's wheels have ptxas, cuda.h and libdevice.
only_on_pypi=(apache-tvm-ffi expecttest nvidia-cuda-nvcc==13.0.88 nvidia-cuda-runtime==13.0.88
  nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88)
# These build the manual.
only_on_pypi+=(breathe furo matplotlib myst-parser sphinx types-docutils types-Pygments)

if [[ ${1:-} == full ]]; then
  packages+=(transformers)
  only_on_pypi+=(playwright)
fi

scripts/make-env.sh build/python-env "$torch_version" "${packages[@]}" -- "${only_on_pypi[@]}"
