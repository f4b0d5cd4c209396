//! Finds other programs on the workers' CPUs, from the accounts of whole CPUs.
//!
//! A worker that shares its CPU with others of ours, or that often sleeps, cannot tell a rival from
//! its own accounts. These are coarse, so they judge a whole round at a time.

use crate::host::cpu_times::{CpuTime, RESOLUTION_NS};
use std::collections::BTreeMap;
use std::time::Instant;

/// CPU time so far. A thread's is a pair: exact, and as the scheduler's tick sampled it.
pub struct CpuLedger {
    at: Instant,
    cpus: BTreeMap<usize, CpuTime>,
    /// The time of our threads on each CPU that has some.
    own: BTreeMap<usize, [f64; 2]>,
    /// The controller's time, which may have been on any CPU.
    controller: [f64; 2],
}

impl CpuLedger {
    pub(super) fn new(cpus: BTreeMap<usize, CpuTime>, controller: [f64; 2]) -> Self {
        CpuLedger { at: Instant::now(), cpus, own: BTreeMap::new(), controller }
    }

    /// Adds the `time` of one of our threads, which is pinned to `cpu`.
    pub(super) fn add_own(&mut self, cpu: usize, time: [f64; 2]) {
        let sum = self.own.entry(cpu).or_insert(self.controller);
        *sum = [sum[0] + time[0], sum[1] + time[1]];
    }

    /// The greatest share that other programs have surely taken of any CPU of ours, since `before`.
    pub fn others_share_since(&self, before: &CpuLedger) -> f64 {
        let wall_ns = (self.at - before.at).as_nanos() as f64;
        let others_ns = |(cpu, own): (&usize, &[f64; 2])| {
            let (now, then, own_then) =
                (self.cpus.get(cpu)?, before.cpus.get(cpu)?, before.own.get(cpu)?);
            // The first includes the cost of waking an idle CPU, and the second is rounded more.
            let not_idle_ns = wall_ns - (now.idle_ns - then.idle_ns) - (own[0] - own_then[0]);
            let sampled_ns = now.busy_ns() - then.busy_ns() - (own[1] - own_then[1]);
            Some(not_idle_ns.min(sampled_ns))
        };
        let most_ns = self.own.iter().filter_map(others_ns).fold(0.0, f64::max);
        (most_ns - RESOLUTION_NS).max(0.0) / wall_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    /// The percentage that others took of 100 ms in which CPU 0 was so long busy and idle, and ran our worker.
    fn taken(busy_ms: f64, idle_ms: f64, worker_ms: f64) -> f64 {
        let ledger = |busy_ms: f64, idle_ms: f64, worker_ms: f64| {
            let time =
                CpuTime { user_ns: busy_ms * 1e6, idle_ns: idle_ms * 1e6, ..CpuTime::default() };
            let elsewhere = CpuTime { user_ns: (busy_ms + idle_ms) * 1e6, ..CpuTime::default() };
            let mut ledger = CpuLedger::new([(0, time), (1, elsewhere)].into(), [0.0; 2]);
            ledger.add_own(0, [worker_ms * 1e6; 2]);
            ledger
        };
        let before = ledger(0.0, 0.0, 0.0);
        let at = before.at + Duration::from_millis(100);
        (100.0
            * CpuLedger { at, ..ledger(busy_ms, idle_ms, worker_ms) }.others_share_since(&before))
        .round()
    }

    #[test]
    fn a_rival_on_a_workers_cpu_is_found_however_the_worker_waits() {
        assert_eq!([taken(100.0, 0.0, 50.0), taken(100.0, 0.0, 5.0)], [40.0, 85.0]);
        assert_eq!([taken(100.0, 0.0, 99.0), taken(10.0, 90.0, 5.0)], [0.0; 2]);
    }

    #[test]
    fn accounts_that_do_not_move_accuse_nobody() {
        assert_eq!(taken(0.0, 0.0, 5.0), 0.0);
    }
}
