//! A reader-writer lock that a program adds through the library.

use crate::about::About;
use crate::memory::{Context, Fields, Memory, Native};

/// A reader-writer lock of your own, for `Program::rwlock`.
///
/// One that lets a writer overlap anybody, crashes or deadlocks is reported as such.
pub trait RwLock: Default + Send + Sync + 'static {
    /// Acquires the lock for reading, runs `section`, and releases the lock.
    fn read<R>(&self, section: impl FnOnce() -> R) -> R;

    /// Acquires the lock for writing, runs `section`, and releases the lock.
    fn write<R>(&self, section: impl FnOnce() -> R) -> R;
}

/// Adapts a [`RwLock`].
pub struct UserRwLock<L>(L);

impl<L> Fields for UserRwLock<L> {}

/// Declares the methods that run a section by one of the user's. There is no way to try the
/// lock, so when they are `marked` all of acquiring counts as waiting.
macro_rules! forward {
    ($($method:ident: $target:ident, $marked:literal;)*) => {$(
        #[inline(always)]
        fn $method<R>(&self, &mut shared: &mut bool, section: impl FnOnce() -> R) -> R {
            if $marked && shared {
                Native::contended();
            }
            self.0.$target(section)
        }
    )*};
}

impl<L: RwLock> super::RwLock for UserRwLock<L> {
    type Memory = Native;
    /// Whether there are other threads to wait for.
    type Handle = bool;

    const ABOUT: About = About::ADDED;

    fn new(_: &Context) -> Self {
        UserRwLock(L::default())
    }

    fn handle(context: &Context, _: usize) -> bool {
        context.threads > 1
    }

    fn marks_every_read(&self) -> bool {
        true
    }

    forward! {
        read: read, false;
        read_marked: read, true;
        write: write, false;
        write_marked: write, true;
    }
}
