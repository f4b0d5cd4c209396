# The few things that a person runs. Each does its own set-up.
#
#   ARGS       more arguments for `contend run`, such as ARGS="mutex --threads 1,64"
#   OUT        the folder for a run (default: a new one under reports/)
#   FEATURES   `vendored` downloads and builds hwloc, where the distribution's cannot be had
#   UPGRADE    `yes` lets a target that installs packages upgrade others for them

# Handed to the scripts through the environment, so that no shell reads them twice.
export ARGS OUT FEATURES UPGRADE

# What set-up has unpacked comes after what the host has.
export PATH := $(PATH):$(CURDIR)/target/deps/bin
ifdef PKG_CONFIG_PATH
export PKG_CONFIG_PATH := $(PKG_CONFIG_PATH):$(CURDIR)/target/deps/hwloc
endif

.PHONY: bench bench-all bench-peers validate install c2c test test-tools test-emulated test-dist dist lint setup

## Measure every suite's default selection, and write a report.
bench: setup
	@scripts/bench.sh

## Likewise with every contender.
bench-all: setup
	@scripts/bench.sh --all

## Set our locks beside Concurrency Kit's, Abseil's, nsync's and oneTBB's, and the PostgreSQL plugins.
bench-peers: setup
	@scripts/bench-peers.sh

## Put the program in cargo's folder of programs.
install: setup
	cargo install --locked --features "$(FEATURES)" --path . --target-dir target

## Measure cases whose answers are known, to show that figures hold on this host.
validate: setup
	@scripts/validate.sh

## Name the cache lines that bounce, with perf c2c: ARGS="mutex/mcs --threads 8".
c2c: setup
	@scripts/c2c.sh

## Run the tests that need nothing but Rust.
test: setup
	cargo test --locked --features "$(FEATURES)"

## Run the tests that need other programs, installing those too.
test-tools: setup
	@scripts/test-tools.sh

## Check placement on an emulated two-socket host, counters on an emulated PMU, and the instructions for both.
test-emulated: setup
	@scripts/emulate.sh x86_64
	@scripts/emulate.sh aarch64

## Check that the archive and the recorder work with glibc 2.28. Needs micromamba.
test-dist: setup
	@scripts/test-dist.sh

## Build an archive with the program, its header, man pages and completions.
dist: setup
	@scripts/dist.sh

# build.rs compiles this, so cargo's checks do not reach it.
TRIAL_LIBRARY = programs/src/trial/library/lib.rs

## Check formatting, lints and documentation. Needs shellcheck, cppcheck and npm.
lint: setup
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	rustfmt --check --edition 2024 $(TRIAL_LIBRARY)
	clippy-driver --edition 2024 --crate-type staticlib --emit metadata -o target/trial.rmeta -D warnings $(TRIAL_LIBRARY)
	cargo check --locked
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --document-private-items
	shellcheck .ci/run scripts/*.sh scripts/guests/*.sh
	scripts/lint-js.sh
	scripts/lint-c.sh

## Get hwloc and a C compiler if they are missing, without changing any installed package.
setup:
	@scripts/setup.sh
