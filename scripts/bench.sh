#!/usr/bin/env bash
# `make bench`: builds, runs contend, and then gives criterion the time that is left, all into one folder.
set -euo pipefail
# shellcheck source=scripts/build.sh
. "$(dirname "$0")/build.sh"

out=${OUT:-reports/$(date +%Y-%m-%d-%H%M%S)}

# A deadline in ARGS counts from here. The default of 20 minutes includes up to 10 of building.
deadline=$((SECONDS < 600 ? 1200 - SECONDS : 600))s
options=()
for ((index = 0; index < ${#args[@]}; index++)); do
  case ${args[index]} in
  --deadline) deadline=${args[++index]-} ;;
  --deadline=*) deadline=${args[index]#*=} ;;
  *) options+=("${args[index]}") ;;
  esac
done
# With nothing but --resume, a run goes on with its own options.
[ "${options[*]}" = --resume ] || options=(--control "$@" "${options[@]}")
run=("$contend" run --out "$out" "${options[@]}")

plan=$("${run[@]}" --deadline "$deadline" --dry-run --json)
seconds=$(sed -n 's/.*"deadline_seconds": *\([0-9]*\).*/\1/p' <<<"$plan")
end=$((SECONDS + seconds))
# Criterion can do nothing in a few seconds, and has nothing to show of an offered rate.
criterion_seconds=0
if [ "$seconds" -ge 60 ] && ! grep -q '"offered_per_sec": *[0-9]' <<<"$plan"; then
  criterion_seconds=$((seconds / 8))
  deadline=$((seconds - criterion_seconds))s
fi

# After Ctrl-C, what was measured still gets its reports.
trap : INT
status=0
"${run[@]}" --deadline "$deadline" || status=$?
[ "$status" != 2 ] && [ -e "$out/results.json" ] || exit "$status"
for extension in txt md html; do
  "$contend" report --counters --output "$out/counters.$extension" -- "$out" || exit "$status"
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
