#!/usr/bin/env bash
# `make test-tools`: the tests that are ignored because they need other programs.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/packages.sh"

have perf || install_packages linux-perf perf
have strace || install_packages strace strace
have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
  install_packages postgresql "postgresql-server postgresql-contrib"
compgen -G '/usr/include/postgresql/*/server/postgres.h' >/dev/null || have pg_server_config ||
  install_packages postgresql-server-dev-all postgresql-server-devel
have chromium || install_packages chromium chromium
pkg-config --exists ck || install_packages libck-dev ck-devel
has_header c++ absl/synchronization/mutex.h || install_packages "g++ libabsl-dev" "gcc-c++ abseil-cpp-devel"
has_header c++ oneapi/tbb/rw_mutex.h || install_packages "g++ libtbb-dev" "gcc-c++ tbb-devel"
# Where the distribution lacks it, its own test fails and the others still run.
has_header c nsync_mu.h || install_packages libnsync-dev nsync-devel || true

cargo test --locked --features "${FEATURES:-}" --lib --tests -- --ignored --skip compiles_as_written
cargo test --locked --features "${FEATURES:-}" --bench many_workers
