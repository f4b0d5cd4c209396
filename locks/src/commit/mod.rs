//! Ways to make commits durable, one protocol a file.

pub mod adaptive;
mod condvar;
pub mod flusher_thread;
pub mod pg_group;
pub mod pg_wal;
pub mod pipelined;
pub mod queue_leader;
pub mod serial;
pub mod user;

use crate::about::{About, Guarantee};
use crate::memory::{Context, Fields, Memory};
use crate::wait_stats::WaitStats;
use contend_round::Knob;
use std::time::Duration;

/// What every protocol of ours promises.
const GUARANTEES: &[Guarantee] =
    &[Guarantee::Durable, Guarantee::ExactlyOnce, Guarantee::OneLeader, Guarantee::NoLostWakeup];

/// The default is the limit on threads, each of which has one commit at a time.
const MAX_BATCH: Knob =
    Knob::count("max_batch", 16_384, 1..=16_384, "the most commits in one flush");

/// The position of a record in the log, counted from 1.
pub type Lsn = u64;

/// A write-ahead log.
pub trait Log {
    /// Adds a commit record. Any thread may, at any time.
    fn append(&self) -> Lsn;

    /// The position of the last record.
    fn end(&self) -> Lsn;

    /// Makes every record up to `upto` durable. Only one thread may at a time.
    fn flush(&self, upto: Lsn);
}

/// PostgreSQL's settings for lingering before a flush.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long to wait for more commits.
    pub commit_delay: Duration,
    /// How many other open transactions make it worthwhile to wait for more commits.
    pub commit_siblings: usize,
}

impl Settings {
    /// How long to linger among `threads` committers, if at all. Every other thread is
    /// always inside a transaction, and so counts as a sibling.
    pub fn linger(self, threads: usize) -> Option<Duration> {
        (!self.commit_delay.is_zero() && threads > self.commit_siblings)
            .then_some(self.commit_delay)
    }
}

/// Decides who flushes, and for whom.
pub trait Protocol: Fields + Send + Sync + 'static {
    /// The machine that the protocol runs on.
    type Memory: Memory;
    /// The state that each thread keeps for the protocol.
    type Handle: Send;

    /// The protocol's entry in `contend list`.
    const ABOUT: About;
    /// Whether the protocol needs a thread to run [`Self::serve`].
    const HELPER: bool = false;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    /// Makes the shared state.
    fn new(context: &Context, settings: Settings) -> Self;

    /// Makes the handle of thread number `thread`, on that thread.
    fn handle(context: &Context, thread: usize) -> Self::Handle;

    /// Has one record appended to `log`, and returns its position once it is durable.
    fn commit(&self, handle: &mut Self::Handle, log: &impl Log) -> Lsn;

    /// How the thread has waited, if this is built on PostgreSQL's locks.
    fn stats(_handle: &Self::Handle) -> Option<WaitStats> {
        None
    }

    /// The helper thread's part in a slice, which returns once dismissed.
    fn serve(&self, _log: &impl Log) {}

    /// Has [`Self::serve`] return. No commit is in progress.
    fn dismiss(&self) {}
}
