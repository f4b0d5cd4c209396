//! Anderson's array lock: a ticket picks a slot, and each waiter spins on its own.
//!
//! Anderson, "The Performance of Spin Lock Alternatives for Shared-Memory
//! Multiprocessors", IEEE TPDS 1(1), 1990.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: a line for every thread in every lock, and even one thread walks through them
//! all. If the next in line has been preempted, nobody can go.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A queue lock in an array.
pub struct Anderson<M: Memory> {
    /// The next ticket. It lies apart, so that arrivals do not take away the address of the slots.
    next: Fixed<M, &'static M::U32>,
    /// The slots, whose number is a power of two so that tickets may wrap. The waiter whose slot is
    /// 1 may go.
    slots: Fixed<M, &'static [CachePadded<M::U32>]>,
}

fields!(Anderson: next, slots);

impl<M: Memory> Mutex for Anderson<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "anderson",
        summary: "queues in an array; each waiter spins on its own slot",
        guarantees: &[Exclusion, Fifo],
    };

    fn lines_allocated(threads: usize) -> usize {
        threads.next_power_of_two() + 1
    }

    fn new(context: &Context) -> Self {
        let slots = (0..context.threads.next_power_of_two())
            .map(|slot| M::U32::new((slot == 0).into()).into());
        Anderson {
            next: context.place("next ticket", M::U32::new(0)).into(),
            slots: context.place_all("slot", slots).into(),
        }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R: Send>(&self, _: &mut (), section: impl FnOnce() -> R + Send) -> R {
        // AcqRel: each thread's ticket comes after its last release, so this reveals
        // that our slot's previous user has closed it.
        let ticket = self.next.fetch_add(1, AcqRel) as usize;
        let slots = *self.slots;
        let slot = |ticket: usize| &slots[ticket & (slots.len() - 1)];
        let (ours, following) = (slot(ticket), slot(ticket.wrapping_add(1)));
        // Acquire: pairs with the release below, revealing the last holder's writes.
        ours.wait_until(Acquire, |open| open == 1);
        // Relaxed: the release below publishes it. Closing the slot now keeps that miss out of the hand-off.
        ours.store(0, Relaxed);
        let result = section();
        following.store(1, Release);
        result
    }
}
