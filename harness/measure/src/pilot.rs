//! Finds the warm-up and window past which a contender's rate has stopped moving.
//!
//! A pilot runs the contender from fresh state without a break, and traces its rate. The host's
//! noise moves a trace too, so only a movement that every fresh start repeats is the contender's.

use contend_results::median;
use contend_round::orders::{Lengths, PILOT_BINS};
use contend_round::slice::Slice;

/// The blocks of bins that are each set against the last quarter of a trace, by where they end.
const BLOCK_ENDS: [usize; 8] = [1, 2, 4, 8, 16, 24, 32, 48];
/// A block within this of the last quarter has settled.
const TOLERANCE: f64 = 0.05;
/// How many fresh starts must agree on a movement, and how many of them at the last length.
const STARTS: usize = 5;
const STARTS_AT_LENGTH: usize = 2;
/// How much longer the next traces are, when the rate still moves in the second half.
const GROWTH: f64 = 3.0;
/// A window holds this many of the longest absence of any thread, and of the time between stalls.
const CYCLES_IN_WINDOW: f64 = 4.0;
/// A bin with less than this share of the typical rate has a stall in it.
const STALLED: f64 = 0.75;
/// Stalls that cost less than this share of a trace need no longer window.
const NEGLIGIBLE_STALLS: f64 = 0.02;

/// What was found for one contender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PilotFinding {
    pub lengths: Lengths,
    /// Whether the rate settled, if the pilot could tell.
    pub steady: Option<bool>,
}

/// One contender's pilot, while it has yet to find anything.
pub(super) struct Pilot {
    /// The least lengths that the point allows.
    least: Lengths,
    /// The length of the next trace.
    pub trace_ns: f64,
    /// The longest trace that there is time for.
    longest_ns: f64,
    /// The traces of this length so far.
    traces: Vec<Slice>,
    /// The number of traces of any length so far.
    starts: usize,
}

/// How far each block of a trace is from its last quarter, as a log ratio, beyond what counting
/// whole operations can explain. Each has its median bin's rate, since a stall is no movement.
fn deviations(slice: &Slice) -> [f64; BLOCK_ENDS.len()] {
    let rate_and_step = |bins: &[(u64, f64)]| {
        let ops = bins.iter().map(|bin| bin.0).sum::<u64>() as f64 + 1.0;
        let rate = median(bins.iter().map(|&(ops, ns)| (ops as f64 + 1.0) / ns)).unwrap_or(1.0);
        (rate, (slice.done.len() * bins.len()) as f64 / ops)
    };
    let (settled, settled_step) =
        rate_and_step(&slice.trace.bins[BLOCK_ENDS[BLOCK_ENDS.len() - 1]..]);
    let mut start = 0;
    BLOCK_ENDS.map(|end| {
        let (rate, step) =
            rate_and_step(&slice.trace.bins[std::mem::replace(&mut start, end)..end]);
        let deviation = (rate / settled).ln();
        (deviation.abs() - (step + settled_step).min(0.5)).max(0.0).copysign(deviation)
    })
}

/// The mean time between the stalls of a trace, if they recur and cost enough to matter.
fn stall_spacing_ns(Slice { trace, done, .. }: &Slice) -> Option<f64> {
    let typical = median(trace.bins.iter().map(|&(ops, ns)| ops as f64 / ns))?;
    // A bin may lack an operation of each worker only because it ends where it does.
    let lost = |&(ops, ns): &(u64, f64)| {
        if ((ops as usize + done.len()) as f64) < STALLED * typical * ns {
            typical * ns - ops as f64
        } else {
            0.0
        }
    };
    let losses: Vec<_> = trace.bins.iter().map(lost).collect();
    let stalls = losses.windows(2).filter(|pair| pair[0] == 0.0 && pair[1] > 0.0).count();
    let trace_ns: f64 = trace.bins.iter().map(|bin| bin.1).sum();
    let costly = losses.iter().sum::<f64>() > NEGLIGIBLE_STALLS * typical * trace_ns;
    (stalls >= 2 && costly).then(|| trace_ns / stalls as f64)
}

impl Pilot {
    pub fn new(least: Lengths, trace_ns: f64, longest_ns: f64) -> Self {
        Pilot { least, trace_ns, longest_ns, traces: Vec::new(), starts: 0 }
    }

    /// The undisturbed traces, or all of them if there are none.
    fn believed(&self) -> impl Iterator<Item = &Slice> {
        let any_clean = self.traces.iter().any(|trace| !trace.disturbed);
        self.traces.iter().filter(move |trace| !(any_clean && trace.disturbed))
    }

    /// The bins after which no block is off in the same direction in every trace.
    fn moving_bins(&self) -> usize {
        let all: Vec<_> = self.believed().map(deviations).collect();
        let moves = |&block: &usize| {
            [1.0, -1.0].into_iter().any(|sign| all.iter().all(|one| sign * one[block] > TOLERANCE))
        };
        (0..BLOCK_ENDS.len()).rfind(moves).map_or(0, |block| BLOCK_ENDS[block])
    }

    fn is_confirmed(&self) -> bool {
        self.starts >= STARTS && self.traces.len() >= STARTS_AT_LENGTH
    }

    /// Takes in a trace. Gives the finding, or `None` if another of [`Self::trace_ns`] is needed.
    pub fn add(&mut self, trace: Slice) -> Option<PilotFinding> {
        self.traces.push(trace);
        self.starts += 1;
        let moving_bins = self.moving_bins();
        let may_grow = self.longest_ns >= 1.5 * self.trace_ns;
        if moving_bins >= PILOT_BINS / 2 && may_grow {
            if self.traces.len() >= STARTS_AT_LENGTH {
                self.trace_ns = self.longest_ns.min(GROWTH * self.trace_ns);
                self.traces.clear();
            }
            return None;
        }
        let flat = moving_bins == 0 && self.traces.iter().any(|trace| !trace.disturbed);
        (flat || self.is_confirmed()).then(|| self.finding())
    }

    /// The best that the traces so far support.
    pub fn finding(&self) -> PilotFinding {
        let moving_bins = self.moving_bins().min(PILOT_BINS / 2);
        let clean = || self.traces.iter().filter(|trace| !trace.disturbed);
        // A thread that starves is absent for as long as one cares to look, so this has a limit.
        let absence_ns = clean().map(|slice| slice.trace.longest_absence_ns).fold(0.0, f64::max);
        let cycle_ns = clean().filter_map(stall_spacing_ns).fold(absence_ns, f64::max);
        let warm_ns = (self.trace_ns * moving_bins as f64 / PILOT_BINS as f64)
            .max(absence_ns.min(self.longest_ns / 16.0));
        // A window that is short beside its warm-up wastes the round.
        let window_ns = (CYCLES_IN_WINDOW * cycle_ns).max(warm_ns / 2.0).min(self.longest_ns / 8.0);
        let all_disturbed = !self.traces.is_empty() && clean().next().is_none();
        let steady = (!all_disturbed).then_some(moving_bins < PILOT_BINS / 2);
        let lengths = Lengths {
            warm_ns: warm_ns.max(self.least.warm_ns),
            window_ns: window_ns.max(self.least.window_ns),
        };
        PilotFinding { lengths, steady }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_round::slice::Trace;

    const MS: f64 = 1e6;

    /// Pilots a contender whose rate is `rate` of the start's number and the milliseconds since it.
    /// Gives the warm-up and window in milliseconds, whether it is steady, and the starts it took.
    fn pilot(absence_ms: f64, rate: impl Fn(usize, f64) -> f64) -> ([f64; 2], Option<bool>, usize) {
        let mut pilot =
            Pilot::new(Lengths { warm_ns: 2.0 * MS, window_ns: 5.0 * MS }, 128.0 * MS, 1024.0 * MS);
        for start in 1.. {
            let bin_ns = pilot.trace_ns / PILOT_BINS as f64;
            let bin = |bin| ((rate(start, bin as f64 * bin_ns / MS) * bin_ns) as u64, bin_ns);
            let trace = Trace {
                bins: (0..PILOT_BINS).map(bin).collect(),
                longest_absence_ns: absence_ms * MS,
            };
            if let Some(PilotFinding { lengths, steady }) =
                pilot.add(Slice { trace, ..crate::made_up::slice(1.0, 2, 0) })
            {
                return ([lengths.warm_ns / MS, lengths.window_ns / MS], steady, start);
            }
        }
        unreachable!()
    }

    #[test]
    fn a_flat_rate_needs_one_start_and_no_more_time() {
        assert_eq!(pilot(0.0, |_, _| 0.01), ([2.0, 5.0], Some(true), 1));
    }

    #[test]
    fn the_warm_up_outlasts_a_cache_that_is_filling() {
        let until = |full_ms: f64| pilot(0.0, |_, ms| if ms < full_ms { 0.014 } else { 0.01 });
        assert_eq!(until(25.0), ([32.0, 16.0], Some(true), 5));
        assert_eq!(until(90.0), ([96.0, 48.0], Some(true), 5));
    }

    #[test]
    fn a_movement_that_does_not_repeat_is_the_hosts() {
        let noisy = |start, ms| if start == 1 && ms < 70.0 { 0.013 } else { 0.01 };
        assert_eq!(pilot(0.0, noisy), ([2.0, 5.0], Some(true), 2));
    }

    #[test]
    fn a_rate_that_keeps_falling_is_unsteady() {
        assert_eq!(pilot(0.0, |_, ms| 1.0 / (100.0 + ms)).1, Some(false));
    }

    #[test]
    fn a_stall_that_recurs_is_no_movement_and_a_window_holds_several() {
        let stalling = |_, ms: f64| if ms % 16.0 == 14.0 { 0.0 } else { 0.01 };
        assert_eq!(pilot(0.0, stalling), ([2.0, 64.0], Some(true), 1));
    }

    #[test]
    fn a_window_holds_several_absences_of_a_thread_within_a_limit() {
        assert_eq!(pilot(20.0, |_, _| 0.01).0, [20.0, 80.0]);
        assert_eq!(pilot(128.0, |_, _| 0.01).0, [64.0, 128.0]);
    }
}
