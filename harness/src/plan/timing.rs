//! How long slices last, how many there are, and what that adds up to.

use super::catalog::Pace;
use serde::{Deserialize, Serialize};

const MS: f64 = 1e6;
/// Slices that a round's throughput time is cut into, when they need not be longer.
const SLICES: f64 = 4.0;
/// The most that a slice is stretched for a long `--time`. More slices interleave better.
const LONG_SLICE_NS: f64 = 50.0 * MS;
/// A generous guess at passing a lock between sockets.
const HANDOFF_NS: f64 = 1e3;
/// A typical scheduler time slice.
const QUANTUM_NS: f64 = 4.0 * MS;

/// What a slice observes. Each observation would disturb the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Pass {
    /// Counts operations, with no clock in the loop.
    Throughput,
    /// Times every wait.
    Latency,
    /// Samples what each worker is doing.
    Sampling,
    /// Counts changes of holder.
    Handoffs,
    /// Times them.
    Gaps,
    /// Counts this group of events, which did not fit on the PMU beside the first.
    Events(usize),
}

/// The shape of a point's slices.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub warm_ns: f64,
    pub window_ns: f64,
    /// Throughput slices of each contender in a round.
    pub slices: usize,
    pub threads: usize,
    /// How many CPUs they share.
    pub cpus: usize,
    /// The time to build one contender, in each round.
    pub setup_ns: f64,
}

impl Timing {
    /// `time_ns` is the least throughput time for a contender in a round.
    pub fn new(pace: Pace, threads: usize, cpus: usize, time_ns: f64) -> Self {
        let hundred_ops = 100.0 * (pace.serial_ns + pace.parallel_ns / threads.min(cpus) as f64);
        let one_turn_each = threads as f64 * (pace.serial_ns + HANDOFF_NS)
            + threads.div_ceil(cpus) as f64 * pace.parallel_ns;
        let mut window_ns =
            (time_ns / SLICES).clamp(MS, LONG_SLICE_NS).max(hundred_ops).max(10.0 * one_turn_each);
        let mut warm_ns = (2.0 * MS).max(one_turn_each);
        if threads > cpus {
            // A queue of preempted waiters takes many time slices to form, and until
            // then a FIFO spinlock looks ten thousand times faster than it is.
            let rotation = threads.div_ceil(cpus) as f64 * QUANTUM_NS;
            window_ns = window_ns.max(100.0 * MS).max(5.0 * rotation);
            warm_ns = warm_ns.max(200.0 * MS).max(2.0 * rotation);
        }
        Timing {
            warm_ns,
            window_ns,
            slices: (time_ns / window_ns).ceil() as usize,
            threads,
            cpus,
            setup_ns: pace.setup_ns,
        }
    }

    /// Whether some CPU runs more than one thread.
    pub fn crowded(&self) -> bool {
        self.threads > self.cpus
    }

    /// The counting window of `pass`. Sampling takes a round's whole time in one.
    pub fn window_of(&self, pass: Pass) -> f64 {
        self.window_ns * if pass == Pass::Sampling { self.slices as f64 } else { 1.0 }
    }

    /// The passes of a round, in order, given so many `groups` of events. Each visits
    /// every contender once.
    pub fn passes(&self, round: usize, quick: bool, groups: usize) -> Vec<Pass> {
        let mut passes = vec![Pass::Throughput; self.slices];
        let every = |rounds| round.is_multiple_of(if self.crowded() { 10 } else { rounds });
        if every(4) {
            passes.extend((1..groups).map(Pass::Events));
        }
        if every(4) && !quick {
            passes.extend([Pass::Latency, Pass::Handoffs]);
            passes.extend((self.threads > 1 && !self.crowded()).then_some(Pass::Gaps));
        }
        if every(2) && !quick {
            passes.push(Pass::Sampling);
        }
        passes
    }

    /// The expected duration of the first `rounds` rounds, if all events fit in one group.
    pub fn seconds(&self, rounds: usize, quick: bool, contenders: usize) -> f64 {
        // Starting a process and calibrating; then waking, reading and stopping
        // each worker in each slice.
        let start_ns =
            15.0 * MS + self.threads as f64 * 0.2 * MS + contenders as f64 * self.setup_ns;
        let overhead_ns = self.warm_ns + 1.5 * MS + self.threads as f64 * 0.05 * MS;
        let round_ns = |round| {
            let passes = self.passes(round, quick, 1).into_iter();
            start_ns
                + contenders as f64
                    * passes.map(|pass| overhead_ns + self.window_of(pass)).sum::<f64>()
        };
        // The passes repeat every twenty rounds.
        let first = |rounds| (0..rounds).map(round_ns).sum::<f64>();
        ((rounds / 20) as f64 * first(rounds.min(20)) + first(rounds % 20)) / 1e9
    }
}

/// Whether a contender with more threads than CPUs has all but stopped: an operation
/// takes a hundred times longer than it should, or ten times and waits for the scheduler.
pub(crate) fn collapsed(pace: Pace, ops_per_sec: f64) -> bool {
    let nominal_ns = pace.serial_ns + pace.parallel_ns + HANDOFF_NS;
    1e9 / ops_per_sec > (100.0 * nominal_ns).min((10.0 * nominal_ns).max(QUANTUM_NS / 4.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(hold_ns: f64, threads: usize, cpus: usize, time_ms: f64) -> Timing {
        Timing::new(Pace { serial_ns: hold_ns, ..Pace::default() }, threads, cpus, time_ms * MS)
    }

    #[test]
    fn a_round_is_four_short_slices_unless_they_must_be_longer() {
        let shape = |timing: Timing| (timing.slices, (timing.window_ns / MS).round());
        assert_eq!(shape(timing(50.0, 2, 2, 40.0)), (4, 10.0));
        assert_eq!(shape(timing(50.0, 2, 2, 1000.0)), (20, 50.0));
        assert_eq!(shape(timing(MS, 2, 2, 40.0)), (1, 100.0));
        assert_eq!(shape(timing(MS, 64, 64, 40.0)), (1, 641.0));
    }

    #[test]
    fn threads_that_share_a_cpu_think_in_turn() {
        let timing = Timing::new(
            Pace { serial_ns: 0.0, parallel_ns: 25.0 * MS, setup_ns: 0.0 },
            64,
            2,
            40.0 * MS,
        );
        assert!(timing.warm_ns >= 32.0 * 25.0 * MS && timing.window_ns >= 10.0 * timing.warm_ns);
    }

    #[test]
    fn a_rate_that_the_scheduler_sets_is_a_collapse() {
        let at = |serial_ns, rate| collapsed(Pace { serial_ns, ..Pace::default() }, rate);
        assert!(at(50.0, 5000.0) && at(100e3, 170.0) && at(50.0, 0.0));
        assert!(!at(50.0, 50e3) && !at(100e3, 2000.0) && !at(10.0 * MS, 50.0));
    }

    #[test]
    fn more_threads_than_cpus_warm_up_long() {
        assert_eq!(timing(50.0, 8, 8, 40.0).warm_ns, 2.0 * MS);
        assert_eq!(timing(50.0, 8, 2, 40.0).warm_ns, 200.0 * MS);
    }
}
