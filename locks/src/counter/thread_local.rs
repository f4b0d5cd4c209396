//! A word for each thread, which only that thread writes, and so with a plain store.
//!
//! McKenney, "Is Parallel Programming Hard, And, If So, What Can You Do About It?", on counting.
//!
//! Guarantees: exact reads.
//! Costs: a read visits every thread's line, and each owner must then fetch it back.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// A single-writer shard for each thread.
pub struct ThreadLocal<M: Memory> {
    shards: Fixed<M, Vec<&'static M::U64>>,
}

fields!(ThreadLocal: shards);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for ThreadLocal<M> {
    type Memory = M;
    type Handle = usize;

    const ABOUT: About = About {
        name: "thread-local",
        summary: "a word for each thread, raised with no locked instruction",
        guarantees: &[Exact],
    };

    fn new(context: &Context) -> Self {
        let shard = |thread| context.place_near(thread, "shard", M::U64::new(0));
        ThreadLocal { shards: (0..context.threads).map(shard).collect::<Vec<_>>().into() }
    }

    fn handle(_: &Context, thread: usize) -> usize {
        thread
    }

    #[inline(always)]
    fn increment(&self, &mut thread: &mut usize) {
        let shard = self.shards[thread];
        shard.store(shard.load(Relaxed) + 1, Relaxed);
    }

    fn total(&self) -> u64 {
        self.shards.iter().map(|shard| shard.load(Relaxed)).sum()
    }
}
