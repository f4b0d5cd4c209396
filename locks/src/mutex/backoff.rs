//! Test-and-test-and-set with exponential backoff: whoever loses a race for the free
//! lock stays away for a random time, whose bound doubles with each loss.
//!
//! Anderson, "The Performance of Spin Lock Alternatives for Shared-Memory
//! Multiprocessors", IEEE TPDS 1(1), 1990.
//!
//! Concurrency Kit's and LiTL's also stay away whenever they find the lock held, for far longer.
//!
//! Guarantees: mutual exclusion, in no order. Those who have waited longest try least.
//! Costs: the lock may stand idle while all are away, and the best bounds depend on the machine.

use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Context, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const FIRST_BOUND: Knob =
    Knob::count("min_backoff", 4, 1..=1 << 24, "the most pauses after a first lost race")
        .at_most(&LAST_BOUND);
const LAST_BOUND: Knob =
    Knob::count("max_backoff", 1024, 1..=1 << 24, "the most pauses after any lost race");

/// What a thread needs to back off.
pub struct Waiter {
    rng: fastrand::Rng,
    first_bound: u32,
    last_bound: u32,
}

/// A spinlock whose losers back off.
pub struct Backoff<M: Memory> {
    held: M::U32,
}

fields!(Backoff: held);

impl<M: Memory> Backoff<M> {
    #[cold]
    fn contend(&self, waiter: &mut Waiter) {
        M::contended();
        let mut bound = waiter.first_bound;
        loop {
            // Relaxed: only a hint that a swap is worth trying.
            self.held.wait_until(Relaxed, |held| held == 0);
            // Acquire: as in `enter`.
            if self.held.swap(1, Acquire) == 0 {
                return;
            }
            M::back_off(waiter.rng.u32(1..=bound));
            bound = waiter.last_bound.min(2 * bound);
        }
    }
}

impl<M: Memory> Mutex for Backoff<M> {
    type Memory = M;
    type Handle = Waiter;

    const ABOUT: About = About {
        name: "ttas-backoff",
        summary: "ttas whose losers stay away for a random, doubling time",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        vec![FIRST_BOUND, LAST_BOUND]
    }

    fn new(_: &Context) -> Self {
        Backoff { held: Atomic::new(0) }
    }

    fn handle(context: &Context, _: usize) -> Waiter {
        Waiter {
            rng: fastrand::Rng::with_seed(!context.seed),
            first_bound: context.knob(&FIRST_BOUND),
            last_bound: context.knob(&LAST_BOUND),
        }
    }

    #[inline(always)]
    fn with<R>(&self, handle: &mut Waiter, section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Backoff<M> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, waiter: &mut Waiter) {
        // Acquire: pairs with the release in `exit`, revealing the last holder's writes.
        if self.held.swap(1, Acquire) != 0 {
            self.contend(waiter);
        }
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut Waiter) -> Option<()> {
        // Acquire: as in `enter`.
        (self.held.swap(1, Acquire) == 0).then_some(())
    }

    #[inline(always)]
    fn exit(&self, _: &mut Waiter, (): ()) {
        // Release: publishes the critical section to the next holder.
        self.held.store(0, Release);
    }
}
