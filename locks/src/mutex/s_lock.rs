//! PostgreSQL's spinlock as a contender; [`crate::postgres::spinlock`] has the algorithm.

use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Context, Memory};
use crate::postgres::spinlock::{SPIN_KNOBS, SpinLock, Spinner};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

impl<M: Memory, const RELEASE: u32> Mutex for SpinLock<M, RELEASE> {
    type Memory = M;
    type Handle = Spinner;

    const ABOUT: About = match RELEASE {
        ..18 => About {
            name: "s_lock",
            summary: "PostgreSQL's spinlock: spins, then sleeps 1 ms or more",
            guarantees: &[Exclusion],
        },
        18.. => About {
            name: "s_lock-18",
            summary: "release 18's, which differs only on arm64: a waiter reads before it swaps",
            guarantees: &[Exclusion],
        },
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
    fn with<R>(&self, handle: &mut Spinner, section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }

    fn stats(spinner: &Spinner) -> Option<WaitStats> {
        Some(spinner.stats)
    }
}

impl<M: Memory, const RELEASE: u32> Split for SpinLock<M, RELEASE> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, spinner: &mut Spinner) {
        self.acquire(spinner);
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut Spinner) -> Option<()> {
        self.try_acquire().then_some(())
    }

    #[inline(always)]
    fn exit(&self, _: &mut Spinner, (): ()) {
        self.release();
    }
}
