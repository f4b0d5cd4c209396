//! What watches a worker's operations in a slice.

use super::last_holder::LastHolder;
use super::phase::Phase;
use super::workload::{Probe, Role, Unobserved};
use crate::host::activity::{Activity, mark};

/// A [`Probe`] that also hears what happens between operations.
pub(super) trait Observer: Probe {
    /// The loop is starting, or starting again after the worker has dealt with a change to this `phase`.
    #[inline(always)]
    fn resumed(&mut self, _phase: Phase) {}

    /// An operation has ended, in this `phase`. With no think, whatever is done here widens the
    /// gap in which another thread can take the lock.
    #[inline(always)]
    fn finished(&mut self, _role: Role, _phase: Phase) {}
}

impl<const BARE: bool> Observer for Unobserved<BARE> {}

/// The probe of the sampling pass.
pub(super) struct Marked;

impl Probe for Marked {
    const SAMPLED: bool = true;

    #[inline(always)]
    fn request(&mut self) {
        mark(Activity::Locking);
    }

    #[inline(always)]
    fn hold<R>(&mut self, _: Option<&LastHolder>, section: impl FnOnce() -> R) -> R {
        mark(Activity::Holding);
        let result = section();
        mark(Activity::Locking);
        result
    }

    #[inline(always)]
    fn released(&mut self) {
        mark(Activity::Outside);
    }
}

impl Observer for Marked {}
