//! Test-and-set lock: swap in a 1 until a 0 comes back.
//!
//! Anderson, "The Performance of Spin Lock Alternatives for Shared-Memory
//! Multiprocessors", IEEE TPDS 1(1), 1990.
//!
//! Guarantees: mutual exclusion, in no order. A waiter can starve.
//! Costs: every attempt is a write, so waiters take the line from each other and
//! from the holder, who needs it back to release.

use super::{Mutex, Split};
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Release};

/// The simplest spinlock.
pub struct Tas<M: Memory> {
    held: M::U32,
}

fields!(Tas: held);

impl<M: Memory> Mutex for Tas<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About =
        About { name: "tas", summary: "spins on an atomic swap", guarantees: &[Exclusion] };

    fn new(_: &Context) -> Self {
        Tas { held: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, handle: &mut (), section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Tas<M> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, _: &mut ()) {
        // Acquire: pairs with the release in `exit`, revealing the last holder's writes.
        while self.held.swap(1, Acquire) != 0 {
            self.held.pause_while(1);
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
