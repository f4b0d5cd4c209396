//! The lengths of a point's slices, and a guess at what they cost.
//!
//! A round has up to three turns. Slices have these least lengths:
//!
//! | Case | Window | Warm-up |
//! |---|---|---|
//! | Normally | 8 ms, and a third of `--time` | 1 ms |
//! | Many threads | 50 µs for each | |
//! | Long work | 100 operations, and ten for each thread | One for each thread |
//! | Rare long work | Enough that its time varies by at most half | |
//! | Large state, which must return to the caches | Half its set-up time | The same |
//! | `--rate` | 200 requests, and 20 ms | 5 ms |
//! | More threads than CPUs | 60 ms or more | 120 ms or more |
//!
//! A queue of preempted waiters takes long to form, hence the last row. A contender is then
//! *collapsed* if it takes a hundred times longer than its work and a 1 µs hand-off, or ten times
//! longer and over a millisecond.
//!
//! Threads that starve do not lengthen slices. Where starving changes a rate, a long slice shows
//! that anyway, and fairness is read from the long slices.

use super::request::Request;
use super::settings::Case;
use contend_results::{Goal, LEAST_ROUNDS};
use contend_round::Pace;
use contend_round::orders::Lengths;
use contend_round::shape::Shape;

const MS: f64 = 1e6;
/// The window where nothing needs a longer one. Rounds narrow an interval, and long windows do not.
const WINDOW_NS: f64 = 8.0 * MS;
/// The turns of a round with such windows. One of them is likely to be undisturbed.
const TURNS: f64 = 3.0;
/// The shortest long slice, by which a steady state is checked.
const LONG: Lengths = Lengths { warm_ns: 60.0 * MS, window_ns: 100.0 * MS };
/// The requests that a window of an open loop holds, at least.
const LEAST_REQUESTS: f64 = 200.0;
/// A generous guess at passing a lock between sockets.
const HANDOFF_NS: f64 = 1e3;
/// A typical scheduler time slice.
const QUANTUM_NS: f64 = 4.0 * MS;
/// A guess at what each worker adds to starting and stopping a slice.
const WORKER_NS: f64 = 0.05 * MS;

/// The lengths of a point's slices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// An ordinary slice. At first it is the shortest that the workload's nominal pace allows.
    pub lengths: Lengths,
    /// How many such slices a contender has in a round.
    pub turns: usize,
    /// The longest window that one worker needs when it runs alone.
    pub solo_ns: f64,
    /// Whether some CPU runs more than one thread.
    pub crowded: bool,
    /// Whether verdicts go by waits, so that every round must time them.
    pub times_waits: bool,
    /// A guess at the time to start a round's process, without its contenders.
    start_ns: f64,
    /// The same of building one contender.
    setup_ns: f64,
    /// The same of waking and stopping the workers of a slice, and checking its invariant.
    overhead_ns: f64,
}

impl Timing {
    /// The timing of `case`, which has this `pace`, with so many `threads` on so many `cpus`.
    pub(super) fn new(
        case: &Case,
        pace: Pace,
        threads: usize,
        cpus: usize,
        request: &Request,
    ) -> Self {
        let op_ns = pace.serial_ns + pace.parallel_ns;
        let threads_per_cpu = threads.div_ceil(cpus) as f64;
        let hundred_ops_ns = 100.0 * (pace.serial_ns + pace.parallel_ns / threads.min(cpus) as f64);
        let one_op_each_ns =
            threads as f64 * (pace.serial_ns + HANDOFF_NS) + threads_per_cpu * pace.parallel_ns;
        // The time of this window's operations has a standard deviation of half its length.
        let rare_draws_ns =
            4.0 * case.shapes.values().map(Shape::variance).sum::<f64>() / op_ns.max(1.0);
        let overhead_ns = 0.4 * MS + threads as f64 * WORKER_NS + 0.03 * pace.setup_ns;
        // Each contender must get its state back into the caches that the one before has filled.
        let refill_ns = pace.setup_ns / 2.0;
        let is_trial = request.rounds.is_some_and(|rounds| rounds < LEAST_ROUNDS as u64);
        let windows_ns = [
            if is_trial { MS } else { WINDOW_NS },
            request.time_ns() / TURNS,
            threads as f64 * WORKER_NS,
            hundred_ops_ns,
            10.0 * one_op_each_ns,
            rare_draws_ns,
            refill_ns,
            case.rate().map_or(0.0, |per_sec| (LEAST_REQUESTS * 1e9 / per_sec).max(20.0 * MS)),
        ];
        let mut window_ns = windows_ns.into_iter().fold(0.0, f64::max);
        let mut warm_ns =
            one_op_each_ns.max(refill_ns).max(if case.rate().is_some() { 5.0 * MS } else { MS });
        if threads > cpus {
            // A queue of preempted waiters takes many time slices to form, and until
            // then a FIFO spinlock looks ten thousand times faster than it is.
            let rotation_ns = threads_per_cpu * QUANTUM_NS;
            window_ns = window_ns.max(60.0 * MS).max(4.0 * rotation_ns);
            warm_ns = warm_ns.max(120.0 * MS).max(2.0 * rotation_ns);
        }
        let turns = (request.time_ns().max(TURNS * WINDOW_NS) / window_ns).min(TURNS);
        Timing {
            lengths: Lengths { warm_ns, window_ns },
            turns: turns.ceil() as usize,
            solo_ns: (20.0 * MS).max(50.0 * op_ns).max(rare_draws_ns),
            crowded: threads > cpus,
            times_waits: request.goal == Goal::P99 && case.rate().is_none(),
            start_ns: 14.0 * MS + threads as f64 * 0.2 * MS,
            setup_ns: pace.setup_ns,
            // Each worker finishes the operation that it is in.
            overhead_ns: overhead_ns + one_op_each_ns,
        }
    }

    /// The long slice that ordinary ones are set against.
    pub fn long(&self) -> Lengths {
        let Lengths { warm_ns, window_ns } = self.lengths;
        Lengths {
            warm_ns: LONG.warm_ns.max(2.0 * (warm_ns + window_ns)),
            window_ns: LONG.window_ns.max(window_ns).max(warm_ns),
        }
    }

    /// This timing, with one long slice in place of the ordinary ones.
    pub fn lengthened(self) -> Self {
        Timing { lengths: self.long(), turns: 1, ..self }
    }

    /// The time for which a contender's operations are counted in a round.
    pub fn timed_ns(&self) -> f64 {
        self.turns as f64 * self.lengths.window_ns
    }

    /// A guess at the whole time of a slice of these `lengths`.
    pub fn slice_ns(&self, lengths: Lengths) -> f64 {
        lengths.warm_ns + lengths.window_ns + self.overhead_ns
    }

    /// A guess at the time of a round of so many `contenders` that has only what its verdicts rest on.
    pub fn round_ns(&self, contenders: usize) -> f64 {
        let each_ns = self.setup_ns + self.turns as f64 * self.slice_ns(self.lengths);
        let counting_ns = self.start_ns + contenders as f64 * each_ns;
        if self.times_waits { 2.0 * counting_ns } else { counting_ns }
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

    fn timing(case: &Case, pace: Pace, threads: usize, cpus: usize, time_ms: f64) -> Timing {
        let request = Request { time_ns: Some(time_ms * MS), ..Request::default() };
        Timing::new(case, pace, threads, cpus, &request)
    }

    fn holding(serial_ns: f64) -> Pace {
        Pace { serial_ns, ..Pace::default() }
    }

    #[test]
    fn a_round_is_three_turns_unless_windows_must_be_longer() {
        let shape = |hold_ns, threads, time_ms| {
            let timing = timing(&Case::default(), holding(hold_ns), threads, threads, time_ms);
            (timing.turns, (timing.lengths.window_ns / MS).round())
        };
        assert_eq!([5.0, 900.0].map(|ms| shape(50.0, 2, ms)), [(3, 8.0), (3, 300.0)]);
        assert_eq!([2, 64].map(|threads| shape(MS, threads, 40.0)), [(1, 100.0), (1, 641.0)]);
        assert_eq!(shape(50.0, 256, 5.0), (2, 13.0));
    }

    #[test]
    fn a_window_holds_several_of_a_rare_long_draw() {
        let shape = Shape::parse("99.99%:0+0.01%:20ms").unwrap();
        let pace = holding(shape.mean_ns());
        let case = Case { shapes: [("hold".into(), shape)].into(), ..Case::default() };
        assert_eq!((timing(&case, pace, 1, 1, 5.0).lengths.window_ns / MS).round(), 80.0);
    }

    #[test]
    fn threads_that_share_a_cpu_think_in_turn() {
        let pace = Pace { parallel_ns: 25.0 * MS, ..Pace::default() };
        let least = timing(&Case::default(), pace, 64, 2, 40.0).lengths;
        assert!(least.warm_ns >= 32.0 * 25.0 * MS && least.window_ns >= 10.0 * least.warm_ns);
    }

    #[test]
    fn a_rate_that_the_scheduler_sets_is_a_collapse() {
        let at = |serial_ns, rate| collapsed(holding(serial_ns), rate);
        assert!(at(50.0, 5000.0) && at(100e3, 170.0) && at(50.0, 0.0));
        assert!(!at(50.0, 50e3) && !at(100e3, 2000.0) && !at(10.0 * MS, 50.0));
    }

    #[test]
    fn more_threads_than_cpus_warm_up_long() {
        let warm_ns = |cpus| timing(&Case::default(), holding(50.0), 8, cpus, 40.0).lengths.warm_ns;
        assert_eq!([8, 2].map(warm_ns), [MS, 120.0 * MS]);
    }
}
