#!/usr/bin/env bash
# `make dist`: an archive under target/dist, whose program needs only the C library.
# With micromamba, it is built against glibc 2.28, and so runs on RHEL 8 and whatever is newer.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"
# shellcheck source=scripts/hwloc.sh
. "$(dirname "$0")/hwloc.sh"

work=$PWD/target/dist
if have micromamba; then
  # shellcheck source=scripts/old-glibc.sh
  . "$(dirname "$0")/old-glibc.sh"
  export CC=$old_cc
fi
if [[ ${FEATURES:-} != *vendored* ]]; then
  export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:-$PWD/target/deps/hwloc}
  archive=$PWD/target/deps/hwloc/libhwloc.a
  [ -f "$archive" ] || archive=$(PKG_CONFIG_PATH='' pkg-config --variable=libdir hwloc)/libhwloc.a
  [ -f "$archive" ] || fail "There is no $archive to link in: run make dist FEATURES=vendored"
  embed_hwloc "$work/hwloc" "$(pkg-config --modversion hwloc)" "$archive"
  export PKG_CONFIG_PATH=$work/hwloc
fi
# Rust asks for gcc's shared unwinder. The linker finds this script first, and takes the static one.
mkdir -p "$work/unwinder"
echo 'INPUT(-lgcc_eh -lgcc)' >"$work/unwinder/libgcc_s.so"
cargo rustc --release --locked --features "${FEATURES:-}" --target-dir target -p contend --bin contend -- \
  -L "$work/unwinder" -C "linker=${CC:-cc}" ||
  fail "If hwloc did not link, it is too new for that C library: run make dist FEATURES=vendored"
needed=$(ldd target/release/contend | awk '/=>/ && $1 !~ /^lib(c|m|dl|rt|pthread|util)\.so/ { print $1 }')
[ -z "$needed" ] || fail "The program needs more than the C library: $needed"

name=$(target/release/contend --version | tr ' ' -)-$(uname -m)-linux
rm -rf "${work:?}/$name"
mkdir -p "$work/$name"/{bin,share/man}
cp target/release/contend "$work/$name/bin"
cp -r README.md CHANGELOG.md LICENSE-* docs include "$work/$name"
# One example is a package of its own, which may have been built and run.
tar -c --exclude=target --exclude=reports examples | tar -x -C "$work/$name"
cp -r --parents reports/example "$work/$name"
target/release/contend __manual "$work/$name/share"
mv "$work/$name/share/man1" "$work/$name/share/man"
tar -C "$work" -czf "$work/$name.tar.gz" "$name"
glibc=$(glibc_needed target/release/contend)
echo "It needs glibc $glibc or later.$(have micromamba || echo ' With micromamba on the PATH, it is built for 2.28.')" >&2
echo "$work/$name.tar.gz"
