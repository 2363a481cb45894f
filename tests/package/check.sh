#!/usr/bin/env bash
# Installs the build folder $2 of the source tree $1 and moves the result. Then builds and runs the
# examples as a project outside the tree, with CMake and with pkg-config.
set -euo pipefail
source=$1
build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build" --prefix "$scratch/staged" >/dev/null
mv staged prefix
if ldd prefix/bin/ridgeline | grep -F "$build/lib/libridgeline"; then
  echo "The installed command loads libraries from the build folder" >&2
  exit 1
fi
prefix/bin/ridgeline fuzz sin --cases 2

cp -r "$source/examples" project
cmake -S project -B out -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
cmake --build out
out/fuse
out/prepared project/embed/residual_rms_norm.rlg
out/exported
if ldd out/exported | grep -E 'ridgeline|libstdc'; then
  echo "The exported kernel needs more than the C library" >&2
  exit 1
fi
out/own_kernel fuzz saxpy --cases 3

export PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name ridgeline.pc)")
read -ra flags <<<"$(pkg-config --cflags --libs ridgeline)"
"$CXX" -std=c++20 project/fuse.cpp "${flags[@]}" -o with_pkg_config
LD_LIBRARY_PATH=$(pkg-config --variable=libdir ridgeline) ./with_pkg_config
# A program asks for the minor release that it was built with.
version=$(pkg-config --modversion ridgeline)
readelf --dynamic with_pkg_config | grep -F "[libridgeline.so.${version%.*}]"
