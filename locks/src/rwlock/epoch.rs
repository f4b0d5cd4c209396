//! Copy on write: a writer copies the data, changes the copy and publishes it. Readers
//! follow a pointer, and crossbeam-epoch frees old versions once none can be reading them.
//!
//! Fraser, "Practical Lock-Freedom", Cambridge TR 579, 2004.
//!
//! Guarantees: writers exclude each other, and a reader sees one whole version and never waits.
//! Costs: every write allocates and copies everything, on no chosen NUMA node, and a
//! preempted reader holds up all freeing.

use super::store::{Data, DataStore};
use crate::about::About;
use crate::about::Guarantee::Consistent;
use crate::memory::{self, Cell, Context, Datum, Fields, Line, Memory, Native};
use crossbeam::epoch::{self, Owned};
use crossbeam::utils::CachePadded;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The current version, and the writers' lock.
#[derive(Clone, Copy)]
pub struct Epoch(&'static Shared);

struct Shared {
    current: CachePadded<epoch::Atomic<Vec<Line<<Native as Memory>::Cell>>>>,
    writer: Mutex<()>,
}

impl Fields for Shared {}

impl DataStore for Epoch {
    type Datum = <Native as Memory>::Cell;
    type Handle = ();

    const ABOUT: About = About {
        name: "epoch",
        summary: "copy on write, with crossbeam-epoch; readers never wait",
        guarantees: &[Consistent],
    };
    /// A thread gathers 64 old copies before it hands them over to be freed.
    const COPIES: usize = 192;

    fn new(context: &Context, lines: usize) -> Self {
        let current = epoch::Atomic::new(vec![Line(Datum::zero()); lines]).into();
        Epoch(context.place("lock", Shared { current, writer: Mutex::default() }))
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(self, _: &mut (), _: bool, mut section: impl FnMut(Data<Self>) -> R) -> R {
        let pinned = epoch::pin();
        // Acquire: pairs with publishing it.
        // SAFETY: it is never null, and is not freed while we are pinned.
        let lines = unsafe { self.0.current.load(Acquire, &pinned).deref() };
        section(memory::Data::of(lines))
    }

    #[inline(always)]
    fn write(self, _: &mut (), marked: bool, section: impl FnOnce(Data<Self>)) {
        let Shared { current, writer } = self.0;
        let held = if marked {
            Native::try_first(super::unpoisoned(writer.try_lock()), || writer.lock())
        } else {
            writer.lock()
        };
        let pinned = epoch::pin();
        // Relaxed: the writers' lock orders it.
        let old = current.load(Relaxed, &pinned);
        // SAFETY: as in `read`.
        let copy = unsafe { old.deref() }.clone();
        section(memory::Data::of(&copy));
        // Release: publishes the copy.
        current.store(Owned::new(copy), Release);
        drop(held);
        // SAFETY: it is unreachable now, and only its replacer frees it.
        unsafe { pinned.defer_destroy(old) };
    }

    #[inline]
    fn writes(self) -> u64 {
        self.read(&mut (), false, |data| data.first.writes.get())
    }
}
