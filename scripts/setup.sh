#!/usr/bin/env bash
# Installs the system packages that are missing for each purpose named.
set -euo pipefail

declare -A packages=(
  [build]="g++ cmake ninja-build ccache lld llvm-19-dev libzstd-dev zlib1g-dev libfmt-dev
           libcli11-dev nlohmann-json3-dev libhwy-dev libboost-dev libsleef-dev patchelf
           python3-dev"
  [test]="libgtest-dev libgmock-dev libbenchmark-dev libbenchmark-tools librandom123-dev
          pkgconf python3-venv python3-scipy"
  [sanitize]="clang-19 libclang-rt-19-dev"
  [full]="git chromium qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
  [manual]="doxygen"
  [lint]="git clang-format-19 clang-tidy-22"
)

wanted=()
for purpose in "$@"; do
  read -r -d '' -a names <<<"${packages[$purpose]:?is not build, test, sanitize, full, manual or lint}" || true
  wanted+=("${names[@]}")
done

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get, so nothing is installed for you." >&2
  echo "docs/install.md shows how to build in a conda environment. Debian's packages are:" >&2
  printf '  %s\n' "${wanted[@]}" >&2
  exit 0
fi

missing=()
for name in "${wanted[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
    missing+=("$name")
done
((${#missing[@]} > 0)) || exit 0

echo "Installing ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
