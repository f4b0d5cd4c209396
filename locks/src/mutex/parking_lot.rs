//! The `parking_lot` crate's mutex: one byte, with its queue in a global table.

use super::Mutex;
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Context, Fields, Native};

impl Fields for parking_lot::Mutex<()> {}

impl Mutex for parking_lot::Mutex<()> {
    type Memory = Native;
    type Handle = ();

    const ABOUT: About = About {
        name: "parking_lot",
        summary: "parking_lot::Mutex: spins, yields, then parks; eventually fair",
        guarantees: &[Exclusion],
    };

    fn new(_: &Context) -> Self {
        Self::default()
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        let _guard = self.lock();
        section()
    }

    #[inline(always)]
    fn with_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        let _guard = Native::try_first(self.try_lock(), || self.lock());
        section()
    }
}
