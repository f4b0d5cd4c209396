//! HMCS: a tree of MCS locks that mirrors the machine. A domain's holder queues in the
//! domain above, and passes that lock around within its own.
//!
//! Chabbi, Fagan and Mellor-Crummey, "High Performance Locks for Multi-Level NUMA
//! Systems", PPoPP 2015. The levels here are the machine, its NUMA nodes, and their
//! last-level caches where a node has several.
//!
//! Guarantees: mutual exclusion. A node keeps the lock for at most 64 holds in a row:
//! with three levels, eight turns of eight.
//! Costs: a lock to take at every level when uncontended, and lines for every domain.

use super::Mutex;
use super::NUMA_BATCH;
use super::queue::{Node, Queue};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NumaBatch};
use crate::memory::{Context, Domains, Fixed, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// The leaves of the tree.
pub struct Hmcs<M: Memory> {
    leaves: Fixed<M, Vec<&'static Domain<M>>>,
}

/// One lock in the tree. A grant in `queue` counts this hold among the domain's batch; 0 comes
/// without the lock above.
struct Domain<M: Memory> {
    queue: CachePadded<Queue<M>>,
    /// The domain's place in its parent's queue.
    node: CachePadded<Node<M>>,
    parent: Fixed<M, Option<&'static Domain<M>>>,
    batch: Fixed<M, u32>,
}

fields!(Hmcs: leaves);
fields!(Domain: queue, node, parent, batch);

/// The threads by cache, within nodes.
struct Caches(Domains);

fn caches(context: &Context) -> &'static Domains {
    &context.common(|| Caches(context.domains(|cpu| (cpu.socket, cpu.node, cpu.cache)))).0
}

impl<M: Memory> Domain<M> {
    #[inline]
    fn acquire(&'static self, mut node: &'static Node<M>) {
        for domain in std::iter::successors(Some(self), |domain| *domain.parent) {
            if domain.queue.join(node).is_some_and(|holds| holds > 0) {
                return;
            }
            node.set_granted(1);
            node = &domain.node;
        }
    }

    fn release(&'static self, node: &'static Node<M>) {
        let holds = node.granted();
        match *self.parent {
            // Relaxed: only a hint; `leave` looks again.
            Some(_) if holds < *self.batch && node.next.load(Relaxed).is_some() => {
                return self.queue.leave(node, holds + 1);
            }
            Some(parent) => parent.release(&self.node),
            None => {}
        }
        self.queue.leave(node, 0);
    }
}

impl<M: Memory> Mutex for Hmcs<M> {
    type Memory = M;
    /// A queue node, and the number of the thread's leaf.
    type Handle = (&'static Node<M>, usize);

    const ABOUT: About = About {
        name: "hmcs",
        summary: "a tree of MCS locks: caches, NUMA nodes, the machine",
        guarantees: &[Exclusion, NumaBatch],
    };

    fn knobs() -> Vec<Knob> {
        vec![NUMA_BATCH]
    }

    fn lines_allocated(threads: usize) -> usize {
        6 * threads.min(32) + 3
    }

    fn new(context: &Context) -> Self {
        let (nodes, caches) = (context.nodes(), caches(context));
        let three_levels = caches.first.len() > nodes.first.len();
        let batch = context.knob(&NUMA_BATCH);
        let batch = M::limit(if three_levels { batch.isqrt() } else { batch });
        let domain = |thread, name, parent: Option<_>| {
            let domain = Domain {
                queue: Queue::empty().into(),
                node: Node::new(()).into(),
                parent: parent.into(),
                batch: batch.into(),
            };
            context.place_near(thread, name, domain)
        };
        let root = domain(0, "machine's lock", None);
        let by_node: Vec<_> =
            nodes.first.iter().map(|&thread| domain(thread, "node's lock", Some(root))).collect();
        let leaf = |&thread: &usize| match by_node[nodes.of_thread[thread]] {
            node if three_levels => domain(thread, "cache's lock", Some(node)),
            node => node,
        };
        Hmcs { leaves: caches.first.iter().map(leaf).collect::<Vec<_>>().into() }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        (context.place("queue node", Node::new(())), caches(context).of_thread[thread])
    }

    #[inline(always)]
    fn with<R: Send>(
        &self,
        &mut (node, leaf): &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        let leaf = self.leaves[leaf];
        leaf.acquire(node);
        let result = section();
        leaf.release(node);
        result
    }
}
