//! The server's plain 32-bit fields.

use contend_locks::memory::{Atomic, Fields, Memory};
use std::sync::atomic::Ordering::Relaxed;

/// An `int` or a mask that some lock guards.
#[repr(transparent)]
pub struct Int<M: Memory>(M::U32);

impl<M: Memory> Fields for Int<M> {}

// Relaxed: these compile to plain loads and stores, and the lock does the ordering.
impl<M: Memory> Int<M> {
    pub fn new(value: u32) -> Self {
        Int(Atomic::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }

    /// Applies `change`, by a load and a store. Returns the new value.
    #[inline(always)]
    pub fn update(&self, change: impl FnOnce(u32) -> u32) -> u32 {
        let value = change(self.get());
        self.set(value);
        value
    }
}
