//! References between nodes, kept in a [`Memory`]'s words.

use super::fields::Fields;
use super::traits::{Atomic, Cell, Memory};
use std::marker::PhantomData;
use std::sync::atomic::Ordering;

/// A node that [`Context::place`](super::Context::place) made, or none.
type Target<T> = Option<&'static T>;

#[inline(always)]
fn encode<T>(target: Target<T>) -> u64 {
    target.map_or(0, |node| std::ptr::from_ref(node).expose_provenance() as u64)
}

/// # Safety
/// `bits` must have come from [`encode`] for the same `T`.
#[inline(always)]
unsafe fn decode<T>(bits: u64) -> Target<T> {
    // SAFETY: by the caller's promise, this is null or was a `&'static T`.
    unsafe { std::ptr::with_exposed_provenance::<T>(bits as usize).as_ref() }
}

/// An atomic reference, with the methods of [`Atomic`].
pub struct Link<M: Memory, T: 'static>(M::U64, PhantomData<fn(T) -> &'static T>);

impl<M: Memory, T> Fields for Link<M, T> {}
impl<M: Memory, T> Fields for LinkCell<M, T> {}

impl<M: Memory, T: Sync> Link<M, T> {
    pub fn new(target: Target<T>) -> Self {
        Link(M::U64::new(encode(target)), PhantomData)
    }

    #[inline(always)]
    fn read(bits: u64) -> Target<T> {
        // SAFETY: the word is private, and every write to it goes through `encode`.
        unsafe { decode(bits) }
    }

    #[inline(always)]
    pub fn load(&self, order: Ordering) -> Target<T> {
        Self::read(self.0.load(order))
    }

    #[inline(always)]
    pub fn store(&self, target: Target<T>, order: Ordering) {
        self.0.store(encode(target), order);
    }

    #[inline(always)]
    pub fn swap(&self, target: Target<T>, order: Ordering) -> Target<T> {
        Self::read(self.0.swap(encode(target), order))
    }

    #[inline(always)]
    pub fn compare_exchange(
        &self,
        current: Target<T>,
        new: Target<T>,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Target<T>, Target<T>> {
        self.0
            .compare_exchange(encode(current), encode(new), success, failure)
            .map(Self::read)
            .map_err(Self::read)
    }

    /// Spins until the link refers to a node.
    #[inline(always)]
    pub fn wait_for_some(&self, order: Ordering) -> &'static T {
        Self::read(self.0.wait_until(order, |bits| bits != 0)).expect("not null")
    }
}

/// A reference that needs a lock, as a [`Cell`] does.
pub struct LinkCell<M: Memory, T: 'static>(M::Cell, PhantomData<fn(T) -> &'static T>);

impl<M: Memory, T: Sync> LinkCell<M, T> {
    pub fn empty() -> Self {
        LinkCell(M::Cell::new(0), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Target<T> {
        // SAFETY: the word is private, and every write to it goes through `encode`.
        unsafe { decode(self.0.get()) }
    }

    #[inline(always)]
    pub fn set(&self, target: Target<T>) {
        self.0.set(encode(target));
    }
}
