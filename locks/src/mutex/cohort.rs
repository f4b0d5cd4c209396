//! Cohort lock: each NUMA node has an MCS lock, and their holders compete for
//! a ticket lock, which they then pass around within the node.
//!
//! Dice, Marathe and Shavit, "Lock Cohorting: A General Technique for Designing NUMA
//! Locks", PPoPP 2012.
//!
//! Guarantees: mutual exclusion. A node keeps the lock for at most 64 holds in a row.
//! Costs: two locks to take when uncontended, and a line for every node in every lock.

use super::Mutex;
use super::NUMA_BATCH;
use super::queue::{Node, Queue};
use super::ticket::Ticket;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NumaBatch};
use crate::memory::{Cell, Context, Fixed, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{self, Relaxed};

/// A global lock, and a local one for each node.
pub struct Cohort<M: Memory> {
    global: CachePadded<Ticket<M>>,
    locals: Fixed<M, Vec<&'static Local<M>>>,
}

struct Local<M: Memory> {
    /// The node's local lock. A grant is how many holds the node has had; 0 comes without the
    /// global lock.
    queue: Queue<M>,
    /// The node's ticket, which belongs to the local holder.
    ticket: CachePadded<M::Cell>,
}

fields!(Cohort: global, locals);
fields!(Local: queue, ticket);

/// A queue node, the number of the thread's NUMA node, and the batch.
type Handle<M> = (&'static Node<M>, usize, u32);

impl<M: Memory> Cohort<M> {
    /// The lock that is held for as long as any node's batch lasts.
    #[inline(always)]
    pub fn global(&self) -> &Ticket<M> {
        &self.global
    }

    /// Runs `section` under the lock. A ticket for the global lock is taken with `order`.
    #[inline(always)]
    pub fn hold<R>(
        &self,
        &mut (node, home, batch): &mut Handle<M>,
        order: Ordering,
        section: impl FnOnce() -> R,
    ) -> R {
        let local = self.locals[home];
        let holds = local.queue.join(node).unwrap_or(0) + 1;
        if holds == 1 {
            local.ticket.set(self.global.acquire(order).into());
        }
        let result = section();
        // Relaxed: only a hint; `leave` looks again.
        if holds < batch && node.next.load(Relaxed).is_some() {
            local.queue.leave(node, holds);
        } else {
            self.global.release(local.ticket.get() as u32);
            local.queue.leave(node, 0);
        }
        result
    }
}

impl<M: Memory> Mutex for Cohort<M> {
    type Memory = M;
    type Handle = Handle<M>;

    const ABOUT: About = About {
        name: "cohort",
        summary: "an MCS lock for each NUMA node, under a ticket lock",
        guarantees: &[Exclusion, NumaBatch],
    };

    fn knobs() -> Vec<Knob> {
        vec![NUMA_BATCH]
    }

    fn lines_allocated(threads: usize) -> usize {
        2 * threads.min(16) + 1
    }

    fn new(context: &Context) -> Self {
        let local = |&thread| {
            context.place_near(
                thread,
                "node's lock",
                Local { queue: Queue::empty(), ticket: M::Cell::new(0).into() },
            )
        };
        Cohort {
            global: Ticket::new(context).into(),
            locals: context.nodes().first.iter().map(local).collect::<Vec<_>>().into(),
        }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        (
            context.place("queue node", Node::new(())),
            context.nodes().of_thread[thread],
            M::limit(context.knob(&NUMA_BATCH)),
        )
    }

    #[inline(always)]
    fn with<R: Send>(&self, handle: &mut Handle<M>, section: impl FnOnce() -> R + Send) -> R {
        self.hold(handle, Relaxed, section)
    }
}
