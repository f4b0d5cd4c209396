//! Test-and-test-and-set lock: after a failed swap, read until the lock looks free.
//!
//! Rudolph and Segall, "Dynamic Decentralized Cache Schemes for MIMD Parallel
//! Processors", ISCA 1984.
//!
//! Guarantees: mutual exclusion, in no order. A waiter can starve.
//! Costs: waiters spin in their own caches, but each release sends them all to
//! fetch the line and swap at once.

use super::{Mutex, Split};
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A spinlock whose waiters only read.
pub struct Ttas<M: Memory> {
    held: M::U32,
}

fields!(Ttas: held);

impl<M: Memory> Mutex for Ttas<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "ttas",
        summary: "spins reading, and swaps when the lock looks free",
        guarantees: &[Exclusion],
    };

    fn new(_: &Context) -> Self {
        Ttas { held: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, handle: &mut (), section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Ttas<M> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, _: &mut ()) {
        // Acquire: pairs with the release in `exit`, revealing the last holder's writes.
        while self.held.swap(1, Acquire) != 0 {
            // Relaxed: only a hint that another swap is worth trying.
            self.held.wait_until(Relaxed, |held| held == 0);
        }
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut ()) -> Option<()> {
        // Acquire: as in `enter`.
        (self.held.swap(1, Acquire) == 0).then_some(())
    }

    #[inline(always)]
    fn exit(&self, _: &mut (), (): ()) {
        // Release: publishes the critical section to the next holder.
        self.held.store(0, Release);
    }
}
