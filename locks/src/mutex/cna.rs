//! CNA: an MCS lock whose holder looks along the queue for a waiter on its own NUMA node,
//! and sets those that it skips aside, on a second queue that travels with the lock.
//!
//! Dice and Kogan, "Compact NUMA-Aware Locks", EuroSys 2019. As in the kernel's proposed form, the
//! second queue is a ring, and the one store that grants the lock names its last waiter. The search
//! is the paper's, made by the holder.
//!
//! The originals let the second queue back in after many thousands of holds, or after a
//! millisecond. This does so after the batch that the other NUMA locks have.
//!
//! Guarantees: mutual exclusion. A node keeps the lock for at most 64 holds in a row.
//! Costs: the search reads other nodes' lines while the lock is held.

use super::node_table::{NodeTable, Nodes};
use super::{Mutex, NUMA_BATCH};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NumaBatch};
use crate::memory::{Atomic, Context, Fixed, Link, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A NUMA-aware lock in one word.
pub struct Cna<M: Memory> {
    /// The last in the main queue; none when the lock is free.
    tail: Link<M, Node<M>>,
    nodes: NodeTable<M, Node<M>>,
}

/// A place in either queue.
struct Node<M: Memory> {
    next: Link<M, Node<M>>,
    /// Zero while the thread waits. Then its upper half counts this hold among its NUMA node's
    /// batch, and its lower half is the `number` of the last on the second queue, or zero.
    grant: M::U64,
    /// The thread's NUMA node.
    home: Fixed<M, usize>,
    /// The thread's number, plus one.
    number: Fixed<M, u32>,
}

/// What a thread keeps.
pub struct Waiter<M: Memory> {
    thread: usize,
    home: usize,
    batch: u32,
    nodes: Option<Nodes<Node<M>>>,
}

/// The grant that begins a batch, with no second queue.
const FIRST_HOLD: u64 = 1 << 32;

fields!(Cna: tail, nodes);
fields!(Node: next, grant, home, number);

// Acquire, on reading a link: reveals that waiter's node. Relaxed, on rewriting one: its
// owner still waits, and the grant publishes it.
impl<M: Memory> Cna<M> {
    /// The first waiter from `next` on that is at `home`. Those before it join the second queue,
    /// whose last is `skipped`.
    fn find_local(
        home: usize,
        next: &'static Node<M>,
        skipped: &mut Option<&'static Node<M>>,
    ) -> Option<&'static Node<M>> {
        let (mut before, mut waiter) = (None, next);
        while *waiter.home != home {
            (before, waiter) = (Some(waiter), waiter.next.load(Acquire)?);
        }
        if let Some(last) = before {
            let first = skipped.replace(last).map_or(Some(next), |was_last| {
                let first = was_last.next.load(Acquire);
                was_last.next.store(Some(next), Relaxed);
                first
            });
            last.next.store(first, Relaxed);
        }
        Some(waiter)
    }

    /// The waiter after `node`. If there is none, `last` becomes the tail in its place.
    #[inline(always)]
    fn successor(
        &self,
        node: &'static Node<M>,
        last: Option<&'static Node<M>>,
    ) -> Option<&'static Node<M>> {
        // Release: publishes the critical section, and the link of `last`, to whoever comes next.
        self.tail.compare_exchange(Some(node), last, Release, Relaxed).err()?;
        Some(node.next.wait_for_some(Acquire))
    }

    /// Passes on the lock, which `node` got by `grant`. It has a `next` waiter, or a second queue.
    // Release, on each grant: publishes the critical section and the queues.
    fn hand_over(
        &self,
        me: &mut Waiter<M>,
        node: &'static Node<M>,
        mut next: Option<&'static Node<M>>,
        grant: u64,
    ) {
        let (holds, nodes) = ((grant >> 32) as u32, self.nodes.get(&mut me.nodes));
        let mut skipped = (grant as u32).checked_sub(1).map(|thread| nodes[thread as usize]);
        let first_after = |last: &Node<M>| last.next.load(Acquire).expect("it is a ring");
        if let (None, Some(last)) = (next, skipped) {
            let first = first_after(last);
            last.next.store(None, Relaxed);
            next = self.successor(node, skipped);
            if next.is_none() {
                return first.grant.store(FIRST_HOLD, Release);
            }
            last.next.store(Some(first), Relaxed);
        }
        let next = next.expect("somebody waits");
        if holds < me.batch
            && let Some(local) = Self::find_local(me.home, next, &mut skipped)
        {
            let last = skipped.map_or(0, |last| *last.number);
            local.grant.store(u64::from(holds + 1) << 32 | u64::from(last), Release);
        } else if let Some(last) = skipped {
            let first = first_after(last);
            last.next.store(Some(next), Relaxed);
            first.grant.store(FIRST_HOLD, Release);
        } else {
            // A node whose batch is over skips nobody, until another has had a turn.
            next.grant.store(if *next.home == me.home { grant } else { FIRST_HOLD }, Release);
        }
    }
}

impl<M: Memory> Mutex for Cna<M> {
    type Memory = M;
    type Handle = Waiter<M>;

    const ABOUT: About = About {
        name: "cna",
        summary: "MCS that prefers waiters on the holder's NUMA node, in one word",
        guarantees: &[Exclusion, NumaBatch],
    };

    fn knobs() -> Vec<Knob> {
        vec![NUMA_BATCH]
    }

    fn new(context: &Context) -> Self {
        let node = |thread: usize| Node {
            next: Link::new(None),
            grant: Atomic::new(0),
            home: context.nodes().of_thread[thread].into(),
            number: (thread as u32 + 1).into(),
        };
        Cna { tail: Link::new(None), nodes: NodeTable::new(context, node) }
    }

    fn handle(context: &Context, thread: usize) -> Waiter<M> {
        let home = context.nodes().of_thread[thread];
        Waiter { thread, home, batch: M::limit(context.knob(&NUMA_BATCH)), nodes: None }
    }

    #[inline(always)]
    fn with<R: Send>(&self, me: &mut Waiter<M>, section: impl FnOnce() -> R + Send) -> R {
        let node = self.nodes.get(&mut me.nodes)[me.thread];
        // Relaxed, on both: the swap publishes them.
        node.next.store(None, Relaxed);
        node.grant.store(0, Relaxed);
        // Acquire: pairs with the release that emptied the queue, or reveals our predecessor's node.
        // Release: reveals ours.
        let grant = self.tail.swap(Some(node), AcqRel).map_or(FIRST_HOLD, |predecessor| {
            M::contended();
            // Release: reveals our node to the holder. Acquire: pairs with the grant.
            predecessor.next.store(Some(node), Release);
            node.grant.wait_until(Acquire, |grant| grant != 0)
        });
        let result = section();
        let has_skipped = grant as u32 != 0;
        let mut next = node.next.load(Acquire);
        if next.is_none() && !has_skipped {
            next = self.successor(node, None);
        }
        if next.is_some() || has_skipped {
            self.hand_over(me, node, next, grant);
        }
        result
    }
}
