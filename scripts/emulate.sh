#!/usr/bin/env bash
# `make test-emulated`: checks contend on an emulated host
# with two sockets; the Arm one has a PMU too. Timings there mean nothing.
# It first checks that each contender's atomic updates are in its instructions for that host.
#
#   emulate.sh x86_64|aarch64 [--prepare]      --prepare only fetches and builds
#
# Needs Debian on x86-64. QEMU and the guest are unpacked under target/, not installed.
# Rust's Arm target comes from rustup, or failing that from conda-forge through micromamba.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"

arch=$1
work=$PWD/target/emulate-$arch
case $arch in
x86_64)
  debian=amd64 qemu=qemu-system-x86 console=ttyS0
  machine=(-M q35 -cpu 'max,vendor=GenuineIntel' -smp '32,sockets=2,cores=8,threads=2')
  # Each NUMA node has its CPUs and its megabytes.
  nodes=('0-7 4096' '8-15 512' '16-23 0' '24-31 512') options=isolcpus=14,15,30,31
  ;;
aarch64)
  debian=arm64 qemu=qemu-system-arm console=ttyAMA0
  machine=(-M 'virt,gic-version=3' -cpu 'neoverse-n1,pmu=on' -smp '8,sockets=2,cores=4,threads=1')
  nodes=('0-3 512' '4-7 512') options=
  have aarch64-linux-gnu-gcc || install_packages "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" ""
  ;;
*) fail "There is no guest '$arch': choose x86_64 or aarch64." ;;
esac
memory=0
for node in "${!nodes[@]}"; do
  read -r cpus megabytes <<<"${nodes[node]}"
  memory=$((memory + megabytes)) backing=
  if [ "$megabytes" -gt 0 ]; then
    machine+=(-object "memory-backend-ram,id=m$node,size=${megabytes}M")
    backing=,memdev=m$node
  fi
  machine+=(-numa "node,nodeid=$node,cpus=$cpus$backing")
done
have apt-get || fail "The guests are made from Debian's packages, so this needs Debian."
{ have jq && have cpio; } || install_packages "jq cpio" ""

echo "Fetching QEMU and the guest." >&2
unpack_packages "$work/qemu" amd64 /var/lib/dpkg/status "$qemu" qemu-system-common qemu-system-data seabios
unpack_packages "$work/guest" "$debian" /dev/null "linux-image-cloud-$debian" busybox-static libhwloc-dev libudev-dev libgcc-s1

triple=$arch-unknown-linux-gnu
if [ "$arch" = aarch64 ]; then
  if [ ! -d "$(rustc --print target-libdir --target "$triple")" ] && [ ! -d "$work/rust" ] &&
    ! timeout 60 rustup target add "$triple" 2>/dev/null; then
    have micromamba || fail "The Arm guest needs: rustup target add $triple"
    micromamba create -y -q -p "$work/rust" -c conda-forge rust=1.94.0 "rust-std-$triple=1.94.0" >&2
  fi
  # These name absolute paths; the cross compiler has its own.
  rm -f "$work/guest/usr/lib/$arch-linux-gnu"/lib[cm].{so,a}
  cargo_for_guest() {
    PATH=$work/rust/bin:$PATH CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0 \
      PKG_CONFIG_PATH=/none PKG_CONFIG_ALLOW_CROSS=1 PKG_CONFIG_SYSROOT_DIR=$work/guest \
      PKG_CONFIG_LIBDIR=$work/guest/usr/lib/$arch-linux-gnu/pkgconfig \
      CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
      CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS="-Clink-arg=-Wl,--allow-shlib-undefined" \
      cargo "$1" --locked --target "$triple" --target-dir "$work/build" "${@:2}"
  }
  cargo_for_guest build
  contend=$work/build/$triple/debug/contend
else
  cargo_for_guest() { cargo "$1" --locked --target-dir target "${@:2}"; }
  # This is the build that `make test` makes.
  cargo_for_guest test --no-run --test cli
  contend=target/debug/contend
fi

# A library that exports only the probes has no other code to compile.
cargo_for_guest rustc -p contend-suites --lib --crate-type cdylib -- --cfg assembly_probes --emit "asm=$work/probes.s" \
  -C opt-level=3 -C codegen-units=1 -C debuginfo=0 -C debug-assertions=off -C overflow-checks=off
[ "${2:-}" != --prepare ] || exit 0
CONTEND_ASSEMBLY=$work/probes.s cargo test --locked --target-dir target --test contenders -- --quiet --ignored compiles_as_written

root=$work/root
rm -rf "$root"
mkdir -p "$root"/{bin,lib,proc,sys,dev,tmp}
ln -s lib "$root/lib64"
cp "$contend" "$(find "$work/guest" -name busybox -type f -perm -u+x | head -n 1)" "$root/bin"
for library in 'ld-linux-*' libc.so.6 libm.so.6 libgcc_s.so.1 'libhwloc.so.*' 'libudev.so.*' 'libcap.so.*'; do
  find "$work/guest" -path "*/$arch-linux-gnu/*" -name "$library" -exec cp -L {} "$root/lib" \;
done
cat scripts/guests/boot.sh "scripts/guests/$arch.sh" >"$root/init"
chmod +x "$root/init"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$work/initrd"

echo "Booting." >&2
host=$work/qemu/usr
LD_LIBRARY_PATH=$host/lib/x86_64-linux-gnu:$work/qemu/lib/x86_64-linux-gnu \
  QEMU_MODULE_DIR=$host/lib/x86_64-linux-gnu/qemu \
  timeout 600 "$host/bin/qemu-system-$arch" -L "$host/share/qemu" -L "$host/share/seabios" \
  "${machine[@]}" -m "${memory}M" -accel tcg,thread=multi -nodefaults -nic none -display none -no-reboot \
  -serial "file:$work/console" -kernel "$(find "$work/guest/boot" -name 'vmlinuz-*')" \
  -initrd "$work/initrd" -append "console=$console quiet loglevel=0 panic=-1 $options"

# The guest prints each command's JSON on a line of its own.
sed -n 's/^RESULTS //p' "$work/console" | jq -r --slurp -f "scripts/guests/$arch.jq" | tee "$work/checks"
! grep -q '^FAILED' "$work/checks" || fail "The guest's console is in $work/console."
