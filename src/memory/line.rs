//! The data that a lock protects.

use super::context::Context;
use super::fields::{Fields, fields};
use super::traits::Cell;
use contend_harness::LastHolder;

/// One cache line, holding a count of the writes to it in a `D`.
#[cfg_attr(target_arch = "powerpc64", repr(align(128)))]
#[cfg_attr(not(target_arch = "powerpc64"), repr(align(64)))]
pub struct Line<D> {
    pub writes: D,
    /// The thread that held the lock last. Only the first line's is used.
    pub last_holder: LastHolder,
}

fields!([D: Fields] Line<D>: writes);

impl<D: Cell> Line<D> {
    /// Places `count` adjacent lines.
    pub fn place(context: &Context, count: usize) -> &'static [Self] {
        context.place_all("protected data", (0..count).map(|_| Self::zero()))
    }

    pub fn zero() -> Self {
        Line { writes: D::new(0), last_holder: LastHolder::default() }
    }

    #[inline(always)]
    pub fn bump(&self) {
        self.writes.set(self.writes.get() + 1);
    }
}

impl<D: Cell> Clone for Line<D> {
    fn clone(&self) -> Self {
        Line { writes: D::new(self.writes.get()), last_holder: self.last_holder.clone() }
    }
}
