#!/usr/bin/env bash
# `make dist`: an archive under target/dist, whose program needs no hwloc installed.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"

work=$PWD/target/dist
if [[ ${FEATURES:-} != *vendored* ]]; then
  # A folder with only the static library makes the linker take that.
  archive=$(pkg-config --variable=libdir hwloc)/libhwloc.a
  [ -f "$archive" ] || fail "There is no $archive to link in: run make dist FEATURES=vendored"
  mkdir -p "$work/hwloc"
  cp -p "$archive" "$work/hwloc"
  printf '%s\n' "Name: hwloc" "Description: static" "Version: $(pkg-config --modversion hwloc)" \
    "Libs: -L$work/hwloc $(pkg-config --static --libs-only-l hwloc)" >"$work/hwloc/hwloc.pc"
  export PKG_CONFIG_PATH=$work/hwloc
fi
cargo build --release --locked --features "${FEATURES:-}" --target-dir target

name=$(target/release/contend --version | tr ' ' -)-$(uname -m)-linux
rm -rf "${work:?}/$name"
mkdir -p "$work/$name"/{bin,share/man}
cp target/release/contend "$work/$name/bin"
cp -r README.md LICENSE-* docs include "$work/$name"
# One example is a package of its own, which may have been built and run.
tar -c --exclude=target --exclude=reports examples | tar -x -C "$work/$name"
cp -r --parents reports/example "$work/$name"
target/release/contend __manual "$work/$name/share"
mv "$work/$name/share/man1" "$work/$name/share/man"
tar -C "$work" -czf "$work/$name.tar.gz" "$name"
echo "$work/$name.tar.gz"
