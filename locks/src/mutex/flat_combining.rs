//! Flat combining: a thread publishes its critical section in a record, and whoever gets
//! the lock runs all that are published. Records that fall idle are taken off the list.
//!
//! Hendler, Incze, Shavit and Tzafrir, "Flat Combining and the Synchronization-Parallelism
//! Tradeoff", SPAA 2010.
//!
//! The constants are those of Kallimanis's Synch library.
//!
//! Guarantees: mutual exclusion, in no order.
//! Costs: the data stays in the combiner's cache, but each request and answer crosses
//! cores, the combiner reads every listed record, and a section cannot use thread-locals.

use super::Mutex;
use super::job::Job;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Cell, Context, Fixed, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const SCANS: Knob =
    Knob::count("scans", 3, 1..=1_000_000, "scans of the list in one turn as combiner");
const IDLE_TURNS: Knob =
    Knob::count("idle_turns", 100, 1..=1 << 30, "turns between clean-ups of idle records");

/// A thread's number, and the knobs that it goes by as combiner.
pub struct Combiner {
    thread: usize,
    scans: u32,
    idle_turns: u32,
}

/// A lock and its publication list, whose links are the numbers of threads.
pub struct FlatCombining<M: Memory> {
    held: CachePadded<M::U32>,
    /// How many turns there have been. It belongs to the combiner.
    turns: CachePadded<M::Cell>,
    head: CachePadded<M::U32>,
    records: Fixed<M, &'static [CachePadded<Record<M>>]>,
}

/// The link of the last record.
const END: u32 = u32::MAX;
/// The link of a record that is not on the list.
const UNLISTED: u32 = u32::MAX - 1;

/// A thread's request, in one cache line. Its status is 1 while it is pending.
#[repr(C)]
struct Record<M: Memory> {
    job: Job<M>,
    /// The turn in which the record was last served. Only the combiner changes this and `next`
    /// while the record is listed.
    age: M::U32,
    next: M::U32,
}

const _: () = assert!(size_of::<Record<crate::memory::Native>>() == 64);

fields!(FlatCombining: held, turns, head, records);
fields!(Record: job, age, next);

// Relaxed, on a listed record's age and link: the lock orders them.
impl<M: Memory> FlatCombining<M> {
    /// Publishes the job in `record`, and returns once it has been run.
    #[inline(always)]
    fn request(&self, me: &Combiner, record: &Record<M>) {
        let pending = &record.job.status;
        // Release: publishes the job.
        pending.store(1, Release);
        loop {
            // Acquire: a combiner that unlisted it has done with its link.
            if record.next.load(Acquire) == UNLISTED {
                self.enlist(me, record);
            }
            // Relaxed: a hint. Acquire and Release: as in any lock.
            let held = self.held.load(Relaxed);
            if held == 0 && self.held.compare_exchange(0, 1, Acquire, Relaxed).is_ok() {
                self.combine(me);
                self.held.store(0, Release);
            } else {
                M::pause_while_both((pending, 1), (&self.held, 1));
            }
            // Acquire: reveals what the job did.
            if pending.load(Acquire) == 0 {
                return;
            }
        }
    }

    #[cold]
    fn enlist(&self, me: &Combiner, record: &Record<M>) {
        // Relaxed, on the head and the link: the exchange checks the one and publishes the other.
        let mut head = self.head.load(Relaxed);
        record.next.store(head, Relaxed);
        // Release: publishes the record to combiners.
        while let Err(now) = self.head.compare_exchange(head, me.thread as u32, Release, Relaxed) {
            head = now;
            record.next.store(head, Relaxed);
        }
    }

    /// The record that `link` leads to, unless that is the end.
    fn record(&self, link: u32) -> Option<&'static Record<M>> {
        let records: &'static [_] = *self.records;
        records.get(link as usize).map(|record| &**record)
    }

    fn first(&self) -> Option<&'static Record<M>> {
        // Acquire: pairs with `enlist`.
        self.record(self.head.load(Acquire))
    }

    fn combine(&self, &Combiner { scans, idle_turns, .. }: &Combiner) {
        let turn = (self.turns.get() as u32).wrapping_add(1);
        self.turns.set(turn.into());
        for _ in 0..scans {
            let mut listed = self.first();
            while let Some(record) = listed {
                listed = self.record(record.next.load(Relaxed));
                // Acquire: pairs with publishing the job.
                if record.job.status.load(Acquire) == 1 {
                    // SAFETY: its owner waits for the status to clear, and only the combiner clears it.
                    unsafe { record.job.run() };
                    record.age.store(turn, Relaxed);
                    // Release: publishes what the job did.
                    record.job.status.store(0, Release);
                }
            }
        }
        if turn.is_multiple_of(idle_turns) {
            self.clean_up(turn, idle_turns);
        }
    }

    /// Takes idle records off the list. The head stays, since arrivals may be linking to it.
    #[cold]
    fn clean_up(&self, turn: u32, idle_turns: u32) {
        let Some(mut kept) = self.first() else { return };
        while let Some(record) = self.record(kept.next.load(Relaxed)) {
            if turn.wrapping_sub(record.age.load(Relaxed)) < idle_turns {
                kept = record;
            } else {
                kept.next.store(record.next.load(Relaxed), Relaxed);
                // Release: its owner may now rewrite the link.
                record.next.store(UNLISTED, Release);
            }
        }
    }
}

impl<M: Memory> Mutex for FlatCombining<M> {
    type Memory = M;
    type Handle = Combiner;

    const ABOUT: About = About {
        name: "flat-combining",
        summary: "whoever gets the lock runs everybody's published section",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        vec![SCANS, IDLE_TURNS]
    }

    fn lines_allocated(threads: usize) -> usize {
        threads
    }

    fn new(context: &Context) -> Self {
        let record = |_| {
            Record { job: Job::new(0), age: Atomic::new(0), next: Atomic::new(UNLISTED) }.into()
        };
        FlatCombining {
            held: M::U32::new(0).into(),
            turns: M::Cell::new(0).into(),
            head: M::U32::new(END).into(),
            records: context
                .place_all("publication record", (0..context.threads).map(record))
                .into(),
        }
    }

    fn handle(context: &Context, thread: usize) -> Combiner {
        let [scans, idle_turns] = [SCANS, IDLE_TURNS].map(|knob| M::limit(context.knob(&knob)));
        Combiner { thread, scans, idle_turns }
    }

    #[inline(always)]
    fn with<R: Send>(&self, me: &mut Combiner, section: impl FnOnce() -> R + Send) -> R {
        let record = &*self.records[me.thread];
        // SAFETY: no combiner runs a record that is not pending, and `request` returns once it has
        // acquired the clearing of its status.
        unsafe { record.job.delegate(section, || self.request(me, record)) }
    }
}
