//! Aggregating funnels: a thread adds to one of a few aggregators. The first of each batch
//! there adds the whole batch to the main word, while the others wait for that.
//!
//! Roh, Wei, Ruppert, Fatourou, Jayanti and Shun, "Aggregating Funnels for Faster
//! Fetch&Add and Queues", PPoPP 2025, with the square root of the threads as the number of
//! aggregators, over which threads are dealt in turn. An increment
//! returns nothing here, so no record of batches is needed.
//!
//! Guarantees: exact reads, for one load.
//! Costs: two locked instructions when uncontended, and it blocks: a preempted first of a
//! batch stalls its aggregator.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const AGGREGATORS: Knob = Knob::count(
    "aggregators",
    0,
    0..=16_384,
    "words that gather increments; 0 is the square root of the threads, rounded up",
);

fn aggregators(context: &Context) -> usize {
    context.knob_or(&AGGREGATORS, (context.threads - 1).isqrt() + 1)
}

/// A main word, fed in batches.
pub struct Funnel<M: Memory> {
    main: CachePadded<M::U64>,
    aggregators: Fixed<M, &'static [Aggregator<M>]>,
}

struct Aggregator<M: Memory> {
    /// The increments that have arrived.
    arrived: CachePadded<M::U64>,
    /// The increments that have been added to the main word.
    applied: CachePadded<M::U64>,
}

fields!(Funnel: main, aggregators);
fields!(Aggregator: arrived, applied);

impl<M: Memory> Counter for Funnel<M> {
    type Memory = M;
    /// The number of the thread's aggregator.
    type Handle = usize;

    const ABOUT: About = About {
        name: "funnel",
        summary: "aggregating funnels: increments reach one word in batches",
        guarantees: &[Exact],
    };

    fn knobs() -> Vec<Knob> {
        vec![AGGREGATORS]
    }

    fn new(context: &Context) -> Self {
        let zero = || M::U64::new(0).into();
        let aggregators =
            (0..aggregators(context)).map(|_| Aggregator { arrived: zero(), applied: zero() });
        Funnel { main: zero(), aggregators: context.place_all("aggregator", aggregators).into() }
    }

    fn handle(context: &Context, thread: usize) -> usize {
        thread % aggregators(context)
    }

    #[inline(always)]
    fn increment(&self, &mut aggregator: &mut usize) {
        let Aggregator { arrived, applied } = &self.aggregators[aggregator];
        // Relaxed, on the counts. Acquire and Release, on `applied`: whoever returns must
        // see its increment in the main word.
        let before = arrived.fetch_add(1, Relaxed);
        if applied.wait_until(Acquire, |applied| applied >= before) == before {
            let after = arrived.load(Relaxed);
            self.main.fetch_add(after - before, Relaxed);
            applied.store(after, Release);
        }
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        // Relaxed: the count publishes no other data.
        self.main.load(Relaxed)
    }
}
