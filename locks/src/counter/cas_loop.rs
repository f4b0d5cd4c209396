//! One word, raised by compare-and-swap until that succeeds.
//!
//! Guarantees: exact reads, for one load.
//! Costs: the line is fetched once to read and again to write, and losers start over.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// A shared atomic.
pub struct CasLoop<M: Memory> {
    count: M::U64,
}

fields!(CasLoop: count);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for CasLoop<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "cas-loop",
        summary: "compare-and-swap on one word, until it succeeds",
        guarantees: &[Exact],
    };

    fn new(_: &Context) -> Self {
        CasLoop { count: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn increment(&self, _: &mut ()) {
        let mut count = self.count.load(Relaxed);
        while let Err(now) = self.count.compare_exchange(count, count + 1, Relaxed, Relaxed) {
            M::contended();
            count = now;
        }
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
