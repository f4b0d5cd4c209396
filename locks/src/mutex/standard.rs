//! The standard library's mutex: a futex word, with a short spin before sleeping.

use super::Mutex;
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Context, Fields, Native};

impl Fields for std::sync::Mutex<()> {}

impl Mutex for std::sync::Mutex<()> {
    type Memory = Native;
    type Handle = ();

    const ABOUT: About = About {
        name: "std",
        summary: "Rust's std::sync::Mutex: spins briefly, then sleeps on a futex",
        guarantees: &[Exclusion],
    };

    fn new(_: &Context) -> Self {
        Self::default()
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        // A poisoned result holds the guard too.
        let _guard = self.lock();
        section()
    }

    #[inline(always)]
    fn with_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        let _guard = Native::try_first(self.try_lock().ok().map(Ok), || self.lock());
        section()
    }
}
