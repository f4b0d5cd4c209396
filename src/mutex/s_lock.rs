//! PostgreSQL's spinlock as a contender; [`crate::postgres::spinlock`] has the algorithm.

use super::Mutex;
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Context, Memory};
use crate::postgres::spinlock::{SPIN_KNOBS, SpinLock, Spinner};
use crate::wait_stats::WaitStats;
use contend_harness::Knob;

impl<M: Memory> Mutex for SpinLock<M> {
    type Memory = M;
    type Handle = Spinner;

    const ABOUT: About = About {
        name: "s_lock",
        summary: "PostgreSQL's spinlock: spins, then sleeps 1 ms or more",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        SPIN_KNOBS.into()
    }

    fn new(_: &Context) -> Self {
        SpinLock::unlocked()
    }

    fn handle(context: &Context, _: usize) -> Spinner {
        Spinner::new(context)
    }

    #[inline(always)]
    fn with<R>(&self, spinner: &mut Spinner, section: impl FnOnce() -> R) -> R {
        self.hold(spinner, section)
    }

    fn stats(spinner: &Spinner) -> Option<WaitStats> {
        Some(spinner.stats)
    }
}
