//! Decides when a worker's next operation starts, and how long its work is.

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
