//! A lock that a program adds through the library.

use super::Mutex;
use crate::about::About;
use crate::memory::{Context, Fields, Memory, Native};

/// A mutual-exclusion lock of your own, for `Program::mutex`.
///
/// Nothing is taken on trust: a lock that fails to exclude, crashes or deadlocks is
/// reported as such, and the other contenders are still measured.
pub trait Lock: Default + Send + Sync + 'static {
    /// Acquires the lock, runs `section`, and releases the lock.
    fn with<R>(&self, section: impl FnOnce() -> R) -> R;
}

/// Adapts a [`Lock`].
pub struct UserMutex<L>(L);

impl<L> Fields for UserMutex<L> {}

impl<L: Lock> Mutex for UserMutex<L> {
    type Memory = Native;
    /// Whether there are other threads to wait for.
    type Handle = bool;

    const ABOUT: About = About::ADDED;

    fn new(_: &Context) -> Self {
        UserMutex(L::default())
    }

    fn handle(context: &Context, _: usize) -> bool {
        context.threads > 1
    }

    #[inline(always)]
    fn with<R>(&self, _: &mut bool, section: impl FnOnce() -> R) -> R {
        self.0.with(section)
    }

    /// There is no way to try the lock, so all of acquiring counts as waiting.
    #[inline(always)]
    fn with_marked<R>(&self, &mut shared: &mut bool, section: impl FnOnce() -> R) -> R {
        if shared {
            Native::contended();
        }
        self.0.with(section)
    }
}
