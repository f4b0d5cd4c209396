//! A plain count beside PostgreSQL's spinlock, as in the server's shared statistics.
//!
//! Guarantees: exact reads.
//! Costs: readers and writers alike wait for the lock.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Cell, Context, Memory, fields};
use crate::postgres::spinlock::{SPIN_KNOBS, SpinLock, Spinner};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// A lock and its count, on one line.
pub struct Locked<M: Memory> {
    lock: SpinLock<M>,
    count: M::Cell,
}

fields!(Locked: lock, count);

impl<M: Memory> Counter for Locked<M> {
    type Memory = M;
    type Handle = Spinner;

    const ABOUT: About =
        About { name: "mutex", summary: "a plain count under s_lock", guarantees: &[Exact] };

    fn knobs() -> Vec<Knob> {
        SPIN_KNOBS.into()
    }

    fn new(_: &Context) -> Self {
        Locked { lock: SpinLock::unlocked(), count: Cell::new(0) }
    }

    fn handle(context: &Context, _: usize) -> Spinner {
        Spinner::new(context)
    }

    #[inline(always)]
    fn increment(&self, spinner: &mut Spinner) {
        self.lock.hold(spinner, || self.count.set(self.count.get() + 1));
    }

    #[inline(always)]
    fn read(&self, spinner: &mut Spinner) -> u64 {
        self.lock.hold(spinner, || self.count.get())
    }

    fn total(&self) -> u64 {
        self.count.get()
    }

    fn stats(spinner: &Spinner) -> Option<WaitStats> {
        Some(spinner.stats)
    }

    #[inline(always)]
    fn add_observed(
        &self,
        spinner: &mut Spinner,
        amount: u64,
        observe: impl FnOnce(&dyn Fn() -> u64) -> u64,
    ) -> Option<u64> {
        let add = || {
            self.count.set(self.count.get() + amount);
            self.count.get()
        };
        Some(self.lock.hold(spinner, || observe(&add)))
    }
}
