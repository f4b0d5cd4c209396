//! Test-and-test-and-set with exponential backoff: whoever loses a race for the free
//! lock stays away for a random time, whose bound doubles with each loss.
//!
//! Anderson, "The Performance of Spin Lock Alternatives for Shared-Memory
//! Multiprocessors", IEEE TPDS 1(1), 1990.
//!
//! Guarantees: mutual exclusion, in no order. Those who have waited longest try least.
//! Costs: the lock may stand idle while all are away, and the best bounds depend on the machine.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The bound on a waiter's first back-off, in pauses.
const FIRST_BOUND: u32 = 4;
const LAST_BOUND: u32 = 1024;

/// A spinlock whose losers back off.
pub struct Backoff<M: Memory> {
    held: M::U32,
}

fields!(Backoff: held);

impl<M: Memory> Backoff<M> {
    #[cold]
    fn contend(&self, rng: &mut fastrand::Rng) {
        M::contended();
        let mut bound = FIRST_BOUND;
        loop {
            // Relaxed: only a hint that a swap is worth trying.
            self.held.wait_until(Relaxed, |held| held == 0);
            // Acquire: as in `with`.
            if self.held.swap(1, Acquire) == 0 {
                return;
            }
            M::back_off(rng.u32(1..=bound));
            bound = LAST_BOUND.min(2 * bound);
        }
    }
}

impl<M: Memory> Mutex for Backoff<M> {
    type Memory = M;
    type Handle = fastrand::Rng;

    const ABOUT: About = About {
        name: "ttas-backoff",
        summary: "ttas whose losers stay away for a random, doubling time",
        guarantees: &[Exclusion],
    };

    fn new(_: &Context) -> Self {
        Backoff { held: Atomic::new(0) }
    }

    fn handle(context: &Context, _: usize) -> fastrand::Rng {
        fastrand::Rng::with_seed(!context.seed)
    }

    #[inline(always)]
    fn with<R: Send>(&self, rng: &mut fastrand::Rng, section: impl FnOnce() -> R + Send) -> R {
        // Acquire: pairs with the release below, revealing the last holder's writes.
        if self.held.swap(1, Acquire) != 0 {
            self.contend(rng);
        }
        let result = section();
        // Release: publishes the critical section to the next holder.
        self.held.store(0, Release);
        result
    }
}
