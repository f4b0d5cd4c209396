//! The queue of Mellor-Crummey and Scott, from which several locks are built.

use crate::memory::{Atomic, Context, Fields, Link, Memory, fields, spin_briefly};
use contend_round::Knob;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A node's status until it is granted the lock. A grant is any smaller number.
const WAITING: u32 = u32::MAX;
const PARKED: u32 = u32::MAX - 1;
const SPIN_TIME: Knob = Knob::duration(
    "spin_time",
    9000,
    0,
    "how long a waiter spins before it sleeps; LiTL's figure for a context switch",
);
const SPINS: Knob =
    Knob::count("spins", 256, 0..=100_000_000, "if set, a number of pauses in place of spin_time");

/// The knobs of a queue whose waiters park.
pub const PARKING_KNOBS: [Knob; 2] = [SPIN_TIME, SPINS];

/// How many pauses a waiter makes before it parks. A pause's length differs tenfold between processors.
pub fn spins_before_parking<M: Memory>(context: &Context) -> u32 {
    context.given(&SPINS).unwrap_or_else(|| M::pauses_in(context.knob(&SPIN_TIME)))
}

/// A place in a queue, with whatever its lock adds. Outside a queue, `next` is none.
pub struct Node<M: Memory, X: 'static = ()> {
    pub next: Link<M, Node<M, X>>,
    status: M::U32,
    pub extra: X,
}

fields!([M: Memory, X: Fields] Node<M, X>: next, status, extra);

impl<M: Memory, X: Sync> Node<M, X> {
    pub fn new(extra: X) -> Self {
        Node { next: Link::new(None), status: Atomic::new(0), extra }
    }

    /// What the node was last granted. Only its holder may ask.
    #[inline(always)]
    pub fn granted(&self) -> u32 {
        // Relaxed: nobody else writes it during a hold.
        self.status.load(Relaxed)
    }

    /// Sets what [`Self::granted`] gives. Only its holder may.
    #[inline(always)]
    pub fn set_granted(&self, grant: u32) {
        // Relaxed: the lock orders it.
        self.status.store(grant, Relaxed);
    }
}

/// Waiters that each watch their own node. With `PARK`, they sleep after a short spin.
pub struct Queue<M: Memory, X: 'static = (), const PARK: bool = false> {
    /// The last in the queue; none when the lock is free.
    tail: Link<M, Node<M, X>>,
}

fields!([M: Memory, X, const PARK: bool] Queue<M, X, PARK>: tail);

impl<M: Memory, X: Sync, const PARK: bool> Queue<M, X, PARK> {
    pub fn empty() -> Self {
        Queue { tail: Link::new(None) }
    }

    /// Puts `node` in the queue. It is then at the head if this returns `None`.
    #[inline(always)]
    fn enqueue(&self, node: &'static Node<M, X>) -> Option<()> {
        // Acquire: pairs with the release that emptied the queue, or with the
        // predecessor's swap. Release: a successor must find our `next` cleared.
        let predecessor = self.tail.swap(Some(node), AcqRel)?;
        M::contended();
        // Relaxed: the link below publishes it.
        node.status.store(WAITING, Relaxed);
        // Release: the grant must come after that.
        predecessor.next.store(Some(node), Release);
        Some(())
    }

    /// Puts `node` at the head, if the queue is empty.
    #[inline(always)]
    pub fn try_join(&self, node: &'static Node<M, X>) -> Option<()> {
        // The ordering of a success is that of `enqueue`.
        self.tail.compare_exchange(None, Some(node), AcqRel, Relaxed).ok().map(drop)
    }

    /// Spins until `node` is at the head. Returns what its predecessor granted, if it had one.
    #[inline(always)]
    pub fn join(&self, node: &'static Node<M, X>) -> Option<u32> {
        self.enqueue(node)?;
        // Acquire, here and in `park`: pairs with the grant.
        Some(node.status.wait_until(Acquire, |status| status != WAITING))
    }

    /// Does as [`Self::join`] does; but with `PARK`, sleeps after so many `spins`.
    #[inline(always)]
    pub fn join_or_park(&self, node: &'static Node<M, X>, spins: u32) -> Option<u32> {
        if !PARK {
            return self.join(node);
        }
        self.enqueue(node)?;
        Some(Self::park(&node.status, spins))
    }

    #[cold]
    fn park(status: &M::U32, spins: u32) -> u32 {
        let granted = spin_briefly::<M>(status, Acquire, spins, |status| status != WAITING);
        let mut seen = granted.unwrap_or_else(|| {
            status.compare_exchange(WAITING, PARKED, Acquire, Acquire).err().unwrap_or(PARKED)
        });
        while seen == PARKED {
            M::futex_wait(status, PARKED);
            seen = status.load(Acquire);
        }
        seen
    }

    /// The successor of the head, `node`. If it has none, `last` becomes the tail in its
    /// place; so with no `last`, the lock is then free.
    #[inline(always)]
    pub fn successor(
        &self,
        node: &'static Node<M, X>,
        last: Option<&'static Node<M, X>>,
    ) -> Option<&'static Node<M, X>> {
        // Acquire, on both reads: pairs with the successor's link, which may be on its way.
        node.next.load(Acquire).or_else(|| {
            // Release: publishes the critical section to whoever next finds the queue empty.
            self.tail.compare_exchange(Some(node), last, Release, Relaxed).err()?;
            Some(node.next.wait_for_some(Acquire))
        })
    }

    /// Hands the lock from `node` to `heir`, whose [`Self::join`] returns `grant`.
    #[inline(always)]
    pub fn pass(node: &Node<M, X>, heir: &Node<M, X>, grant: u32) {
        // Release, on both: publishes the critical section.
        if !PARK {
            heir.status.store(grant, Release);
        } else if heir.status.swap(grant, Release) == PARKED {
            M::futex_wake(&heir.status, 1);
        }
        // Relaxed: the node's next swap publishes it.
        node.next.store(None, Relaxed);
    }

    /// Passes the lock to the successor of `node`, or frees it.
    #[inline(always)]
    pub fn leave(&self, node: &'static Node<M, X>, grant: u32) {
        if let Some(heir) = self.successor(node, None) {
            Self::pass(node, heir, grant);
        }
    }
}
