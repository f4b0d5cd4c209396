//! A commit protocol that a program adds through the library, and the log that it is given.

use super::{Lsn, Protocol, Settings};
use crate::about::About;
use crate::memory::{Context, Fields, Memory, Native};

/// The write-ahead log that a [`Commit`] protocol writes to. Positions count from 1.
pub struct Log<'a>(&'a dyn super::Log);

impl<'a> Log<'a> {
    /// Lends `log` to a user's protocol for one commit, among so many `threads`. There is no telling
    /// when the protocol waits, so all of a commit but its flush counts as waiting.
    #[inline]
    pub fn lend(log: &'a dyn super::Log, threads: usize) -> Self {
        if threads > 1 {
            Native::contended();
        }
        Log(log)
    }

    /// Adds a commit record, and returns its position. Any thread may, at any time.
    pub fn append(&self) -> u64 {
        self.0.append()
    }

    /// The position of the last record.
    pub fn end(&self) -> u64 {
        self.0.end()
    }

    /// Makes every record up to `upto` durable, which takes as long as the suite's `flush` says.
    /// Only one thread may flush at a time.
    ///
    /// # Panics
    /// If `upto` is past the last record.
    pub fn flush(&self, upto: u64) {
        assert!(upto <= self.end(), "a flush went past the last record");
        self.0.flush(upto);
    }
}

/// A commit protocol of your own, for `Program::commit`. It decides who
/// flushes, and for whom.
///
/// One that returns before its record is durable, logs a commit twice or flushes on two threads at
/// once is reported as failed. Threads are numbered from 0, and no two have the same number.
pub trait Commit: Send + Sync + 'static {
    /// Makes the state that so many `threads` share.
    fn new(threads: usize) -> Self;

    /// Has one record appended to `log`, by any thread, and returns its position once it is durable.
    fn commit(&self, thread: usize, log: &Log) -> u64;
}

/// Adapts a [`Commit`].
pub struct UserCommit<P>(P);

impl<P> Fields for UserCommit<P> {}

impl<P: Commit> Protocol for UserCommit<P> {
    type Memory = Native;
    /// The thread's number, and the number of threads.
    type Handle = (usize, usize);

    const ABOUT: About = About::ADDED;

    fn new(context: &Context, _: Settings) -> Self {
        UserCommit(P::new(context.threads))
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        (thread, context.threads)
    }

    fn commit(&self, &mut (thread, threads): &mut Self::Handle, log: &impl super::Log) -> Lsn {
        self.0.commit(thread, &Log::lend(log, threads))
    }
}
