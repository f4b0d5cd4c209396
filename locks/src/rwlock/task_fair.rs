//! A task-fair ticket lock: a writer waits for all who came before it, and a reader for
//! the writers among them.
//!
//! Mellor-Crummey and Scott, "Scalable Reader-Writer Synchronization for Shared-Memory
//! Multiprocessors", PPoPP 1991.
//!
//! Guarantees: exclusion, first come first served.
//! Costs: readers share only with their neighbours in line, and everybody spins on one
//! line. One preempted waiter stalls the rest.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Writers count in the low half. A carry into the readers' happens in both words alike.
const WRITER: u64 = 1;
const READER: u64 = 1 << 32;

/// Counts of requests and of completions.
pub struct TaskFair<M: Memory> {
    requests: M::U64,
    completions: M::U64,
}

fields!(TaskFair: requests, completions);

impl<M: Memory> TaskFair<M> {
    /// Queues as `who`, and waits until the `awaited` bits of the two counts agree.
    #[inline(always)]
    fn hold<R>(&self, who: u64, awaited: u64, section: impl FnOnce() -> R) -> R {
        // Relaxed: the ticket only has to be unique.
        let earlier = self.requests.fetch_add(who, Relaxed);
        // Acquire and Release: each sees the sections of those that it waited for.
        self.completions.wait_until(Acquire, |done| (done ^ earlier) & awaited == 0);
        let result = section();
        self.completions.fetch_add(who, Release);
        result
    }
}

impl<M: Memory> RwLock for TaskFair<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "task-fair",
        summary: "spins; readers and writers go in order of arrival",
        guarantees: &[Exclusion, Fifo],
    };

    fn new(_: &Context) -> Self {
        TaskFair { requests: Atomic::new(0), completions: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(READER, READER - 1, section)
    }

    #[inline(always)]
    fn write<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        self.hold(WRITER, u64::MAX, section)
    }
}
