//! A reader-preferring spinlock: readers count themselves in at once, and a writer must
//! find the word empty.
//!
//! Mellor-Crummey and Scott, "Scalable Reader-Writer Synchronization for Shared-Memory
//! Multiprocessors", PPoPP 1991.
//!
//! Guarantees: exclusion. No writer gets in past a waiting reader.
//! Costs: every read writes the one shared line twice, and overlapping readers starve a writer for ever.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, ReadersFirst};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const WRITER: u32 = 1;
const READER: u32 = 2;

/// A count of interested readers, and a writer's flag.
pub struct ReaderPreferring<M: Memory> {
    word: M::U32,
}

fields!(ReaderPreferring: word);

// Acquire on entering and Release on leaving: each side sees all that came before it.
impl<M: Memory> RwLock for ReaderPreferring<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "reader-preferring",
        summary: "spins; a writer waits until there is no reader",
        guarantees: &[Exclusion, ReadersFirst],
    };

    fn new(_: &Context) -> Self {
        ReaderPreferring { word: Atomic::new(0) }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        if self.word.fetch_add(READER, Acquire) & WRITER != 0 {
            self.word.wait_until(Acquire, |word| word & WRITER == 0);
        }
        let result = section();
        self.word.fetch_sub(READER, Release);
        result
    }

    #[inline(always)]
    fn write<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        while self.word.compare_exchange(0, WRITER, Acquire, Relaxed).is_err() {
            // Relaxed: only a hint that another try is worthwhile.
            self.word.wait_until(Relaxed, |word| word == 0);
        }
        let result = section();
        self.word.fetch_sub(WRITER, Release);
        result
    }
}
