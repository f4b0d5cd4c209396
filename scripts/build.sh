# shellcheck shell=bash disable=SC2034
# Builds a release. Sourced by the other scripts, for which it sets:
#   contend      the program
#   criterion    the benchmark that `cargo bench` runs
#   args         the words of ARGS

# One command builds both side by side, with the same features, so nothing is compiled twice.
built=$(cargo build --locked --features "${FEATURES:-}" --release --bin contend --bench contenders \
  --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
contend=$(grep '/contend$' <<<"$built")
criterion=$(grep '/contenders-[0-9a-f]*$' <<<"$built")

# xargs honours quotes as a shell would, but expands and runs nothing.
words=$(xargs -r printf '%s\n' <<<"${ARGS:-}")
args=()
[ -z "$words" ] || mapfile -t args <<<"$words"
