//! Contenders that are one structure with different settings.

use contend_locks::about::About;
use contend_locks::memory::Memory;
use std::marker::PhantomData;

/// A contender whose setting is a `T`.
pub trait Variant<T>: 'static {
    /// Its entry in `contend list`.
    const ABOUT: About;
    const SETTING: T;
}

/// The variant `V`, on the machine `M`.
pub struct On<V, M>(PhantomData<fn() -> (V, M)>);

/// What a workload needs of an [`On`].
pub trait Placed<T>: 'static {
    type Memory: Memory;
    type Variant: Variant<T>;
}

impl<T, V: Variant<T>, M: Memory> Placed<T> for On<V, M> {
    type Memory = M;
    type Variant = V;
}

/// Declares types that are [`Variant`]s: `Type = setting, "name", "summary";`.
macro_rules! variants {
    ($setting:ty: $($variant:ident = $value:expr, $name:literal, $summary:literal;)*) => {$(
        #[doc = $summary]
        pub struct $variant;

        impl $crate::variant::Variant<$setting> for $variant {
            const ABOUT: contend_locks::about::About = contend_locks::about::About { name: $name, summary: $summary, guarantees: &[] };
            const SETTING: $setting = $value;
        }
    )*};
}
pub(super) use variants;
