//! The largest requests that are accepted. `docs/commands.md` states them.

/// Threads at one point: four for each CPU of a 4,096-CPU host.
pub const THREADS: usize = 16_384;
/// Rounds at one point.
pub const ROUNDS: u64 = 10_000;
/// Throughput time for one contender in one round, in nanoseconds.
pub const TIME_NS: f64 = 60e9;
/// The time for one point, in nanoseconds.
pub const BUDGET_NS: f64 = 86_400e9;
/// A duration parameter, in nanoseconds. A slice lasts a hundred of them.
pub const DURATION_NS: f64 = 1e9;
/// A file of durations, which is room for about ten million.
pub const DURATION_FILE_BYTES: u64 = 128 << 20;
/// A topology or a script of SQL. The topology of a 4,096-CPU machine takes about 10 MB.
pub const TEXT_FILE_BYTES: u64 = 256 << 20;
/// A plugin or a section, with its debug information.
pub const LIBRARY_BYTES: u64 = 1 << 30;
/// Stored results or a recording. The largest plan, with ten contenders, takes about half of this.
pub const STORED_BYTES: u64 = 4 << 30;
/// The offered rate, in requests a second.
pub const RATES: std::ops::RangeInclusive<f64> = 1.0..=1e9;
/// Variants that one `--tune` adds.
pub const VARIANTS: usize = 256;
/// Points in one plan.
pub const POINTS: usize = 20_000;
/// The estimated duration of one plan, in seconds.
pub const PLAN_SECONDS: f64 = 30.0 * 86_400.0;
/// Events that a user adds.
pub const EVENTS: usize = 64;
