//! Hemlock: a queue with one word for each lock and one for each thread. A releasing
//! thread puts the lock's address in its own word, and its successor takes it out.
//!
//! Dice and Kogan, "Hemlock: Compact and Scalable Mutual Exclusion", SPAA 2021. On x86 this is
//! the form with coherence traffic reduction: both sides spin by writing, so that the line
//! arrives ready to be changed. The authors found that slower on Arm, so elsewhere they spin by reading.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: a release waits until the successor has acknowledged it.

use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Link, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

const SPIN_BY_WRITING: Knob = Knob::count(
    "spin_by_writing",
    cfg!(target_arch = "x86_64") as u32,
    0..=1,
    "1 for the paper's coherence traffic reduction, and 0 for plain reads",
);

/// A queue lock without nodes.
pub struct Hemlock<M: Memory> {
    /// The word of the last to arrive; none when the lock is free.
    tail: Link<M, M::U64>,
}

fields!(Hemlock: tail);

impl<M: Memory> Hemlock<M> {
    /// What a grant of this lock looks like.
    #[inline(always)]
    fn address(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    /// Waits with `order` until `word` is `expected`, and leaves it zero.
    ///
    /// The paper waits for zero by adding zero, which a compiler turns into a fence and a read. It
    /// cannot do that to a compare-and-swap.
    // Relaxed, on a failure and on the store: neither carries data.
    #[inline(always)]
    fn clear_when(word: &M::U64, expected: u64, by_writing: bool, order: Ordering) {
        if by_writing {
            while let Err(seen) = word.compare_exchange(expected, 0, order, Relaxed) {
                word.pause_while(seen);
            }
        } else if word.wait_until(order, |seen| seen == expected) != 0 {
            word.store(0, Relaxed);
        }
    }
}

impl<M: Memory> Mutex for Hemlock<M> {
    type Memory = M;
    /// The thread's word, and whether it spins by writing.
    type Handle = (&'static M::U64, bool);

    const ABOUT: About = About {
        name: "hemlock",
        summary: "queues with one word a thread; a release waits to be acknowledged",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![SPIN_BY_WRITING]
    }

    fn new(_: &Context) -> Self {
        Hemlock { tail: Link::new(None) }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        (context.place("grant", Atomic::new(0)), context.knob(&SPIN_BY_WRITING) == 1)
    }

    #[inline(always)]
    fn with<R>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory> Split for Hemlock<M> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, &mut (grant, by_writing): &mut Self::Handle) {
        // Acquire: pairs with the release that emptied the queue. Release: a successor
        // must not see a grant left from our last turn.
        if let Some(predecessor) = self.tail.swap(Some(grant), AcqRel) {
            // Acquire: pairs with the grant in `exit`.
            Self::clear_when(predecessor, self.address(), by_writing, Acquire);
        }
    }

    #[inline(always)]
    fn try_enter(&self, &mut (grant, _): &mut Self::Handle) -> Option<()> {
        // The ordering of a success is that of the swap in `enter`.
        self.tail.compare_exchange(None, Some(grant), AcqRel, Relaxed).ok().map(drop)
    }

    #[inline(always)]
    fn exit(&self, &mut (grant, by_writing): &mut Self::Handle, (): ()) {
        // Release, on both: publishes the critical section to the next holder.
        if self.tail.compare_exchange(Some(grant), None, Release, Relaxed).is_err() {
            grant.store(self.address(), Release);
            // Relaxed: the acknowledgement carries no data.
            Self::clear_when(grant, 0, by_writing, Relaxed);
        }
    }
}
