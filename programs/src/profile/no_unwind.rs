//! Stands for the unwinder on processors that framehop does not know. A sample then has no callers.

use super::records::Sample;
use crate::image::Image;
use std::ops::Range;

/// Nothing is learnt, so nothing is kept.
pub type Cache = ();

/// An unwinder that has no tables.
#[derive(Clone, Default)]
pub struct Unwinder;

impl Unwinder {
    pub fn add(&mut self, _: Range<u64>, _: u64, _: &Image) {}

    /// The address of `sample` alone.
    pub fn addresses(&self, _: &mut Cache, sample: &Sample) -> Vec<u64> {
        sample.registers.last().copied().into_iter().collect()
    }
}
