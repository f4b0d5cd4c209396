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
  echo "Criterion first: up to about 35 s." >&2
  mkdir -p -- "$out"
  # Its figures are in its own report, which ours links to. They are printed only if it fails.
  log=$out/criterion.log
  CONTEND_BENCH_SECONDS=35 CRITERION_HOME=$(realpath -- "$out")/criterion \
    cargo bench "${cargo_flags[@]}" --quiet --bench contenders -- --quiet >"$log" 2>&1 ||
    { tail -n 40 -- "$log" >&2; exit 1; }
fi
exec "${run[@]}"
