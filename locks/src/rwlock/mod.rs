//! Reader-writer locks, one algorithm a file.

pub mod big_reader;
pub mod bravo;
pub mod cohort;
pub mod crossbeam_sharded;
pub mod epoch;
pub mod exclusive;
pub mod lwlock;
pub mod parking_lot;
pub mod phase_fair;
pub mod pthread;
pub mod reader_preferring;
pub mod seqlock;
pub mod standard;
pub mod store;
pub mod task_fair;
pub mod user;
pub mod writer_preferring;

use crate::about::About;
use crate::memory::{Context, Datum, Fields, Memory};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// Runs readers' closures together, and writers' alone. Not reentrant.
pub trait RwLock: Fields + Send + Sync + 'static {
    /// The machine that the lock runs on.
    type Memory: Memory;
    /// The state that each thread keeps for the lock.
    type Handle: Send;

    /// The lock's entry in `contend list`.
    const ABOUT: About;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    /// Makes an unlocked lock.
    fn new(context: &Context) -> Self;

    /// Makes the handle of thread number `thread`, on that thread.
    fn handle(context: &Context, thread: usize) -> Self::Handle;

    /// Runs `section` while no writer does.
    fn read<R: Send>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R + Send) -> R;

    /// Runs `section` while nobody else does.
    fn write<R: Send>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R + Send) -> R;

    /// Runs [`Self::read`] while samples are taken. A library's lock overrides this to try first,
    /// since that is the only way to see it wait.
    #[inline(always)]
    fn read_marked<R: Send>(
        &self,
        handle: &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        self.read(handle, section)
    }

    /// Runs [`Self::write`] while samples are taken. A library's lock overrides this to try first,
    /// since that is the only way to see it wait.
    #[inline(always)]
    fn write_marked<R: Send>(
        &self,
        handle: &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        self.write(handle, section)
    }

    /// Whether [`Self::read_marked`] cannot tell if it waits, and so marks all of acquiring as a wait.
    fn marks_every_read(&self) -> bool {
        false
    }

    /// The first of its data, for a lock that lies elsewhere than `self` and has that beside it.
    #[inline(always)]
    fn inline_data(&self) -> Option<&'static Datum<<Self::Memory as Memory>::Cell>> {
        None
    }

    /// How the thread has waited, if this is built on PostgreSQL's locks.
    fn stats(_handle: &Self::Handle) -> Option<WaitStats> {
        None
    }
}

/// Implements [`RwLock`] for a library's lock whose `read` and `write` return guards.
/// `succeeded` turns the result of an attempt into an option of what they return.
macro_rules! guarded {
    ($lock:ty, $name:literal, $summary:literal, $succeeded:expr) => {
        impl $crate::memory::Fields for $lock {}

        impl $crate::rwlock::RwLock for $lock {
            type Memory = $crate::memory::Native;
            type Handle = ();

            const ABOUT: $crate::about::About = $crate::about::About {
                name: $name,
                summary: $summary,
                guarantees: &[$crate::about::Guarantee::Exclusion],
            };

            fn new(_: &$crate::memory::Context) -> Self {
                Self::default()
            }

            fn handle(_: &$crate::memory::Context, _: usize) {}

            #[inline(always)]
            fn read<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
                let _guard = <$lock>::read(self);
                section()
            }

            #[inline(always)]
            fn write<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
                let _guard = <$lock>::write(self);
                section()
            }

            #[inline(always)]
            fn read_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
                let attempt = $succeeded(self.try_read());
                let _guard = $crate::memory::Native::try_first(attempt, || <$lock>::read(self));
                section()
            }

            #[inline(always)]
            fn write_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
                let attempt = $succeeded(self.try_write());
                let _guard = $crate::memory::Native::try_first(attempt, || <$lock>::write(self));
                section()
            }
        }
    };
}
use guarded;

/// The guard from a successful `attempt` on a lock that can be poisoned.
#[inline(always)]
fn unpoisoned<G>(attempt: std::sync::TryLockResult<G>) -> Option<std::sync::LockResult<G>> {
    attempt.ok().map(Ok)
}
