//! CC-Synch: a queue of requests, whose head runs the others' critical sections in order.
//! An arrival swaps in an empty node and fills the one that it gets back.
//!
//! Fatourou and Kallimanis, "Revisiting the Combining Synchronization Technique", PPoPP 2012.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: the data stays in the combiner's cache, but each node crosses cores twice, the
//! combiner's own wait is long, and a section cannot use thread-locals.

use super::{Mutex, job};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Cell, Context, Link, Memory, fields};
use contend_harness::Knob;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const HELP_FACTOR: Knob = Knob::count(
    "help_factor",
    10,
    1..=100_000,
    "the most requests that a combiner serves, for each thread that there is",
);

const WAIT: u32 = 0;
const DONE: u32 = 1;
const COMBINE: u32 = 2;

/// A combining queue.
pub struct CcSynch<M: Memory> {
    /// An empty node, for the next to arrive.
    tail: Link<M, Node<M>>,
}

/// A request, once it has a `next`.
pub struct Node<M: Memory> {
    job: M::Cell,
    status: M::U32,
    next: Link<M, Node<M>>,
}

fields!(CcSynch: tail);
fields!(Node: job, status, next);

/// A thread's spare node, and how many requests it serves as combiner.
type Handle<M> = (&'static Node<M>, u32);

impl<M: Memory> CcSynch<M> {
    #[inline(always)]
    fn request(&self, (spare, most): &mut Handle<M>, job: u64) {
        // Relaxed, on both: the swap publishes them.
        spare.next.store(None, Relaxed);
        spare.status.store(WAIT, Relaxed);
        // AcqRel: likewise reveals the node that we get.
        let mut node = self.tail.swap(Some(spare), AcqRel).expect("the tail always has a node");
        node.job.set(job);
        // Release: publishes the job.
        node.next.store(Some(spare), Release);
        *spare = node;
        // Acquire: pairs with the stores below, revealing all sections so far.
        if node.status.wait_until(Acquire, |status| status != WAIT) == DONE {
            return;
        }
        for _ in 0..*most {
            // Acquire: pairs with publishing the job.
            let Some(next) = node.next.load(Acquire) else { break };
            // SAFETY: its owner waits for the status to change, which only the combiner does.
            unsafe { job::run(node.job.get()) };
            node.status.store(DONE, Release);
            node = next;
        }
        node.status.store(COMBINE, Release);
    }
}

impl<M: Memory> Mutex for CcSynch<M> {
    type Memory = M;
    type Handle = Handle<M>;

    const ABOUT: About = About {
        name: "cc-synch",
        summary: "queues requests; the head runs the others' sections in order",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![HELP_FACTOR]
    }

    fn new(context: &Context) -> Self {
        CcSynch { tail: Link::new(Some(Self::handle(context, 0).0)) }
    }

    fn handle(context: &Context, _: usize) -> Handle<M> {
        let node = Node { job: Cell::new(0), status: Atomic::new(COMBINE), next: Link::new(None) };
        (
            context.place("queue node", node),
            M::limit(context.knob(&HELP_FACTOR) * context.threads as u32),
        )
    }

    #[inline(always)]
    fn with<R: Send>(&self, handle: &mut Handle<M>, section: impl FnOnce() -> R + Send) -> R {
        // SAFETY: `request` returns once it has acquired DONE, or has run the job itself.
        unsafe { job::delegate(section, |job| self.request(handle, job)) }
    }
}
