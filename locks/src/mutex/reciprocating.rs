//! Reciprocating lock: arrivals push themselves on a stack. When the current segment of
//! waiters runs out, the holder takes the whole stack as the next, newest first.
//!
//! Dice and Kogan, "Reciprocating Locks", PPoPP 2025.
//!
//! A thread learns only who arrived just before it, and that is its successor. The oldest
//! in a segment thus points at something stale; the grant carries that address down the
//! segment, so that it can tell.
//!
//! Guarantees: mutual exclusion. Each other thread overtakes a waiter at most once.
//! Costs: service can settle into a palindrome, which gives some threads twice the turns of
//! others. If the next in line has been preempted, nobody can go.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::{BoundedBypass, Exclusion};
use crate::memory::{Context, Fields, Link, Memory, fields, visit_field};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A stack of arrivals.
pub struct Reciprocating<M: Memory> {
    /// Its link is the newest arrival, or none when the lock is free. A link to this element itself
    /// says that the lock is held, and nobody has come since the stack was taken. That marker costs
    /// no read, like the original's constant.
    arrivals: Element<M>,
}

/// What a thread spins on. A grant sets it to the end of the segment.
pub struct Element<M: Memory> {
    gate: Link<M, Element<M>>,
}

impl<M: Memory> Fields for Reciprocating<M> {
    fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
        visit_field("arrivals", &self.arrivals.gate, visit);
    }
}
fields!(Element: gate);

impl<M: Memory> Mutex for Reciprocating<M> {
    type Memory = M;
    type Handle = &'static Element<M>;

    const ABOUT: About = About {
        name: "reciprocating",
        summary: "stacks arrivals, and serves each stack newest first",
        guarantees: &[Exclusion, BoundedBypass],
    };

    fn new(_: &Context) -> Self {
        Reciprocating { arrivals: Element { gate: Link::new(None) } }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        context.place("waiting element", Element { gate: Link::new(None) })
    }

    #[inline(always)]
    fn with<R: Send>(&self, &mut me: &mut Self::Handle, section: impl FnOnce() -> R + Send) -> R {
        // SAFETY: the marker is read from a link only by a thread that is in this lock's `with`, and
        // so borrows the lock. A gate that has it is closed before it is read again.
        let empty: &'static Element<M> = unsafe { &*std::ptr::from_ref(&self.arrivals) };
        let arrivals = &self.arrivals.gate;
        let (mut successor, mut end) = (None, me);
        // Relaxed: the swap publishes it.
        me.gate.store(None, Relaxed);
        // Acquire: pairs with the release that freed the lock, or reveals our successor's
        // closed gate. Release: reveals ours.
        if let Some(previous) = arrivals.swap(Some(me), AcqRel) {
            // Acquire: pairs with the grant below.
            end = me.gate.wait_for_some(Acquire);
            if std::ptr::eq(previous, end) {
                end = empty;
            } else {
                successor = Some(previous);
            }
        }
        let result = section();
        // Release, on the exchange and the grant: publishes the critical section.
        // Acquire, on the swap: reveals the closed gates of those that it takes.
        let heir = successor.or_else(|| {
            arrivals.compare_exchange(Some(end), None, Release, Relaxed).err()?;
            arrivals.swap(Some(empty), Acquire)
        });
        if let Some(heir) = heir {
            heir.gate.store(Some(end), Release);
        }
        result
    }
}
