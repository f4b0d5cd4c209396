//! CLH lock: each waiter spins on its predecessor's node, and then inherits it.
//!
//! Craig, "Building FIFO and Priority-Queuing Spin Locks from Atomic Swap", University
//! of Washington TR 93-02-02, 1993; Magnusson, Landin and Hagersten, "Queue Locks on
//! Cache Coherent Multiprocessors", IPPS 1994.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: release is one plain store, but nodes wander between threads and NUMA
//! nodes, and each lock needs one of its own. If the next in line has been
//! preempted, nobody can go.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Link, Memory, fields};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A queue lock whose waiters watch their predecessors.
pub struct Clh<M: Memory> {
    /// The node of the last to arrive. Never none.
    tail: Link<M, M::U32>,
}

fields!(Clh: tail);

impl<M: Memory> Mutex for Clh<M> {
    type Memory = M;
    /// A node is a word that is 1 from its owner's arrival until its release.
    type Handle = &'static M::U32;

    const ABOUT: About = About {
        name: "clh",
        summary: "queues; each waiter spins on its predecessor's node",
        guarantees: &[Exclusion, Fifo],
    };

    fn new(context: &Context) -> Self {
        Clh { tail: Link::new(Some(Self::handle(context, 0))) }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        context.place("queue node", Atomic::new(0))
    }

    #[inline(always)]
    fn with<R>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R) -> R {
        let node = *handle;
        // Relaxed: the swap publishes it.
        node.store(1, Relaxed);
        // Release: our successor must see the 1. Acquire: we must see our predecessor's.
        let predecessor = self.tail.swap(Some(node), AcqRel).expect("the tail always has a node");
        // Acquire: pairs with the release below, revealing the last holder's writes.
        predecessor.wait_until(Acquire, |busy| busy == 0);
        let result = section();
        // Release: publishes the critical section to the next holder.
        node.store(0, Release);
        // Our successor may still be watching our node; nobody is watching this one.
        *handle = predecessor;
        result
    }
}
