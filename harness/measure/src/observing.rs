//! Shares out the passes that observe. They settle no verdict, so they get a fixed share of the time.
//!
//! | Pass | In the loop |
//! |---|---|
//! | Throughput | No clock and no bookkeeping |
//! | Latency | Two clock readings in some operations, into a histogram exact to 1%. With `--goal p99` and no `--rate`, every round has it. |
//! | Hand-offs | The last holder, kept in the protected line |
//! | Every wait | Up to three clock readings in every operation, for the longest wait and the times of hand-offs |
//! | Sampling | A note of what the worker is doing |
//! | Further events | As for throughput, with events that did not fit on the PMU |
//! | Solo | As for throughput, on one worker alone, which differs from round to round. With `--rate` there are two, and one has a closed loop. |
//!
//! Sampling and solos come three times as often as the others. With more threads than CPUs,
//! hand-offs are not timed. Once a window has closed, our spinning waiters yield, so that a queue
//! of them drains in milliseconds; nothing in that drain is measured.
//!
//! Each kind has one turn, and after that they get an eighth of the time. Under a `--budget` they
//! take a quarter at most, and neither they nor long slices come before three rounds are in.

use crate::plan::Point;
use crate::plan::effort::OBSERVING_SHARE;
use crate::plan::timing::Timing;
use contend_round::orders::{Lengths, Pass};

/// The least window of an observation. Sampling takes twice this.
const WINDOW_NS: f64 = 10e6;

/// The passes of a point, which come in a circle.
pub(super) struct Observing {
    circle: Vec<Pass>,
    /// How many of the first in that circle make one of each.
    kinds: usize,
    taken: usize,
    spent_ns: f64,
}

impl Observing {
    /// The passes of `point`, on a PMU that counts its events in so many `groups`.
    pub fn new(point: &Point, groups: usize) -> Self {
        let (has_several, is_open) = (point.threads() > 1, point.offer.is_some());
        // These divide an operation's time, and need several rounds for its margins.
        let mut dividing = vec![Pass::Sampling];
        dividing.extend((has_several && is_open).then_some(Pass::OpenSolo));
        dividing.extend((has_several || is_open).then_some(Pass::Solo));
        let mut circle: Vec<_> = (1..groups).map(Pass::Events).collect();
        if point.quick {
            dividing.clear();
        } else {
            circle.extend((!point.timing.times_waits).then_some(Pass::Latency));
            circle.extend([&dividing[..], &[Pass::Handoffs, Pass::EveryWait]].concat());
        }
        let kinds = circle.len();
        circle.extend(dividing.repeat(2));
        Observing { circle, kinds, taken: 0, spent_ns: 0.0 }
    }

    /// Starts the circle again, since the rounds that had the observations so far were dropped.
    pub fn restart(&mut self) {
        self.taken = 0;
    }

    /// Whether each pass has had a turn.
    pub fn has_had_each(&self) -> bool {
        self.taken >= self.kinds
    }

    /// The passes for the next round, of a point that has taken `elapsed_ns`. One turn of each may
    /// take up to `first_ns` in all, however early it is. `turn_ns` gives the cost of a pass.
    pub fn next(
        &mut self,
        elapsed_ns: f64,
        first_ns: f64,
        turn_ns: impl Fn(Pass) -> f64,
    ) -> Vec<Pass> {
        let mut passes = Vec::new();
        for &pass in self.circle.iter().cycle().skip(self.taken) {
            let allowed_ns =
                if self.taken < self.kinds { first_ns } else { OBSERVING_SHARE * elapsed_ns };
            if passes.contains(&pass) || self.spent_ns + turn_ns(pass) > allowed_ns {
                break;
            }
            self.taken += 1;
            self.spent_ns += turn_ns(pass);
            passes.push(pass);
        }
        // Solos come last, so that no other slice meets the state that they leave.
        passes.sort_by_key(|pass| pass.is_solo());
        passes
    }
}

/// The lengths of a slice of `pass`, at a point that has this `timing`.
pub(super) fn observing_slice(pass: Pass, timing: &Timing) -> Lengths {
    let Lengths { warm_ns, window_ns } = timing.lengths;
    let window_ns = match pass {
        Pass::Solo => window_ns.min(timing.solo_ns),
        Pass::Sampling => timing.timed_ns().max(2.0 * WINDOW_NS),
        _ => window_ns.max(WINDOW_NS),
    };
    Lengths {
        warm_ns: if pass.is_solo() { warm_ns.min(window_ns / 4.0) } else { warm_ns },
        window_ns,
    }
}
