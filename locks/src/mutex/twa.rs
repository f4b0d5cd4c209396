//! TWA: a ticket lock where only the next in line watches the lock. The others watch a
//! slot, chosen by their ticket, in an array that all locks share.
//!
//! Dice and Kogan, "TWA - Ticket Locks Augmented with a Waiting Array", Euro-Par 2019.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: every release also increments a slot, though after the hand-off. If the next in
//! line has been preempted, nobody can go.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const SLOTS: Knob = Knob::count(
    "slots",
    4096,
    1..=1 << 20,
    "the length of the waiting array, rounded up to a power of two",
);
const THRESHOLD: Knob =
    Knob::count("threshold", 1, 1..=16_384, "waiters that watch the lock itself");
/// Spreads neighbouring tickets over different lines.
const STRIDE: u32 = 127;

/// A ticket lock with a waiting array.
pub struct Twa<M: Memory> {
    next: M::U32,
    serving: M::U32,
    salt: Fixed<M, u32>,
    array: Fixed<M, &'static [M::U64]>,
}

fields!(Twa: next, serving, salt, array);

impl<M: Memory> Twa<M> {
    #[inline(always)]
    fn slot(&self, ticket: u32) -> &M::U64 {
        let array = *self.array;
        &array[(ticket.wrapping_mul(STRIDE) ^ *self.salt) as usize & (array.len() - 1)]
    }

    #[cold]
    fn wait(&self, ticket: u32, threshold: u32) {
        M::contended();
        // Relaxed: only the last wait admits us.
        let far = || ticket.wrapping_sub(self.serving.load(Relaxed)) > threshold;
        while far() {
            let slot = self.slot(ticket);
            // Acquire, on both: if we see the increment, we see the hand-off before it.
            let seen = slot.load(Acquire);
            if far() {
                slot.wait_until(Acquire, |now| now != seen);
            }
        }
        // Acquire: as in `with`.
        self.serving.wait_until(Acquire, |serving| serving == ticket);
    }
}

impl<M: Memory> Mutex for Twa<M> {
    type Memory = M;
    /// The value of [`THRESHOLD`].
    type Handle = u32;

    const ABOUT: About = About {
        name: "twa",
        summary: "a ticket lock whose distant waiters watch a shared array",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![SLOTS, THRESHOLD]
    }

    fn new(context: &Context) -> Self {
        let array = context.common(|| {
            let slots = M::limit(context.knob(&SLOTS).next_power_of_two());
            context.place_all("waiting array", (0..slots).map(|_| M::U64::new(0)))
        });
        Twa {
            next: Atomic::new(0),
            serving: Atomic::new(0),
            salt: context.serial().wrapping_mul(0x9E37_79B9).into(),
            array: (*array).into(),
        }
    }

    fn handle(context: &Context, _: usize) -> u32 {
        context.knob(&THRESHOLD)
    }

    #[inline(always)]
    fn with<R: Send>(&self, &mut threshold: &mut u32, section: impl FnOnce() -> R + Send) -> R {
        // Relaxed: the number only has to be unique.
        let ticket = self.next.fetch_add(1, Relaxed);
        let slot = self.slot(ticket.wrapping_add(threshold + 1));
        // Acquire: pairs with the release below, revealing the last holder's writes.
        if self.serving.load(Acquire) != ticket {
            self.wait(ticket, threshold);
        }
        let result = section();
        // Release, on both: hands over, and then calls forward the waiter that has come near.
        self.serving.store(ticket.wrapping_add(1), Release);
        slot.fetch_add(1, Release);
        result
    }
}
