#!/usr/bin/env bash
# `make bench`: builds, runs contend, and then gives criterion the time that is left, all into one folder.
set -euo pipefail
# shellcheck source=scripts/build.sh
. "$(dirname "$0")/build.sh"

out=${OUT:-reports/$(date +%Y-%m-%d-%H%M%S)}
run=("$contend" run --control --out "$out" "$@" "${args[@]}")

# A deadline in ARGS counts from here. The default of 20 minutes includes up to 10 of building.
seconds=$("${run[@]}" --dry-run --json | sed -n 's/.*"deadline_seconds": *\([0-9][0-9]*\).*/\1/p')
: "${seconds:=$((SECONDS < 600 ? 1200 - SECONDS : 600))}"
end=$((SECONDS + seconds))
criterion_seconds=$((seconds / 8))

# After Ctrl-C, what was measured still gets its reports.
trap : INT
status=0
"${run[@]}" --deadline "$((seconds - criterion_seconds))s" || status=$?
[ "$status" != 2 ] && [ -e "$out/results.json" ] || exit "$status"
for extension in txt md html; do
  "$contend" report --counters --output "$out/counters.$extension" -- "$out"
done

# The last fiftieth of the time is for the page.
left=$((end - SECONDS - seconds / 50 - 1))
left=$((left < criterion_seconds ? left : criterion_seconds))
if [ "$status" -le 1 ] && [ "$left" -gt 0 ]; then
  echo "Criterion: up to $left s." >&2
  # It is a second opinion, so the run stands without it.
  CONTEND_BENCH_RUN=$(realpath -- "$out") CONTEND_BENCH_SECONDS=$left timeout --foreground "$left" \
    "$criterion" --bench >"$out/criterion.log" 2>&1 ||
    echo "Criterion has no report. Its log ends: $(tail -n 1 -- "$out/criterion.log")" >&2
fi
# Now the page can link to the others.
"$contend" report --output "$out/index.html" -- "$out"
echo "To post: $out/counters.txt, and $out/index.html with the pages beside it." >&2
exit "$status"
