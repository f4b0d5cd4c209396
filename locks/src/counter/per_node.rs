//! An atomic for each NUMA node, in that node's memory.
//!
//! Guarantees: exact reads.
//! Costs: threads of one node still share a line, and a read pulls every line across.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// A shard for each node.
pub struct PerNode<M: Memory> {
    shards: Fixed<M, Vec<&'static M::U64>>,
}

fields!(PerNode: shards);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for PerNode<M> {
    type Memory = M;
    /// The number of the thread's node.
    type Handle = usize;

    const ABOUT: About =
        About { name: "per-node", summary: "an atomic for each NUMA node", guarantees: &[Exact] };

    fn new(context: &Context) -> Self {
        let shard = |&thread| context.place_near(thread, "shard", M::U64::new(0));
        PerNode { shards: context.nodes().first.iter().map(shard).collect::<Vec<_>>().into() }
    }

    fn handle(context: &Context, thread: usize) -> usize {
        context.nodes().of_thread[thread]
    }

    #[inline(always)]
    fn increment(&self, &mut node: &mut usize) {
        self.shards[node].fetch_add(1, Relaxed);
    }

    fn total(&self) -> u64 {
        self.shards.iter().map(|shard| shard.load(Relaxed)).sum()
    }
}
