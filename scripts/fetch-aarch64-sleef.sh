#!/usr/bin/env bash
# Puts Debian's libsleef.so.3 for AArch64 in the folder named. It keeps package lists of its own, so
# that the system need not take on a second architecture.
set -euo pipefail
mkdir -p "${1:?name a folder}"
folder=$(realpath "$1")
[[ -f $folder/libsleef.so.3 ]] && exit 0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p lists/partial
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$scratch"
  -o Dir::State::Lists="$scratch/lists" -o Dir::State::status=/dev/null
  -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download libsleef3
dpkg-deb --extract libsleef3_*.deb files
cp --dereference files/usr/lib/aarch64-linux-gnu/libsleef.so.3 "$folder"
