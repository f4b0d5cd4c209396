//! Ticket lock: take the next number, and spin until it is called.
//!
//! Mellor-Crummey and Scott, "Algorithms for Scalable Synchronization on
//! Shared-Memory Multiprocessors", ACM TOCS 9(1), 1991.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: all waiters watch one line, so a release costs a transfer for each. If the
//! next in line has been preempted, nobody can go.

use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

/// A fair spinlock in eight bytes. Its two counters share a line, as is usual.
pub struct Ticket<M: Memory> {
    next: M::U32,
    serving: M::U32,
}

fields!(Ticket: next, serving);

impl<M: Memory> Ticket<M> {
    /// Takes the lock, and returns the ticket that was served. The ticket is taken with `order`, which
    /// for a mutex is `Relaxed`: the number only has to be unique.
    #[inline(always)]
    pub(super) fn acquire(&self, order: Ordering) -> u32 {
        let ticket = self.next.fetch_add(1, order);
        // Acquire: pairs with `release`, revealing the last holder's writes.
        self.serving.wait_until(Acquire, |serving| serving == ticket)
    }

    /// Does as [`Self::acquire`] does, but waits so many `pauses` between reads for each thread ahead.
    #[inline(always)]
    pub(super) fn acquire_backing_off(&self, pauses: u32) -> u32 {
        // The orderings are those of `acquire`.
        let ticket = self.next.fetch_add(1, Relaxed);
        loop {
            let serving = self.serving.load(Acquire);
            match ticket.wrapping_sub(serving) {
                0 => return ticket,
                1 => self.serving.pause_while(serving),
                ahead => self.serving.back_off_while::<M>(serving, ahead.saturating_mul(pauses)),
            }
        }
    }

    /// The ticket that is being served, if the lock is held. A thread that has announced itself with
    /// `SeqCst` cannot miss a holder whose ticket was taken so.
    #[inline(always)]
    pub fn holder(&self) -> Option<u32> {
        let serving = self.serving.load(SeqCst);
        (self.next.load(SeqCst) != serving).then_some(serving)
    }

    /// The word that changes when the holder releases.
    #[inline(always)]
    pub fn serving(&self) -> &M::U32 {
        &self.serving
    }

    /// Any thread may release, given the ticket.
    #[inline(always)]
    pub(super) fn release(&self, ticket: u32) {
        // Release: publishes the critical section to the next holder.
        self.serving.store(ticket.wrapping_add(1), Release);
    }
}

impl<M: Memory> Mutex for Ticket<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "ticket",
        summary: "takes a number and spins until it is called",
        guarantees: &[Exclusion, Fifo],
    };

    fn new(_: &Context) -> Self {
        Ticket { next: Atomic::new(0), serving: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, handle: &mut (), section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Ticket<M> {
    type Held = u32;

    #[inline(always)]
    fn enter(&self, _: &mut ()) -> u32 {
        self.acquire(Relaxed)
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut ()) -> Option<u32> {
        // Acquire: as in `acquire`. Relaxed: if that number is still the next, it is still being served.
        let serving = self.serving.load(Acquire);
        self.next.compare_exchange(serving, serving.wrapping_add(1), Relaxed, Relaxed).ok()
    }

    #[inline(always)]
    fn exit(&self, _: &mut (), ticket: u32) {
        self.release(ticket);
    }
}
