//! A counter that a program adds through the library.

use crate::about::About;
use crate::memory::{Context, Fields, Native};

/// A statistics counter of your own, for `Program::counter`.
///
/// One that loses increments, or whose reads miss more than its [`slack`](Self::slack), is
/// reported as failed. Threads are numbered from 0, and no two have the same number.
pub trait Counter: Send + Sync + 'static {
    /// Makes a counter at zero, for so many `threads`.
    fn new(threads: usize) -> Self;

    /// Adds one, on thread number `thread`.
    fn increment(&self, thread: usize);

    /// Reads the count. Any thread may, at any time.
    fn read(&self) -> u64;

    /// The most finished increments that a read may miss. By default reads are exact.
    fn slack(&self) -> u64 {
        0
    }
}

/// Adapts a [`Counter`].
pub struct UserCounter<C>(C);

impl<C> Fields for UserCounter<C> {}

impl<C: Counter> super::Counter for UserCounter<C> {
    type Memory = Native;
    type Handle = usize;

    const ABOUT: About = About::ADDED;

    fn new(context: &Context) -> Self {
        UserCounter(C::new(context.threads))
    }

    fn handle(_: &Context, thread: usize) -> usize {
        thread
    }

    #[inline(always)]
    fn increment(&self, &mut thread: &mut usize) {
        self.0.increment(thread);
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        self.0.read()
    }

    fn slack(&self) -> u64 {
        self.0.slack()
    }

    fn total_slack(&self) -> u64 {
        self.0.slack()
    }
}
