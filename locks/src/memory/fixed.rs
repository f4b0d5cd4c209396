//! Values that are shared and never written.

use super::fields::Fields;
use super::traits::Memory;
use std::marker::PhantomData;

/// A value in a shared structure that never changes. Reading it still needs its cache line, which
/// moves if a neighbour is written.
#[repr(transparent)]
pub struct Fixed<M, T>(T, PhantomData<M>);

impl<M, T> From<T> for Fixed<M, T> {
    fn from(value: T) -> Self {
        Fixed(value, PhantomData)
    }
}

impl<M: Memory, T> std::ops::Deref for Fixed<M, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        M::read_fixed(std::ptr::from_ref(self).addr());
        &self.0
    }
}

impl<M, T> Fields for Fixed<M, T> {}
