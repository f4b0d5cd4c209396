# shellcheck shell=bash disable=SC2034
# Builds a release. Sourced by the other scripts, for which it sets:
#   contend      the program
#   cargo_flags  what makes cargo reuse this build
#   args         the words of ARGS

cargo_flags=(--locked --features "${FEATURES:-}")
# One command builds both side by side, with the same features, so nothing is compiled twice.
cargo build "${cargo_flags[@]}" --release --bin contend --bench contenders
contend=$(cargo metadata --format-version 1 --no-deps |
  sed 's/.*"target_directory":"\([^"]*\)".*/\1/')/release/contend

# xargs honours quotes as a shell would, but expands and runs nothing.
words=$(xargs -r printf '%s\n' <<<"${ARGS:-}")
args=()
[ -z "$words" ] || mapfile -t args <<<"$words"
