//! Chooses where and how often waits are timed, so that timing them does not change them.
//!
//! A reading stalls the processor, so where operations are short only one in many is timed. Time
//! that is added between a release and the next acquisition lets in a waiter that would have
//! starved. So when every operation is timed, the clock's cost is taken out of the think and the
//! hold; and with too little think, both readings go inside the lock.

use super::pacer::Pacer;
use super::phase::now_ns;
use contend_results::median;
use serde::{Deserialize, Serialize};

/// Every operation is timed if the readings take less than this share of one.
const NEGLIGIBLE: f64 = 0.1;
/// Otherwise so few are timed that the readings take this share of all operations' time.
const MOST_OVERHEAD: f64 = 0.02;
/// Recording a wait costs about this many readings of the clock.
const RECORDING: f64 = 0.5;

/// How a worker times its waits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clocks {
    /// One operation in so many is timed. They are chosen by count, never by their length.
    pub one_in: u32,
    /// Whether a wait is timed from the end of the worker's last critical section, less its think.
    pub inside_lock: bool,
}

/// The time that one reading of the clock takes on the calling thread.
pub(super) fn reading_cost_ns() -> f64 {
    let once = |_| {
        let start = now_ns();
        (0..15).for_each(|_| _ = std::hint::black_box(now_ns()));
        (now_ns() - start) as f64 / 16.0
    };
    median((0..9).map(once)).unwrap_or_default()
}

impl Clocks {
    /// The clocks for a workload that has `pacer` and does an operation every `ns_per_op`, and the
    /// pacer that makes room for them. For `every_wait`, the end of each section is timed as well.
    pub(super) fn choose(
        pacer: Pacer,
        ns_per_op: f64,
        cost_ns: f64,
        every_wait: bool,
    ) -> (Self, Pacer) {
        let (asking_ns, leaving_ns) =
            ((1.0 + RECORDING) * cost_ns, if every_wait { cost_ns } else { 0.0 });
        // A wait that is timed from inside the lock has the think taken off, so that must be known.
        let inside_lock = pacer.hold_ns.is_some()
            && pacer.constant_think
            && pacer.think_ns < asking_ns + cost_ns / 2.0;
        let (in_hold_ns, in_think_ns) = match pacer.hold_ns {
            Some(_) if inside_lock => (cost_ns + asking_ns, 0.0),
            Some(_) => (cost_ns + leaving_ns, asking_ns),
            // The grant is at the operation's end, outside any lock.
            None => (0.0, cost_ns + asking_ns),
        };
        if every_wait || in_hold_ns + in_think_ns < NEGLIGIBLE * ns_per_op {
            return (Clocks { one_in: 1, inside_lock }, pacer.shortened(in_hold_ns, in_think_ns));
        }
        let one_in = ((in_hold_ns + in_think_ns) / (MOST_OVERHEAD * ns_per_op)).ceil() as u32;
        (Clocks { one_in: one_in.clamp(1, 1000), inside_lock }, pacer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `one_in`, `inside_lock`, and the hold and think that are left, with a clock of 20 ns.
    fn chosen(
        hold_ns: Option<f64>,
        think_ns: f64,
        ns_per_op: f64,
    ) -> (u32, bool, Option<f64>, f64) {
        let pacer = Pacer::constant(hold_ns, think_ns);
        let (clocks, pacer) = Clocks::choose(pacer, ns_per_op, 20.0, false);
        (clocks.one_in, clocks.inside_lock, pacer.hold_ns, pacer.think_ns)
    }

    #[test]
    fn work_makes_room_for_the_clock_where_it_can() {
        assert_eq!(chosen(Some(50.0), 200.0, 900.0), (1, false, Some(30.0), 170.0));
        assert_eq!(chosen(None, 1000.0, 600.0), (1, false, None, 950.0));
    }

    #[test]
    fn with_no_think_nothing_comes_between_a_release_and_the_next_acquisition() {
        assert_eq!(chosen(Some(1000.0), 0.0, 1010.0), (1, true, Some(950.0), 0.0));
    }

    #[test]
    fn where_operations_are_short_few_are_timed() {
        assert_eq!(chosen(Some(50.0), 200.0, 250.0), (10, false, Some(50.0), 200.0));
        assert_eq!(chosen(Some(0.0), 0.0, 10.0), (250, true, Some(0.0), 0.0));
        assert_eq!(chosen(None, 0.0, 1e6), (1, false, None, 0.0));
    }
}
