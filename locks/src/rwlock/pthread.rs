//! The C library's reader-writer lock. glibc's default prefers readers, and sleeps on a futex.
//!
//! Guarantees: exclusion.
//! Costs: every read writes one shared line twice, and overlapping readers starve a writer.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Context, Fields, Native};
use crate::mutex::pthread::hold;
use std::cell::UnsafeCell;

/// A `pthread_rwlock_t`.
pub struct Pthread(UnsafeCell<libc::pthread_rwlock_t>);

// SAFETY: it exists to be used from several threads.
unsafe impl Sync for Pthread {}

impl Fields for Pthread {}

impl Pthread {
    #[inline(always)]
    fn hold<R>(&self, write: bool, marked: bool, section: impl FnOnce() -> R) -> R {
        let calls = match write {
            true => [
                libc::pthread_rwlock_wrlock,
                libc::pthread_rwlock_trywrlock,
                libc::pthread_rwlock_unlock,
            ],
            false => [
                libc::pthread_rwlock_rdlock,
                libc::pthread_rwlock_tryrdlock,
                libc::pthread_rwlock_unlock,
            ],
        };
        // SAFETY: it is initialised, and the borrow keeps it in place.
        unsafe { hold(self.0.get(), calls, marked, section) }
    }
}

impl RwLock for Pthread {
    type Memory = Native;
    type Handle = ();

    const ABOUT: About = About {
        name: "pthread",
        summary: "the C library's pthread_rwlock_t: prefers readers, sleeps",
        guarantees: &[Exclusion],
    };

    fn new(_: &Context) -> Self {
        Pthread(libc::PTHREAD_RWLOCK_INITIALIZER.into())
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(false, false, section)
    }

    #[inline(always)]
    fn write<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(true, false, section)
    }

    #[inline(always)]
    fn read_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(false, true, section)
    }

    #[inline(always)]
    fn write_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(true, true, section)
    }
}
