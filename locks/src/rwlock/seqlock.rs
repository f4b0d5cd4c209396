//! Sequence lock: a writer makes a count odd while it works, and a reader tries again if
//! the count was odd or has changed.
//!
//! Lameter, "Effective Synchronization on Linux/NUMA Systems", Gelato Conference, 2005. The orderings
//! are from Boehm, "Can Seqlocks Get Along with Programming Language Memory Models?", MSPC 2012.
//!
//! Guarantees: writers exclude each other, and a read that is returned saw no half write.
//! Costs: readers write nothing, but writers can starve them, and a section must be safe
//! to run on torn data.

use super::store::{Data, DataStore};
use crate::about::About;
use crate::about::Guarantee::Consistent;
use crate::memory::{self, Atomic, Cell, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Lines and their sequence count.
pub struct Seqlock<M: Memory> {
    sequence: &'static M::U32,
    data: memory::Data<'static, Racy<M>>,
}

/// Data that is read while it is written.
pub struct Racy<M: Memory>(M::U64);

fields!(Racy: ; 0);

// Relaxed: the fences around the sections order them.
impl<M: Memory> Cell for Racy<M> {
    fn new(value: u64) -> Self {
        Racy(Atomic::new(value))
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

impl<M: Memory> Copy for Seqlock<M> {}

impl<M: Memory> Clone for Seqlock<M> {
    fn clone(&self) -> Self {
        *self
    }
}

#[inline]
fn even(sequence: u32) -> bool {
    sequence.is_multiple_of(2)
}

impl<M: Memory> DataStore for Seqlock<M> {
    type Datum = Racy<M>;
    type Handle = ();

    const ABOUT: About = About {
        name: "seqlock",
        summary: "readers write nothing, and retry if a writer came between",
        guarantees: &[Consistent],
    };

    fn new(context: &Context, lines: usize) -> Self {
        let (sequence, data) = memory::Data::place_with(context, "sequence", M::U32::new(0), lines);
        Seqlock { sequence, data }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(self, _: &mut (), _: bool, mut section: impl FnMut(Data<Self>) -> R) -> R {
        loop {
            // Acquire: reveals the write that made it even.
            let before = self.sequence.wait_until(Acquire, even);
            let result = section(self.data);
            // Acquire: if we read any of a later write, this reveals its odd count.
            M::fence(Acquire);
            if self.sequence.load(Relaxed) == before {
                return result;
            }
        }
    }

    #[inline(always)]
    fn write(self, _: &mut (), _: bool, section: impl FnOnce(Data<Self>)) {
        // Relaxed: a hint. Acquire: reveals the last write.
        let mut before = self.sequence.wait_until(Relaxed, even);
        while self.sequence.compare_exchange(before, before + 1, Acquire, Relaxed).is_err() {
            before = self.sequence.wait_until(Relaxed, even);
        }
        // Release, on both: the odd count comes before the data, and the even one after.
        M::fence(Release);
        section(self.data);
        self.sequence.store(before.wrapping_add(2), Release);
    }

    fn writes(self) -> u64 {
        self.data.first.writes.get()
    }
}
