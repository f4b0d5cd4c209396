//! The log of the `commit` suite, which also checks how it is used.

use super::log_file::LogFile;
use contend_locks::commit::{Log, Lsn};
use contend_locks::memory::{Atomic, Cell, Context, Fixed, Memory, fields};
use contend_round::{Draws, LastHolder, Probe, give_up, window_is_open};
use crossbeam::utils::CachePadded;
use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// What a log is flushed to.
pub enum Device {
    /// The work of each flush, and whether that `blocks` the flusher.
    Simulated { flushes: Draws, blocks: bool },
    /// A real file.
    File(LogFile),
}

/// A log: its end, and how much of it is durable. Only a real device has contents.
///
/// Its atomics are all `Relaxed`, so that it lends a protocol no ordering that the
/// protocol lacks.
pub struct CheckedLog<M: Memory> {
    end: CachePadded<M::U64>,
    durable: M::U64,
    /// A cell that each flush reads before and raises after, so overlapping flushes lose one.
    flushes: M::Cell,
    device: Fixed<M, Device>,
    /// The number of flushes, which no overlap can lose.
    true_flushes: AtomicU64,
    /// How many flushes in a window made each number of records durable.
    batches: Fixed<M, &'static [AtomicU64]>,
    /// The time that the flushes in a window took.
    flush_ns: AtomicU64,
    last_holder: LastHolder,
}

fields!(CheckedLog: end, durable, flushes; device, true_flushes, batches, flush_ns, last_holder);

impl<M: Memory> CheckedLog<M> {
    pub fn new(context: &Context, device: Device) -> Self {
        CheckedLog {
            end: M::U64::new(0).into(),
            durable: Atomic::new(0),
            flushes: Cell::new(0),
            device: device.into(),
            batches: context
                .place_all("batch sizes", (0..context.threads + 1).map(|_| AtomicU64::new(0)))
                .into(),
            true_flushes: AtomicU64::new(0),
            flush_ns: AtomicU64::new(0),
            last_holder: LastHolder::default(),
        }
    }

    pub fn durable(&self) -> Lsn {
        self.durable.load(Relaxed)
    }

    /// The flushes in windows so far, the records they covered, and the time they took.
    pub fn totals(&self) -> (u64, u64, u64) {
        let batches = self.batches.iter().map(|count| count.load(Relaxed)).zip(0..);
        let (flushes, records) =
            batches.fold((0, 0), |sum, (count, size)| (sum.0 + count, sum.1 + count * size));
        (flushes, records, self.flush_ns.load(Relaxed))
    }

    /// Whether a flush blocks its thread.
    pub fn blocks(&self) -> bool {
        !matches!(*self.device, Device::Simulated { blocks: false, .. })
    }

    /// How many flushes have made each number of records durable.
    pub fn batch_sizes(&self) -> Vec<u64> {
        self.batches.iter().map(|count| count.load(Relaxed)).collect()
    }

    /// Checks a real log's contents. Call it while no flush is running.
    pub fn verify(&self) -> Result<(), String> {
        match &*self.device {
            Device::File(file) => file.verify(self.durable()),
            _ => Ok(()),
        }
    }

    /// Whether flushes have kept apart. Call it while none is running.
    pub fn flushes_were_serial(&self) -> bool {
        self.flushes.get() == self.true_flushes.load(Relaxed)
    }
}

impl<M: Memory> Log for CheckedLog<M> {
    fn append(&self) -> Lsn {
        self.end.fetch_add(1, Relaxed) + 1
    }

    fn end(&self) -> Lsn {
        self.end.load(Relaxed)
    }

    fn flush(&self, upto: Lsn) {
        let (flushes, before) = (self.flushes.get(), self.durable());
        let timed = |busy: &dyn Fn()| {
            let start = M::now();
            busy();
            M::now() - start
        };
        let took_ns = match *self.device {
            Device::Simulated { flushes: ref draws, .. } => match draws.at(flushes as usize) {
                work if work.is_zero() => 0,
                work => timed(&|| M::work(work)),
            },
            Device::File(ref file) => timed(&|| {
                file.flush(before, upto)
                    .unwrap_or_else(|error| give_up(&format!("cannot write the log: {error}")))
            }),
        };
        self.durable.store(upto.max(before), Relaxed);
        // Each thread has one commit outstanding, so a larger batch is a protocol's
        // bug, which the count of records will show.
        let size = (upto.saturating_sub(before) as usize).min(self.batches.len() - 1);
        if window_is_open() {
            self.batches[size].fetch_add(1, Relaxed);
            self.flush_ns.fetch_add(took_ns, Relaxed);
        }
        self.true_flushes.fetch_add(1, Relaxed);
        self.flushes.set(flushes + 1);
    }
}

/// A log as one worker uses it: a flush is that worker's critical section.
pub struct Probed<'a, M: Memory, P>(pub &'a CheckedLog<M>, pub RefCell<&'a mut P>);

impl<M: Memory, P: Probe> Log for Probed<'_, M, P> {
    fn append(&self) -> Lsn {
        self.0.append()
    }

    fn end(&self) -> Lsn {
        self.0.end()
    }

    fn flush(&self, upto: Lsn) {
        self.1.borrow_mut().hold(Some(&self.0.last_holder), || self.0.flush(upto));
    }
}
