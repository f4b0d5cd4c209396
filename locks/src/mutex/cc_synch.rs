//! CC-Synch: a queue of requests, whose head runs the others' critical sections in order.
//! An arrival swaps in an empty node and fills the one that it gets back.
//!
//! Fatourou and Kallimanis, "Revisiting the Combining Synchronization Technique", PPoPP 2012.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: the data stays in the combiner's cache, but each node crosses cores twice, the
//! combiner's own wait is long, and a section cannot use thread-locals.

use super::Mutex;
use super::job::Job;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Link, Memory, fields};
use contend_round::Knob;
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

/// A request, once it has a `next`. It is one cache line.
#[repr(C)]
pub struct Node<M: Memory> {
    job: Job<M>,
    next: Link<M, Node<M>>,
}

fields!(CcSynch: tail);
fields!(Node: job, next);

/// A thread's spare node, and how many requests it serves as combiner.
type Handle<M> = (&'static Node<M>, u32);

impl<M: Memory> CcSynch<M> {
    /// Waits until the request in `node` has been run, and runs up to `most` if that falls to us.
    #[inline(always)]
    fn await_or_combine(mut node: &Node<M>, most: u32) {
        // Acquire: pairs with the stores below, revealing all sections so far.
        if node.job.status.wait_until(Acquire, |status| status != WAIT) == DONE {
            return;
        }
        for _ in 0..most {
            // Acquire: pairs with publishing the job.
            let Some(next) = node.next.load(Acquire) else { break };
            M::prefetch_for_write(&next.job.status);
            // SAFETY: its owner waits for the status to change, which only the combiner does.
            unsafe { node.job.run() };
            node.job.status.store(DONE, Release);
            node = next;
        }
        node.job.status.store(COMBINE, Release);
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
        let node = Node { job: Job::new(COMBINE), next: Link::new(None) };
        (
            context.place("queue node", node),
            M::limit(context.knob(&HELP_FACTOR) * context.threads as u32),
        )
    }

    #[inline(always)]
    fn with<R: Send>(
        &self,
        (spare, most): &mut Handle<M>,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        let empty = *spare;
        // Relaxed, on both: the swap publishes them.
        empty.next.store(None, Relaxed);
        empty.job.status.store(WAIT, Relaxed);
        // AcqRel: likewise reveals the node that we get.
        let node = self.tail.swap(Some(empty), AcqRel).expect("the tail always has a node");
        *spare = node;
        let have_run = || {
            // Release: publishes the job.
            node.next.store(Some(empty), Release);
            Self::await_or_combine(node, *most);
        };
        // SAFETY: no combiner runs a node that has no `next`. `have_run` returns once it has
        // acquired DONE, or has run the job itself.
        unsafe { node.job.delegate(section, have_run) }
    }
}

const _: () = assert!(size_of::<Node<crate::memory::Native>>() == 64);
