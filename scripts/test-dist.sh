#!/usr/bin/env bash
# `make test-dist`: checks that the archive and its recorder work with glibc 2.28, and that so does
# the recorder of a plain build. Needs micromamba and jq.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"
have micromamba || fail "This needs micromamba, to fetch glibc 2.28."
have jq || install_packages jq jq
# shellcheck source=scripts/old-glibc.sh
. "$(dirname "$0")/old-glibc.sh"

root=$PWD
archive=$(scripts/dist.sh)
cargo build --locked --features "${FEATURES:-}" --target-dir target -p contend
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
tar -xzf "$archive" --strip-components=1

# runs_on_old_glibc PROGRAM: makes it use that loader and those libraries.
runs_on_old_glibc() {
  "$old_tools/patchelf" --set-interpreter "$old_libs/ld-2.28.so" --force-rpath --set-rpath "$old_libs" "$1"
}

# check_versions FILE
check_versions() {
  local needed
  needed=$(glibc_needed "$1")
  [ "$(printf '%s\n' "$needed" 2.28 | sort -V | tail -n 1)" = 2.28 ] || fail "$1 needs glibc $needed."
}

# expect FILTER COMMAND...: fails unless jq's FILTER is true of what the command prints.
expect() {
  timeout 120 "${@:2}" >out.json 2>errors || fail "This failed: ${*:2}" "$(cat errors)"
  jq -e "$1" out.json >/dev/null || fail "Not $1: ${*:2}" "$(cat out.json)"
}

check_versions bin/contend
runs_on_old_glibc bin/contend
expect '.results | length == 2 and all(.status == "ok")' \
  bin/contend run mutex/std mutex/pthread --threads 2 --rounds 1 --quick --json

for program in known old_libc changes; do
  "$old_cc" -O2 -pthread -I include "$root/tests/cli/programs/$program.c" -o "$program" -ldl
  runs_on_old_glibc "$program"
done
for contend in bin/contend "$root/target/debug/contend"; do
  # shellcheck disable=SC2016
  "$contend" record -- sh -c 'cp "$LD_PRELOAD" recorder.so' >/dev/null 2>&1
  check_versions recorder.so
  expect '.locks[] | select(.name == "dear_mu") | .acquisitions == 100 and .callers == ["flush"]' \
    "$contend" record --json -- ./known threads
  expect '.locks[] | select(.name == "turn_mu") | .acquisitions >= 1000' "$contend" record --json -- ./old_libc
  # shellcheck disable=SC2016
  "$contend" try -- sh -c 'cp "$LD_PRELOAD" trial.so' >/dev/null 2>&1
  check_versions trial.so
  # The program fails unless its mutex is changed, and keeps its count.
  expect '.complete' "$contend" try --json -- ./changes 100000 3
done

# A compiler that cannot build the recorder costs nothing else.
(cd "$root" && CFLAGS='-include no-such-header.h' cargo build --quiet --locked --features "${FEATURES:-}" --target-dir target -p contend)
expect '.complete' "$root/target/debug/contend" run mutex/std --threads 1 --rounds 1 --quick --json
refusal=$("$root/target/debug/contend" record -- true 2>&1) || true
[[ $refusal == *"has no recorder"*no-such-header.h* ]] || fail "record did not say why it cannot: $refusal"
echo "The archive and both builds' preloaded libraries work with glibc 2.28."
