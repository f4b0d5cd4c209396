//! Each worker's note of what it is doing, for a signal handler on the same thread to read.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, compiler_fence};

/// What a worker is doing.
#[derive(Clone, Copy)]
pub enum Activity {
    /// Thinking, or in the harness's loop.
    Outside,
    /// Acquiring or releasing, without having found the lock taken.
    Locking,
    /// Acquiring, having found it taken.
    Waiting,
    /// In its critical section.
    Holding,
}

thread_local! {
    static ACTIVITY: AtomicU8 = const { AtomicU8::new(Activity::Outside as u8) };
}

/// Notes that the calling thread has found its lock taken. It is one store to a
/// private line, and belongs only on slow paths.
#[inline(always)]
pub fn mark_waiting() {
    // Relaxed: only this thread reads it.
    ACTIVITY.with(|activity| activity.store(Activity::Waiting as u8, Relaxed));
}

/// Notes what the calling thread is doing from now on.
#[inline(always)]
pub(crate) fn mark(now: Activity) {
    // The fences keep the compiler from moving code across the mark.
    compiler_fence(SeqCst);
    ACTIVITY.with(|activity| activity.store(now as u8, Relaxed));
    compiler_fence(SeqCst);
}

/// The calling thread's [`Activity`], as an index.
pub(super) fn current() -> usize {
    ACTIVITY.with(|activity| activity.load(Relaxed).into())
}
