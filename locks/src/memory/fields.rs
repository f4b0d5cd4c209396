//! Names the parts of a shared structure, so that a model can say which line is which.

use contend_round::LastHolder;
use crossbeam::utils::CachePadded;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Something that can be placed in shared memory. By default it has no named parts.
///
/// Integers and references do not have this trait, and [`fields`] must list every field. So a
/// structure that uses the macro has only a [`Memory`](super::Memory)'s words and
/// [`Fixed`](super::Fixed) values, and the model
/// sees every access to it. Implement the trait by hand only for a word, for what the model never
/// runs, or for a table in which nothing is ever written.
pub trait Fields {
    /// Calls `visit` with the name, address and size of each shared word, and of each part made of them.
    fn fields(&self, _visit: &mut dyn FnMut(&'static str, usize, usize)) {}
}

/// Visits the parts of `field`; or if it has none, the field itself.
pub fn visit_field<T: Fields>(
    name: &'static str,
    field: &T,
    visit: &mut dyn FnMut(&'static str, usize, usize),
) {
    let mut has_parts = false;
    field.fields(&mut |name, address, size| {
        has_parts = true;
        visit(name, address, size);
    });
    if !has_parts {
        visit(name, std::ptr::from_ref(field).addr(), size_of::<T>());
    }
}

/// Room for a `T` that the original has, and that nothing here uses.
#[repr(transparent)]
pub struct Padding<T>(MaybeUninit<T>);

impl<T> Default for Padding<T> {
    fn default() -> Self {
        Padding(MaybeUninit::zeroed())
    }
}

impl<T: Fields> Fields for CachePadded<T> {
    fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
        T::fields(self, visit);
    }
}

impl<T> Fields for Padding<T> {}
impl<T: Fields, const N: usize> Fields for [T; N] {}
impl<T> Fields for PhantomData<T> {}
impl Fields for () {}
// These two are the harness's own accounts, which are no part of an algorithm's traffic.
impl Fields for std::sync::atomic::AtomicU64 {}
impl Fields for LastHolder {}

/// Implements [`Fields`] by listing them all: `fields!(Ticket: next, serving)` for a type that is
/// generic over `M` alone, or with its generics in brackets. Those after a semicolon get no name
/// of their own in reports.
#[macro_export]
macro_rules! impl_fields {
    ($name:ident: $($rest:tt)*) => {
        $crate::memory::fields!([M: $crate::memory::Memory] $name<M>: $($rest)*);
    };
    ([$($generics:tt)*] $type:ty: $($field:ident),* $(; $($unnamed:tt),*)?) => {
        impl<$($generics)*> $crate::memory::Fields for $type {
            #[allow(unused_variables)]
            fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
                let Self { $($field: _,)* $($($unnamed: _,)*)? } = self;
                $($(let _: &dyn $crate::memory::Fields = &self.$unnamed;)*)?
                $($crate::memory::visit_field(stringify!($field), &self.$field, visit);)*
            }
        }
    };
}
pub use impl_fields as fields;
