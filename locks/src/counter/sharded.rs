//! An atomic for each thread, summed on reading: padded apart, or packed together.
//!
//! Guarantees: a read includes every increment that finished before it began.
//! Costs: a read visits every shard. Packed, eight shards share a 64-byte line, which
//! bounces as if they were one word: this is false sharing, on purpose.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::Relaxed;

const SHARDS: Knob = Knob::count(
    "shards",
    0,
    0..=16_384,
    "shards that the threads are dealt over; 0 is one for each thread",
);

/// A sharded counter whose shards have a cache line each, on their threads' NUMA nodes.
pub type Padded<M> = Sharded<M, true>;
/// A sharded counter whose shards lie side by side, and so share cache lines.
pub type Packed<M> = Sharded<M, false>;

/// A shard for each thread.
pub struct Sharded<M: Memory, const PADDED: bool> {
    shards: Fixed<M, Vec<&'static M::U64>>,
}

fields!([M: Memory, const PADDED: bool] Sharded<M, PADDED>: shards);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory, const PADDED: bool> Counter for Sharded<M, PADDED> {
    type Memory = M;
    /// The number of the thread's shard.
    type Handle = usize;

    const ABOUT: About = match PADDED {
        false => About {
            name: "sharded-packed",
            summary: "an atomic for each thread, falsely sharing lines",
            guarantees: &[Exact],
        },
        true => About {
            name: "sharded-padded",
            summary: "an atomic for each thread, on its own line",
            guarantees: &[Exact],
        },
    };

    fn knobs() -> Vec<Knob> {
        vec![SHARDS]
    }

    fn new(context: &Context) -> Self {
        let (count, zero) = (context.knob_or(&SHARDS, context.threads), || M::U64::new(0));
        let near_owner = |shard| context.place_near(shard % context.threads, "shard", zero());
        let shards: Vec<_> = match PADDED {
            true => (0..count).map(near_owner).collect(),
            false => context.place_all("shard", (0..count).map(|_| zero())).iter().collect(),
        };
        Sharded { shards: shards.into() }
    }

    fn handle(context: &Context, thread: usize) -> usize {
        thread % context.knob_or(&SHARDS, context.threads)
    }

    #[inline(always)]
    fn increment(&self, &mut shard: &mut usize) {
        self.shards[shard].fetch_add(1, Relaxed);
    }

    fn total(&self) -> u64 {
        self.shards.iter().map(|shard| shard.load(Relaxed)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Native;
    use contend_results::Params;
    use contend_round::{Setup, Topology};

    #[test]
    fn shards_are_spaced_as_their_names_say() {
        fn spacing<const PADDED: bool>() -> usize {
            let (params, host) = (Params::default(), Topology::described("pu:2".as_ref()).unwrap());
            let setup = Setup::detached(&params, &host.cpus, 0);
            let counter = Sharded::<Native, PADDED>::new(&Context::new(&setup));
            let address = |shard: usize| std::ptr::from_ref(counter.shards[shard]).addr();
            address(0).abs_diff(address(1))
        }
        assert_eq!(spacing::<false>(), 8);
        assert!(spacing::<true>() >= 64);
    }
}
