#!/usr/bin/env bash
# Writes the source distribution to dist/, and builds from it a manylinux_2_28 wheel for each Python
# named, or for all that we support. The compiler and the libraries are conda-forge's.
#
#   wheel.sh [PYTHON_VERSION...]
set -euo pipefail
cd "$(dirname "$0")/.."

(($# > 0)) || set -- 3.11 3.12 3.13 3.14
if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "Wheels are built only for Linux on x86-64. On $(uname -sm), try: pip install ." >&2
  exit 1
fi
folder=$PWD/build-wheel
tools=$folder/tools
work=$folder/work
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

install_tools() {
  # licenses/ has the notices of these libraries. Two are held back:
  # - GCC 13 leaves the standard streams for libstdc++ to set up, which an old one does not do.
  # - The later build of this LLVM is larger.
  scripts/conda-env.sh "$tools" gxx_impl_linux-64=12 llvmdev=19.1.7=h48f18f5_1 \
    cli11=2.7 fmt=12.2 libboost-devel=1.86 libhwy=1.4 nlohmann_json=3.12 sleef=3.9 zlib=1.3 zstd-static=1.5 \
    sysroot_linux-64=2.28 7zip ccache cmake lld=19 ninja
  scripts/conda-env.sh "$folder/packaging" python=3.13 pip
  "$folder/packaging/bin/pip" install --quiet auditwheel build 'patchelf>=0.19' wheel
  export PATH=$folder/packaging/bin:$tools/bin:$PATH
  export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
}

# The platform promises only GCC 7's libstdc++. We link with that one, and take what it lacks from
# the compiler's static library, as manylinux's own compilers do. A whole private copy would not do:
# our libraries pass exceptions and streams to each other, so they must share one runtime.
link_for_the_platform() {
  scripts/conda-env.sh "$folder/oldest-runtime" --no-deps libstdcxx-ng=7.3.0
  echo "GROUP($folder/oldest-runtime/lib/libstdc++.so.6 $($CXX -print-file-name=libstdc++.a))" \
    >"$work/libstdc++.so"
  export LDFLAGS=-L$work CFLAGS='' CXXFLAGS='-ffunction-sections -fdata-sections'
  # These keep a wheel under 20 MB. LLVM uses little of zlib and zstd, and repeats much code.
  library_flags="$LDFLAGS $tools/lib/libz.a $tools/lib/libzstd.a -Wl,--icf=all,-O2"
}

# Leaves a wheel in $work/built. One build folder serves all Pythons, so the engine compiles once.
build_for() {
  scripts/conda-env.sh "$folder/python-$1" "python=$1" pip
  "$folder/python-$1/bin/pip" wheel --quiet --no-deps --wheel-dir "$work/built" "$work/source" \
    -C build-dir=build -C "cmake.define.CMAKE_SHARED_LINKER_FLAGS=$library_flags"
}

# Removes the compiler's folder from each RPATH, has auditwheel check and tag the wheel, and packs
# it 4% tighter than zlib can. Leaves it in $work/finished.
finish() {
  wheel unpack --dest "$work/built" "$work"/built/*.whl >/dev/null
  patchelf --force-rpath --shrink-rpath --allowed-rpath-prefixes '$ORIGIN' \
    "$work"/built/*/ridgeline/{*.so,bin/*,lib/*}
  wheel pack --dest-dir "$work/built" "$work"/built/*/ >/dev/null
  auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir "$work/tagged" "$work"/built/*.whl
  local name
  name=$(basename "$work"/tagged/*.whl)
  wheel unpack --dest "$work/tagged" "$work/tagged/$name" >/dev/null
  (cd "$work"/tagged/*/ && find -- * -type f >"$work/names" &&
    7zz a -tzip -mx=9 -bso0 -bsp0 "$work/finished/$name" "@$work/names")
  rm -r "$work"/{built,tagged}
}

rm -rf "$work"
mkdir -p "$work"/{source,finished} dist
install_tools
link_for_the_platform
pyproject-build --quiet --sdist --outdir "$work/finished"
tar --extract --file "$work"/finished/*.tar.gz --directory "$work/source" --strip-components 1
for version in "$@"; do
  echo "Building for Python $version"
  build_for "$version"
  finish
done
python tests/python/check_wheel.py "$work"/finished/*.whl
mv "$work"/finished/* dist
