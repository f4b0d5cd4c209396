//! Cohort reader-writer lock (C-RW-WP): writers take a cohort lock, and readers count themselves
//! in and out on their own NUMA node.
//!
//! Calciu, Dice, Lev, Luchangco, Marathe and Shavit, "NUMA-Aware Reader-Writer Locks", PPoPP 2013.
//! The patience is Concurrency Kit's, and the cohort lock is [`Cohort`].
//!
//! 1. A reader counts itself in, and enters if the cohort lock is free.
//! 2. Otherwise it counts itself out, waits for the lock to be free, and starts again.
//! 3. If that takes too long it raises a barrier, which holds new writers back until it is in.
//! 4. A writer waits for no barrier to be raised, takes the cohort lock, and waits for each node's
//!    readers to leave.
//!
//! Guarantees: exclusion. Writers go first, but readers do not starve.
//! Costs: a node's readers still share a line, and a writer reads every node's.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use crate::mutex::cohort::Cohort;
use crate::mutex::{Mutex, NUMA_BATCH};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

const PATIENCE: Knob =
    Knob::count("patience", 1000, 1..=1 << 30, "spins after which a reader holds writers back");

/// A cohort lock, and a count of readers for each NUMA node.
pub struct RwCohort<M: Memory> {
    writers: Cohort<M>,
    /// How many readers have lost patience.
    barrier: CachePadded<M::U32>,
    readers: Fixed<M, Vec<&'static Readers<M>>>,
}

/// One node's readers. There are none while the counts are equal.
struct Readers<M: Memory> {
    arrived: M::U32,
    departed: M::U32,
}

/// What a thread keeps.
pub struct Handle<M: Memory> {
    writer: <Cohort<M> as Mutex>::Handle,
    /// The number of the thread's NUMA node.
    home: usize,
    patience: u32,
}

fields!(RwCohort: writers, barrier, readers);
fields!(Readers: arrived, departed);

// SeqCst: a reader counts itself in and then looks at the lock, and a writer takes the lock and then
// looks at the counts. One of them must see the other. Relaxed: the barrier guards no data.
impl<M: Memory> RwCohort<M> {
    /// Counts a reader in, and says whether it may enter.
    #[inline(always)]
    fn try_read(&self, readers: &Readers<M>) -> bool {
        readers.arrived.fetch_add(1, SeqCst);
        self.writers.global().holder().is_none()
    }

    #[cold]
    fn wait_to_read(&self, readers: &Readers<M>, mut patience: u32) {
        M::contended();
        let global = self.writers.global();
        loop {
            readers.departed.fetch_add(1, Relaxed);
            while let Some(ticket) = global.holder() {
                if patience == 0 {
                    global.serving().pause_while(ticket);
                    continue;
                }
                global.serving().pause_counted(ticket);
                patience -= 1;
                if patience == 0 {
                    self.barrier.fetch_add(1, Relaxed);
                }
            }
            if self.try_read(readers) {
                break;
            }
        }
        if patience == 0 {
            self.barrier.fetch_sub(1, Relaxed);
        }
    }

    #[inline(always)]
    fn wait_for_readers(&self) {
        for Readers { arrived, departed } in self.readers.iter() {
            loop {
                // In this order, equal counts mean that there was a moment with no reader.
                let left = departed.load(SeqCst);
                if arrived.load(SeqCst) == left {
                    break;
                }
                departed.pause_while(left);
            }
        }
    }
}

impl<M: Memory> RwLock for RwCohort<M> {
    type Memory = M;
    type Handle = Handle<M>;

    const ABOUT: About = About {
        name: "cohort",
        summary: "writers take a cohort lock, and readers count on their NUMA node",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        vec![NUMA_BATCH, PATIENCE]
    }

    fn new(context: &Context) -> Self {
        let readers = |&thread| {
            let none = Readers { arrived: Atomic::new(0), departed: Atomic::new(0) };
            context.place_near(thread, "node's readers", none)
        };
        RwCohort {
            writers: Cohort::new(context),
            barrier: M::U32::new(0).into(),
            readers: context.nodes().first.iter().map(readers).collect::<Vec<_>>().into(),
        }
    }

    fn handle(context: &Context, thread: usize) -> Handle<M> {
        Handle {
            writer: Cohort::handle(context, thread),
            home: context.nodes().of_thread[thread],
            patience: M::limit(context.knob(&PATIENCE)),
        }
    }

    #[inline(always)]
    fn read<R>(&self, me: &mut Handle<M>, section: impl FnOnce() -> R) -> R {
        let readers = self.readers[me.home];
        if !self.try_read(readers) {
            self.wait_to_read(readers, me.patience);
        }
        let result = section();
        // Release: our reads must be over before a writer begins.
        readers.departed.fetch_add(1, Release);
        result
    }

    #[inline(always)]
    fn write<R>(&self, me: &mut Handle<M>, section: impl FnOnce() -> R) -> R {
        self.barrier.wait_until(Relaxed, |raised| raised == 0);
        self.writers.hold(&mut me.writer, SeqCst, || {
            self.wait_for_readers();
            section()
        })
    }
}
