//! Ticket lock with proportional backoff: between reads, a waiter pauses for each thread ahead of it.
//!
//! Mellor-Crummey and Scott, "Algorithms for Scalable Synchronization on Shared-Memory
//! Multiprocessors", ACM TOCS 9(1), 1991. As in LiTL, the next in line keeps watching, and the others
//! wait about 170 ns for each place. It does not yield, as LiTL's does beyond 20 places.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: where a hold is shorter than the backoff, the lock stands idle. Where it is much longer,
//! all waiters still fetch the line after each release.

use super::ticket::Ticket;
use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Context, Memory, fields};
use contend_round::Knob;

const BACKOFF: Knob =
    Knob::duration("backoff", 170, 0, "the wait between reads, for each thread that is ahead");

/// A ticket lock whose distant waiters seldom read it.
pub struct TicketBackoff<M: Memory> {
    lock: Ticket<M>,
}

fields!(TicketBackoff: lock);

impl<M: Memory> Mutex for TicketBackoff<M> {
    type Memory = M;
    /// The pauses that make one [`BACKOFF`].
    type Handle = u32;

    const ABOUT: About = About {
        name: "ticket-backoff",
        summary: "a ticket lock whose waiters pause for each thread ahead",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![BACKOFF]
    }

    fn new(context: &Context) -> Self {
        TicketBackoff { lock: Ticket::new(context) }
    }

    fn handle(context: &Context, _: usize) -> u32 {
        M::pauses_in(context.knob(&BACKOFF))
    }

    #[inline(always)]
    fn with<R>(&self, handle: &mut u32, section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for TicketBackoff<M> {
    type Held = u32;

    #[inline(always)]
    fn enter(&self, &mut pauses: &mut u32) -> u32 {
        self.lock.acquire_backing_off(pauses)
    }

    #[inline(always)]
    fn try_enter(&self, _: &mut u32) -> Option<u32> {
        self.lock.try_enter(&mut ())
    }

    #[inline(always)]
    fn exit(&self, _: &mut u32, ticket: u32) {
        self.lock.release(ticket);
    }
}
