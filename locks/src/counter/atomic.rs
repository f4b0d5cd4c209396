//! One word and a fetch-and-add.
//!
//! Guarantees: exact reads, for one load.
//! Costs: every increment takes the line from the last core that had it.

use super::Counter;
use crate::about::{About, Guarantee::Exact};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// A shared atomic.
pub struct FetchAdd<M: Memory> {
    count: M::U64,
}

fields!(FetchAdd: count);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for FetchAdd<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About =
        About { name: "atomic", summary: "fetch-and-add on one word", guarantees: &[Exact] };

    fn new(_: &Context) -> Self {
        FetchAdd { count: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn increment(&self, _: &mut ()) {
        self.count.fetch_add(1, Relaxed);
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
