//! A futex mutex with three states, which sleeps without spinning.
//!
//! Drepper, "Futexes Are Tricky", 2011: its third mutex.
//!
//! Guarantees: mutual exclusion, in no order; a sleeper is always woken.
//! Costs: once anybody has waited, a release is a system call, and the woken thread may
//! find that a newcomer has barged in.

use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NoLostWakeup};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const FREE: u32 = 0;
const HELD: u32 = 1;
/// The lock is held, and somebody may be asleep.
const CONTENDED: u32 = 2;

/// A sleeping lock in one word.
pub struct Futex<M: Memory> {
    state: M::U32,
}

fields!(Futex: ; state);

// Acquire, wherever it is found free: pairs with `unlock`.
impl<M: Memory> Futex<M> {
    pub fn unlocked() -> Self {
        Futex { state: Atomic::new(FREE) }
    }

    #[inline(always)]
    pub fn lock(&self) {
        if let Err(seen) = self.state.compare_exchange(FREE, HELD, Acquire, Relaxed) {
            self.wait(seen);
        }
    }

    #[cold]
    fn wait(&self, seen: u32) {
        M::contended();
        // Others may be asleep too, so we can only ever take it as contended.
        let mut taken = seen == CONTENDED || self.state.swap(CONTENDED, Acquire) != FREE;
        while taken {
            M::futex_wait(&self.state, CONTENDED);
            taken = self.state.swap(CONTENDED, Acquire) != FREE;
        }
    }

    #[inline(always)]
    pub fn unlock(&self) {
        // Release: publishes the critical section to the next holder.
        if self.state.swap(FREE, Release) == CONTENDED {
            M::futex_wake(&self.state, 1);
        }
    }
}

impl<M: Memory> Mutex for Futex<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "futex",
        summary: "Drepper's three-state mutex: sleeps without spinning",
        guarantees: &[Exclusion, NoLostWakeup],
    };

    fn new(_: &Context) -> Self {
        Self::unlocked()
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, handle: &mut (), section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Futex<M> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, _: &mut ()) {
        self.lock();
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut ()) -> Option<()> {
        self.state.compare_exchange(FREE, HELD, Acquire, Relaxed).ok().map(drop)
    }

    #[inline(always)]
    fn exit(&self, _: &mut (), (): ()) {
        self.unlock();
    }
}
