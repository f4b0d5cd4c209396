//! Spins, delays and sleeps for each operation, of contenders built on PostgreSQL's locks.

use contend_locks::wait_stats::WaitStats;
use contend_round::{Metric, Per};

pub const SPINS: Metric = Metric { name: "spins_per_op", tally: "spins", per: Per::Op };
pub const DELAYS: Metric = Metric { name: "delays_per_op", tally: "delays", per: Per::Op };
/// Delays, and waits on the semaphore.
pub const SLEEPS: Metric = Metric { name: "sleeps_per_op", tally: "sleeps", per: Per::Op };

/// A worker's tallies for those metrics.
pub fn tallies(stats: Option<WaitStats>) -> Vec<(&'static str, u64)> {
    let Some(WaitStats { spins, delays, blocks }) = stats else { return Vec::new() };
    vec![(SPINS.tally, spins), (DELAYS.tally, delays), (SLEEPS.tally, delays + blocks)]
}
