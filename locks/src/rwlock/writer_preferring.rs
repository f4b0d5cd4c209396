//! A writer-preferring spinlock: writers take tickets, and readers hold back from the
//! reader-preferring lock beneath until every ticket has been served.
//!
//! Mellor-Crummey and Scott, "Scalable Reader-Writer Synchronization for Shared-Memory
//! Multiprocessors", PPoPP 1991.
//!
//! Guarantees: exclusion. Writers go in order, and no new reader passes one.
//! Costs: a steady stream of writers starves readers.

use super::RwLock;
use super::reader_preferring::ReaderPreferring;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, WritersFirst};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Writers' tickets in front of a lock.
pub struct WriterPreferring<M: Memory> {
    requests: M::U32,
    completions: M::U32,
    lock: ReaderPreferring<M>,
}

fields!(WriterPreferring: requests, completions, lock);

// The lock beneath orders the data. Acquire and Release on `completions` only keep a
// reader from seeing more completions than requests.
impl<M: Memory> RwLock for WriterPreferring<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "writer-preferring",
        summary: "spins; readers wait until there is no writer",
        guarantees: &[Exclusion, WritersFirst],
    };

    fn new(context: &Context) -> Self {
        WriterPreferring {
            requests: Atomic::new(0),
            completions: Atomic::new(0),
            lock: RwLock::new(context),
        }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R: Send>(&self, _: &mut (), section: impl FnOnce() -> R + Send) -> R {
        self.completions
            .wait_until(Acquire, |completions| completions == self.requests.load(Relaxed));
        self.lock.read(&mut (), section)
    }

    #[inline(always)]
    fn write<R: Send>(&self, _: &mut (), section: impl FnOnce() -> R + Send) -> R {
        let ticket = self.requests.fetch_add(1, Relaxed);
        self.completions.wait_until(Acquire, |completions| completions == ticket);
        let result = self.lock.write(&mut (), section);
        self.completions.store(ticket.wrapping_add(1), Release);
        result
    }
}
