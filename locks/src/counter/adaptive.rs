//! Java's `LongAdder`: one word until a compare-and-swap fails there, and then a table of
//! cells. A thread that collides moves to another cell, and its third collision in one
//! increment doubles the table, up to the number of the host's CPUs.
//!
//! Lea, `java.util.concurrent.atomic.Striped64`. Java allocates cells as it needs them; here
//! they exist from the start, and only the table's length grows.
//!
//! Guarantees: exact reads.
//! Costs: a read visits every cell, and the table never shrinks.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

const MOST_CELLS: Knob = Knob::count(
    "max_cells",
    0,
    0..=16_384,
    "the longest table, rounded up to a power of two from 2; 0 is the host's CPUs",
);

/// A base, and cells that come into use under contention.
pub struct LongAdder<M: Memory> {
    base: M::U64,
    /// How many cells are in use: zero, or a power of two.
    length: M::U32,
    cells: Fixed<M, &'static [CachePadded<M::U64>]>,
}

fields!(LongAdder: base, length, cells);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> LongAdder<M> {
    #[inline(always)]
    fn try_add(&self, length: u32, probe: u32) -> bool {
        let word =
            if length == 0 { &self.base } else { &*self.cells[(probe & (length - 1)) as usize] };
        let count = word.load(Relaxed);
        word.compare_exchange(count, count + 1, Relaxed, Relaxed).is_ok()
    }

    #[cold]
    fn accumulate(&self, mut length: u32, probe: &mut u32) {
        M::contended();
        const COLLISIONS_TO_GROW: u32 = 3;
        // A collision on the base makes the table at once.
        let mut collisions = if length == 0 { COLLISIONS_TO_GROW } else { 1 };
        loop {
            if collisions >= COLLISIONS_TO_GROW && (length as usize) < self.cells.len() {
                // If this fails, somebody else has grown it.
                let _ = self.length.compare_exchange(length, (2 * length).max(2), Relaxed, Relaxed);
                // Java then grows it again at every second collision.
                collisions = 1;
            } else {
                // Marsaglia's xorshift.
                *probe ^= *probe << 13;
                *probe ^= *probe >> 17;
                *probe ^= *probe << 5;
            }
            (collisions, length) = (collisions.saturating_add(1), self.length.load(Relaxed));
            if self.try_add(length, *probe) {
                return;
            }
        }
    }
}

impl<M: Memory> Counter for LongAdder<M> {
    type Memory = M;
    /// The number that picks the thread's cell. It is never zero.
    type Handle = u32;

    const ABOUT: About = About {
        name: "adaptive",
        summary: "Java's LongAdder: spreads over more cells as threads collide",
        guarantees: &[Exact],
    };

    fn knobs() -> Vec<Knob> {
        vec![MOST_CELLS]
    }

    fn new(context: &Context) -> Self {
        let most = context.knob_or(&MOST_CELLS, context.host_cpus()).next_power_of_two().max(2);
        let cells = context.place_all("cell", (0..most).map(|_| M::U64::new(0).into()));
        LongAdder { base: Atomic::new(0), length: Atomic::new(0), cells: cells.into() }
    }

    fn handle(_: &Context, thread: usize) -> u32 {
        (thread as u32 + 1).wrapping_mul(0x9E37_79B9)
    }

    #[inline(always)]
    fn increment(&self, probe: &mut u32) {
        let length = self.length.load(Relaxed);
        if !self.try_add(length, *probe) {
            self.accumulate(length, probe);
        }
    }

    fn total(&self) -> u64 {
        let cells = &self.cells[..self.length.load(Relaxed) as usize];
        self.base.load(Relaxed) + cells.iter().map(|cell| cell.load(Relaxed)).sum::<u64>()
    }
}
