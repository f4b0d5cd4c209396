//! Big-reader lock: a spinlock for each thread. A reader takes its own, and a writer all.
//!
//! Hsieh and Weihl, "Scalable Reader-Writer Locks for Parallel Systems", IPPS 1992; Linux
//! had it as `lglock`. Concurrency Kit's `brlock` is another algorithm, whose writer only reads.
//!
//! Guarantees: exclusion, in no order.
//! Costs: readers share no line, but a write moves one for every thread.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A lock word for each thread, on that thread's NUMA node.
pub struct BigReader<M: Memory> {
    words: Fixed<M, Vec<&'static M::U32>>,
}

fields!(BigReader: words);

#[inline(always)]
fn lock(word: &impl Atomic<u32>) {
    // Acquire: pairs with the release by its last holder. Relaxed: only a hint.
    while word.swap(1, Acquire) != 0 {
        word.wait_until(Relaxed, |held| held == 0);
    }
}

impl<M: Memory> RwLock for BigReader<M> {
    type Memory = M;
    type Handle = usize;

    const ABOUT: About = About {
        name: "big-reader",
        summary: "a spinlock for each thread; a writer takes them all",
        guarantees: &[Exclusion],
    };

    fn new(context: &Context) -> Self {
        let word = |thread| context.place_near(thread, "reader's lock", M::U32::new(0));
        BigReader { words: (0..context.threads).map(word).collect::<Vec<_>>().into() }
    }

    fn handle(_: &Context, thread: usize) -> usize {
        thread
    }

    #[inline(always)]
    fn read<R>(&self, &mut thread: &mut usize, section: impl FnOnce() -> R) -> R {
        let word = self.words[thread];
        lock(word);
        let result = section();
        // Release: our reads must be over before a writer begins.
        word.store(0, Release);
        result
    }

    #[inline(always)]
    fn write<R>(&self, _: &mut usize, section: impl FnOnce() -> R) -> R {
        self.words.iter().for_each(|&word| lock(word));
        let result = section();
        // Release: publishes the section. The first goes last, to keep the next writer off our heels.
        self.words.iter().rev().for_each(|word| word.store(0, Release));
        result
    }
}
