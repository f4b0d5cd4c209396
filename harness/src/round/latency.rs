//! The latency pass: times every wait.

use super::distribution::{Distribution, Recorder};
use super::window::{Observer, Phase};
use super::workload::{Probe, Role};
use std::time::Instant;

/// One worker's stopwatch.
pub(super) struct WaitTimer {
    began: Instant,
    requested: Instant,
    granted: Instant,
    by_role: [Recorder; 2],
}

impl WaitTimer {
    pub fn new() -> Self {
        let now = Instant::now();
        WaitTimer {
            began: now,
            requested: now,
            granted: now,
            by_role: [Recorder::new(), Recorder::new()],
        }
    }

    pub fn waits(&self) -> [Distribution; 2] {
        self.by_role.each_ref().map(Recorder::distribution)
    }
}

impl Probe for WaitTimer {
    #[inline(always)]
    fn request(&mut self) {
        self.requested = Instant::now();
    }

    #[inline(always)]
    fn granted(&mut self) {
        self.granted = Instant::now();
    }
}

impl Observer for WaitTimer {
    /// Waits that end after the window count too, or a starved thread would leave no trace.
    #[inline(always)]
    fn finished(&mut self, role: Role, phase: u8) {
        if phase != Phase::Warming as u8 {
            let wait = self.granted - self.requested;
            // Any wait may happen to span the stop; one that filled much of the slice needed it.
            let cut_short = phase == Phase::Stopped as u8 && 4 * wait > self.granted - self.began;
            self.by_role[role as usize].record(wait.as_nanos() as u64, cut_short);
        }
    }
}
