//! CNA: an MCS lock whose holder looks along the queue for a waiter on its own NUMA node,
//! and sets those that it skips aside, on a second queue that travels with the lock.
//!
//! Dice and Kogan, "Compact NUMA-Aware Locks", EuroSys 2019. The paper lets the second
//! queue back in at random, about once in 65,536 holds. This counts to that instead.
//!
//! Guarantees: mutual exclusion. A waiter on another node may be skipped for 65,536 holds.
//! Costs: the search reads other nodes' lines while the lock is held.

use super::Mutex;
use super::queue::{Node, Queue};
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Cell, Context, LinkCell, Memory, fields};
use contend_harness::Knob;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The most holds in a row for one node. It is far more than the other NUMA locks allow, since each
/// batch begins by searching the whole queue.
const BATCH: Knob = super::batch(1 << 16);

/// A NUMA-aware lock in one word. A grant is how many holds the node has had.
pub struct Cna<M: Memory> {
    queue: Queue<M, Extra<M>>,
}

/// What CNA adds to a queue node.
pub struct Extra<M: Memory> {
    home: M::Cell,
    /// The ends of the second queue, which a grant brings.
    first_skipped: LinkCell<M, Waiter<M>>,
    last_skipped: LinkCell<M, Waiter<M>>,
}

type Waiter<M> = Node<M, Extra<M>>;
/// The first and last of a chain.
type Chain<M> = Option<(&'static Waiter<M>, &'static Waiter<M>)>;

fields!(Cna: queue);
fields!(Extra: home, first_skipped, last_skipped);

// Acquire, on reading a link: reveals that waiter's node. Relaxed, on rewriting one: its
// owner still waits, and the grant publishes it.
impl<M: Memory> Cna<M> {
    /// The first waiter from `next` on that is at `home`. Those before it join `skipped`.
    fn find_local(
        home: u64,
        next: &'static Waiter<M>,
        skipped: &mut Chain<M>,
    ) -> Option<&'static Waiter<M>> {
        let (mut before, mut waiter) = (None, next);
        while waiter.extra.home.get() != home {
            (before, waiter) = (Some(waiter), waiter.next.load(Acquire)?);
        }
        if let Some(last) = before {
            last.next.store(None, Relaxed);
            skipped.inspect(|(_, tail)| tail.next.store(Some(next), Relaxed));
            *skipped = Some((skipped.map_or(next, |(first, _)| first), last));
        }
        Some(waiter)
    }

    fn hand_over(
        node: &'static Waiter<M>,
        next: Option<&'static Waiter<M>>,
        holds: u32,
        batch: u32,
        mut skipped: Chain<M>,
    ) {
        let home = node.extra.home.get();
        let local = next
            .filter(|_| holds < batch)
            .and_then(|next| Self::find_local(home, next, &mut skipped));
        let heir = local.or_else(|| {
            let Some((first, last)) = skipped.take() else { return next };
            // With no `next`, `last` is the tail already, and its link is a newcomer's to set.
            next.inspect(|_| last.next.store(next, Relaxed));
            Some(first)
        });
        let Some(heir) = heir else { return };
        heir.extra.first_skipped.set(skipped.map(|(first, _)| first));
        heir.extra.last_skipped.set(skipped.map(|(_, last)| last));
        let grant = if heir.extra.home.get() == home { holds.min(batch) } else { 0 };
        Queue::<M, Extra<M>>::pass(node, heir, grant);
    }
}

impl<M: Memory> Mutex for Cna<M> {
    type Memory = M;
    /// A queue node, and the batch.
    type Handle = (&'static Waiter<M>, u32);

    const ABOUT: About = About {
        name: "cna",
        summary: "MCS that prefers waiters on the holder's NUMA node, in one word",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        vec![BATCH]
    }

    fn new(_: &Context) -> Self {
        Cna { queue: Queue::empty() }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        let home = Cell::new(context.nodes().of_thread[thread] as u64);
        let node = context.place(
            "queue node",
            Node::new(Extra {
                home,
                first_skipped: LinkCell::empty(),
                last_skipped: LinkCell::empty(),
            }),
        );
        (node, M::limit(context.knob(&BATCH)))
    }

    #[inline(always)]
    fn with<R: Send>(
        &self,
        &mut (node, batch): &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        let granted = self.queue.join(node);
        let result = section();
        let skipped =
            granted.and_then(|_| node.extra.first_skipped.get().zip(node.extra.last_skipped.get()));
        let next = self.queue.successor(node, skipped.map(|(_, last)| last));
        if next.is_some() || skipped.is_some() {
            Self::hand_over(node, next, granted.unwrap_or(0) + 1, batch, skipped);
        }
        result
    }
}
