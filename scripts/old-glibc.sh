# shellcheck shell=bash disable=SC2034
# Fetches conda-forge's compiler for glibc 2.28 under target/. Sourced by the other scripts, for which it sets:
#   old_tools    the folder of its programs
#   old_cc       the compiler
#   old_libs     the folder of that C library and its loader

old_tools=$PWD/target/glibc-2.28/bin
old_cc=$old_tools/$(uname -m)-conda-linux-gnu-gcc
old_libs=$PWD/target/glibc-2.28/$(uname -m)-conda-linux-gnu/sysroot/lib64
if [ ! -x "$old_cc" ]; then
  platform=linux-$(uname -m | sed 's/x86_64/64/')
  echo "Fetching a compiler for glibc 2.28 under target/. The system is not changed." >&2
  micromamba create -y -q -p "${old_tools%/bin}" -c conda-forge \
    "sysroot_$platform=2.28" "gcc_impl_$platform=13" patchelf >&2
fi
