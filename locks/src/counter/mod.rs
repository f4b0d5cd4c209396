//! Statistics counters, one algorithm a file.

pub mod adaptive;
pub mod atomic;
pub mod batched;
pub mod cas_loop;
pub mod funnel;
pub mod locked;
pub mod per_cpu;
pub mod per_node;
pub mod sharded;
pub mod thread_local;
pub mod user;

use crate::about::About;
use crate::memory::{Context, Fields, Memory};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// A count that many threads raise and some read.
pub trait Counter: Fields + Send + Sync + 'static {
    /// The machine that the counter runs on.
    type Memory: Memory;
    /// The state that each thread keeps for the counter.
    type Handle: Send;

    /// The counter's entry in `contend list`.
    const ABOUT: About;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    /// Makes a counter at zero.
    fn new(context: &Context) -> Self;

    /// Makes the handle of thread number `thread`, on that thread.
    fn handle(context: &Context, thread: usize) -> Self::Handle;

    /// Adds one to the count.
    fn increment(&self, handle: &mut Self::Handle);

    /// Reads the count while other threads use it.
    fn read(&self, _handle: &mut Self::Handle) -> u64 {
        self.total()
    }

    /// The most finished increments that a read may miss.
    fn slack(&self) -> u64 {
        0
    }

    /// The count, once no thread is using it.
    fn total(&self) -> u64;

    /// The most increments that [`Self::total`] may miss. A user's counter has only its reads to show.
    fn total_slack(&self) -> u64 {
        0
    }

    /// For a counter under a lock: adds `amount` and reads the count, in a critical section that
    /// `observe` is given to run. Other counters do nothing.
    #[inline(always)]
    fn add_observed(
        &self,
        _handle: &mut Self::Handle,
        _amount: u64,
        _observe: impl FnOnce(&dyn Fn() -> u64) -> u64,
    ) -> Option<u64> {
        None
    }

    /// How the thread has waited, if this is built on PostgreSQL's locks.
    fn stats(_handle: &Self::Handle) -> Option<WaitStats> {
        None
    }
}
