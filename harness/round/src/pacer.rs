//! Decides when a worker's next operation starts, and how long its work is.
//!
//! Each worker has a pacer, which gives an operation its `hold` and then does the `think`. Both are
//! a chain of dependent multiplications, out of line, calibrated on each worker at the start of the
//! round. The worker first stays busy for as long as the host's clocks were seen to need to rise,
//! and the calibration allows for the interrupts that fall into work. Barriers on both sides keep
//! the lock's own instructions from running in its shadow. The call and its barriers count towards
//! the time, and set the shortest work that can be had; `achieved` gives what it really took. At
//! zero they cost nothing.
//!
//! A contender can change its CPUs' frequency: under a lock that sleeps, the holder may get more
//! turbo. Each worker therefore times a few microseconds of work as it leaves a slice. If that
//! differs from the calibration by over 4%, `achieved` includes the difference.
//!
//! Work that varies is drawn before any slice, from the seed, into a table that the loop reads in a
//! circle. Each worker has its own table, and every contender of a turn starts at the same place in
//! it. A table has 4,096 draws, or up to 1,048,576 if its longest would otherwise be over 1% of its
//! sum. One draw comes from each of that many equally likely bands, so a rare part gets its share.
//! A draw that is shorter than the shortest work takes its excess from the next, which keeps the
//! mean. A file's durations are first merged into groups that differ by at most 1%.
//!
//! Work that sleeps, such as a simulated flush, has no timer slack. It still overshoots by its
//! wake-up, and by the wait for a CPU if all are busy. `achieved` has that too, for each contender.

use super::workload::{Probe, Role, Setup, Workload};
use crate::host::draws::Draws;
use crate::host::work::Calibration;

/// One worker's rhythm. It reads the parameters `hold` and `think`, so no workload does.
#[derive(Clone, Debug)]
pub struct Pacer {
    hold: Draws,
    think: Draws,
    /// The place of the next operation in both sequences.
    position: usize,
    /// The mean of `hold`, if the suite has that parameter.
    pub(super) hold_ns: Option<f64>,
    /// The mean of `think`.
    pub(super) think_ns: f64,
    /// Whether `think` is always the same busy work.
    pub(super) constant_think: bool,
    calibration: Calibration,
}

impl Pacer {
    /// The pacer of the worker that `setup` is for.
    pub fn new(setup: &Setup) -> Self {
        Pacer {
            hold: setup.draws("hold"),
            think: setup.draws("think"),
            position: 0,
            hold_ns: setup.params.0.contains_key("hold").then(|| setup.params.number("hold")),
            think_ns: setup.shape("think").mean_ns(),
            constant_think: setup.shape("think").is_constant(),
            calibration: setup.calibration,
        }
    }

    /// A pacer of constant work, at a step a nanosecond.
    #[cfg(test)]
    pub(super) fn constant(hold_ns: Option<f64>, think_ns: f64) -> Self {
        use contend_results::{Params, Value};
        let given = hold_ns.map(|ns| ("hold", ns)).into_iter().chain([("think", think_ns)]);
        let params = Params(given.map(|(name, ns)| (name.into(), Value::Number(ns))).collect());
        Self::new(&Setup::detached(&params, &[], 0))
    }

    /// This pacer, starting at the draws that `position` picks.
    pub(super) fn starting_at(&self, position: usize) -> Self {
        Pacer { position, ..self.clone() }
    }

    /// This pacer with so much less hold and think, to make room for an observer.
    pub(super) fn shortened(self, hold_by_ns: f64, think_by_ns: f64) -> Self {
        Pacer {
            hold: self.hold.shortened(hold_by_ns, self.calibration),
            think: self.think.shortened(think_by_ns, self.calibration),
            hold_ns: self.hold_ns.map(|ns| (ns - hold_by_ns).max(0.0)),
            think_ns: (self.think_ns - think_by_ns).max(0.0),
            ..self
        }
    }

    /// Whether there is no work, inside the lock or outside it.
    pub(super) fn is_idle(&self) -> bool {
        self.hold_ns.unwrap_or(0.0) == 0.0 && self.think_ns == 0.0
    }

    /// Does one operation of `worker`, and thinks until the next is due.
    #[inline(always)]
    pub fn operate<W: Workload, P: Probe>(
        &mut self,
        worker: &mut W::Worker,
        probe: &mut P,
    ) -> Role {
        if P::BARE {
            return W::operate(worker, self.hold.at(0), probe);
        }
        // Both are read first, so that neither read falls between a release and the think.
        let (hold, think) = (self.hold.at(self.position), self.think.at(self.position));
        self.position = self.position.wrapping_add(1);
        let role = W::operate(worker, hold, probe);
        P::run(think);
        role
    }
}
