//! Stands for the unwinder on processors that framehop does not know. A sample then has no callers.

use crate::inspect::image::Image;
use std::ops::Range;

/// Nothing is learnt, so nothing is kept.
pub type Cache = ();

/// An unwinder that has no tables.
#[derive(Clone, Default)]
pub struct Unwinder;

impl Unwinder {
    pub fn add(&mut self, _: Range<u64>, _: u64, _: &Image) {}

    /// The last of the `registers` alone, which is the instruction pointer.
    pub fn addresses(&self, _: &mut Cache, registers: &[u64], _: &[u8]) -> Vec<u64> {
        registers.last().copied().into_iter().collect()
    }
}
