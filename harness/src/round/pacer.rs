//! Decides when a worker's next operation starts, and how long its work is.

use super::workload::{Probe, Role, Setup, Workload};
use crate::host::work::{Calibration, Work};
use crate::results::Value;

/// One worker's rhythm. It reads the parameters `hold` and `think`, so no workload does.
#[derive(Clone, Copy, Debug)]
pub struct Pacer {
    hold: Work,
    think: Work,
    /// The length of `hold`, if the suite has that parameter.
    pub(super) hold_ns: Option<f64>,
    /// The length of `think`.
    pub(super) think_ns: f64,
    calibration: Calibration,
}

impl Pacer {
    /// The pacer of the worker that `setup` is for.
    pub fn new(setup: &Setup) -> Self {
        let asked = |name| match setup.params.0.get(name) {
            Some(Value::Number(ns)) => Some(*ns),
            _ => None,
        };
        Self::of(setup.calibration, asked("hold"), asked("think").unwrap_or(0.0))
    }

    pub(super) fn of(calibration: Calibration, hold_ns: Option<f64>, think_ns: f64) -> Self {
        let (hold, think) = (calibration.work(hold_ns.unwrap_or(0.0)), calibration.work(think_ns));
        Pacer { hold, think, hold_ns, think_ns, calibration }
    }

    /// This pacer with so much less hold and think, to make room for an observer.
    pub(super) fn shortened(self, hold_by_ns: f64, think_by_ns: f64) -> Self {
        let hold_ns = self.hold_ns.map(|ns| (ns - hold_by_ns).max(0.0));
        Self::of(self.calibration, hold_ns, (self.think_ns - think_by_ns).max(0.0))
    }

    /// Whether there is no work, inside the lock or outside it.
    pub(super) fn is_idle(&self) -> bool {
        self.hold.is_zero() && self.think.is_zero()
    }

    /// Does one operation of `worker`, and thinks until the next is due.
    #[inline(always)]
    pub fn operate<W: Workload, P: Probe>(
        &mut self,
        worker: &mut W::Worker,
        probe: &mut P,
    ) -> Role {
        let role = W::operate(worker, self.hold, probe);
        P::run(self.think);
        role
    }
}
