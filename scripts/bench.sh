#!/usr/bin/env bash
# `make bench`: builds, runs criterion, then runs contend, all into one folder.
set -euo pipefail
# shellcheck source=scripts/build.sh
. "$(dirname "$0")/build.sh"

out=${OUT:-reports/$(date +%Y-%m-%d-%H%M%S)}
run=("$contend" run --control --out "$out" "$@" "${args[@]}")

# Bad input is refused before criterion has spent any time.
plan=$("${run[@]}" --dry-run)
echo "Plan: ${plan##*$'\n'}" >&2

# Criterion times the default selection, which says nothing of a run with other arguments.
if [ ${#args[@]} -eq 0 ]; then
  echo "Criterion first: about 35 s." >&2
  mkdir -p -- "$out"
  CONTEND_BENCH_SECONDS=35 CRITERION_HOME=$(realpath -- "$out")/criterion \
    cargo bench "${cargo_flags[@]}" --quiet --bench contenders -- --quiet 2>&1 |
    sed -u '/^Benchmarking /d; /^Gnuplot /d' >&2
fi
exec "${run[@]}"
