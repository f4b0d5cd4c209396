//! Inserting into the write-ahead log and flushing it, as release 18's `xlog.c` does.
//!
//! One lock could cover reserving a record's space and copying it there, but then only one
//! backend would copy at a time. If backends copy at once, a writer of the log could write out a
//! record that is half copied. So an inserter:
//!
//! 1. Takes any one of several insertion locks.
//! 2. Reserves its space, and learns where the record before it starts.
//! 3. Copies its record into the buffers. If a page has no buffer yet, it first says how far it has
//!    come, since getting one may mean waiting for an old page to be written.
//! 4. Releases the insertion lock.
//!
//! A writer waits at each insertion lock until it is free, or its holder has come far enough.
//!
//! Costs: more insertion locks let more backends copy at once, and give each writer more to visit.

mod control;
mod insert_locks;
mod pages;
mod position;
mod prev_links;
#[cfg(test)]
mod tests;

pub use position::PAGE_BYTES;

use super::end_wait;
use contend_locks::memory::{Atomic, Cell, Context, Memory};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use contend_round::{Draws, Probe};
use control::Control;
use insert_locks::InsertLock;
use pages::{Buffer, Buffers, Flaw, REMAINING, Record};
use position::{HEADER_BYTES, Lsn, end_lsn, page_bytes, start_lsn, usable_bytes};
use prev_links::PrevLinks;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

/// How a record's space is reserved.
#[derive(Clone, Copy, PartialEq)]
pub enum Reservation {
    /// Under `insertpos_lck`, as in every release since 9.4.
    Spinlock,
    /// By a fetch-and-add, with a hash table for the prev-link.
    LockFree,
}

/// The design of a log.
#[derive(Clone, Copy)]
pub struct Design {
    pub reservation: Reservation,
    /// `NUM_XLOGINSERT_LOCKS`.
    pub insert_locks: u32,
}

/// A handle on a log. Each thread has its own, as each process has its own pointers.
pub struct Wal<M: Memory> {
    control: &'static Control<M>,
    insert_locks: &'static [InsertLock<M>],
    /// The table of prev-links, if reservation is lock-free.
    prev_links: Option<PrevLinks<M>>,
    buffers: Buffers<M>,
    /// `WALBufMappingLock`.
    mapping_lock: &'static LwLock<M>,
    /// `WALWriteLock`.
    write_lock: &'static LwLock<M>,
    /// The length of every record.
    record_bytes: u64,
}

/// One thread's private state.
pub struct Session<M: Memory> {
    pub backend: Backend<M>,
    /// The number of the insertion lock to take next.
    preferred_lock: usize,
    /// The number and the words of the page that it last copied into.
    cached_page: (u64, &'static [M::Cell]),
    /// Its copy of [`Control::redo`].
    redo: Lsn,
    /// Its copy of [`Control::timeline`].
    timeline: u32,
    /// How far it knows the log to be written.
    written: Lsn,
    /// How far it knows the log to be flushed.
    flushed: Lsn,
    /// What a write of the log takes, besides reading the pages.
    write_time: Draws,
    /// How many times it wrote the log.
    pub writes: u64,
    /// How many of its writes were to free a buffer.
    pub evictions: u64,
    /// The first thing that it found wrong with the log.
    pub flaw: Option<Flaw>,
}

impl<M: Memory> Wal<M> {
    /// An empty log, for records of `record_bytes` rounded up to a multiple of 8.
    pub fn new(context: &Context, design: Design, buffers: usize, record_bytes: u64) -> Self {
        let locks = M::limit(design.insert_locks) as usize;
        Wal {
            control: context.place("XLogCtl", Control::new(buffers)),
            insert_locks: InsertLock::place(context, locks),
            prev_links: (design.reservation == Reservation::LockFree)
                .then(|| PrevLinks::new(context, locks, usable_bytes::<M>())),
            buffers: Buffers::new(context, buffers),
            mapping_lock: context.place("WALBufMappingLock", LwLock::unlocked()),
            write_lock: context.place("WALWriteLock", LwLock::unlocked()),
            record_bytes: record_bytes.next_multiple_of(8),
        }
    }

    /// Another handle on the same log.
    pub fn share(&self) -> Self {
        let prev_links = self.prev_links.as_ref().map(PrevLinks::share);
        Wal { prev_links, buffers: self.buffers.share(), ..*self }
    }

    /// The private state of thread number `index`.
    pub fn session(&self, context: &Context, index: usize, write_time: Draws) -> Session<M> {
        Session {
            backend: Backend::new(context),
            preferred_lock: index % self.insert_locks.len(),
            cached_page: (0, &[]),
            redo: 0,
            timeline: 0,
            written: 0,
            flushed: 0,
            write_time,
            writes: 0,
            evictions: 0,
            flaw: None,
        }
    }

    /// `XLogInsertRecord`. Returns the end of the record.
    #[inline(never)]
    pub fn insert(&self, session: &mut Session<M>, probe: &mut impl Probe) -> Lsn {
        let control = self.control;
        // Relaxed: it never changes.
        session.timeline = control.timeline.load(Relaxed);
        let Session { backend, preferred_lock, .. } = session;
        let lock = InsertLock::acquire(self.insert_locks, backend, preferred_lock);
        end_wait(probe);
        session.redo = control.redo.get();
        let (record, end) = self.reserve(&mut session.backend);
        end_wait(probe);
        self.copy(session, lock, record, probe);
        lock.release(&mut session.backend, record.start);

        if record.start / page_bytes::<M>() != end / page_bytes::<M>() {
            self.request_write(session, end);
        }
        end
    }

    /// `ReserveXLogInsertLocation`. Returns the record, and its end.
    #[inline(always)]
    fn reserve(&self, backend: &mut Backend<M>) -> (Record, Lsn) {
        let (control, bytes) = (self.control, self.record_bytes);
        let (start, previous) = match &self.prev_links {
            None => control.position_lock.hold(&mut backend.spinner, || {
                // Relaxed, both: the spinlock orders them.
                let (start, previous) = (control.reserved.load(Relaxed), control.previous.get());
                control.reserved.store(start + bytes, Relaxed);
                control.previous.set(start);
                (start, previous)
            }),
            Some(links) => {
                // SeqCst: whoever sees this must also see that we hold an insertion lock.
                let start = control.reserved.fetch_add(bytes, SeqCst);
                (start, links.exchange(&mut backend.spinner, start, start + bytes))
            }
        };
        let record =
            Record { bytes, previous: start_lsn::<M>(previous), start: start_lsn::<M>(start) };
        (record, end_lsn::<M>(start + bytes))
    }

    /// `CopyXLogRecordToWAL`.
    #[inline(always)]
    fn copy(
        &self,
        session: &mut Session<M>,
        lock: &InsertLock<M>,
        record: Record,
        probe: &mut impl Probe,
    ) {
        let (mut page, mut first) =
            (record.start / page_bytes::<M>(), record.start % page_bytes::<M>());
        let mut copied = 0;
        while copied < record.bytes {
            if session.cached_page.0 != page {
                // No LSN within a header is ever reported, since a writer would stop there.
                let progress =
                    if first == HEADER_BYTES { page * page_bytes::<M>() } else { record.start };
                session.cached_page = (page, self.find_page(session, lock, page, progress, probe));
            }
            let words = session.cached_page.1;
            if copied > 0 {
                words[REMAINING].set(record.bytes - copied);
            }
            for word in
                words[first as usize / 8..].iter().take((record.bytes - copied) as usize / 8)
            {
                word.set(record.word(copied));
                copied += 8;
            }
            (page, first) = (page + 1, HEADER_BYTES);
        }
    }

    /// `GetXLogBuffer`: the words of `page`, for the holder of `lock`, which has copied all that
    /// it has before `progress`.
    fn find_page(
        &self,
        session: &mut Session<M>,
        lock: &InsertLock<M>,
        page: u64,
        progress: Lsn,
        probe: &mut impl Probe,
    ) -> &'static [M::Cell] {
        let (buffer, page_end) = (self.buffer_of(page), (page + 1) * page_bytes::<M>());
        // Acquire: pairs with `Buffer::initialize`.
        if buffer.page_end.load(Acquire) == page_end {
            // The server has a full barrier here, and we pay for it too.
            M::fence(SeqCst);
        } else {
            lock.report_progress(&mut session.backend, progress);
            self.initialize_up_to(session, page_end, probe);
        }
        buffer.words
    }

    /// The buffer in which `page` belongs.
    #[inline(always)]
    fn buffer_of(&self, page: u64) -> Buffer<M> {
        // Relaxed: it never changes.
        let count = u64::from(self.control.last_buffer.load(Relaxed)) + 1;
        self.buffers.get((page % count) as usize)
    }

    /// `AdvanceXLInsertBuffer`: gives a buffer to every page before `end`, and writes out the old
    /// pages that are in the way.
    fn initialize_up_to(&self, session: &mut Session<M>, end: Lsn, probe: &mut impl Probe) {
        self.mapping_lock.acquire(&mut session.backend, Mode::Exclusive);
        end_wait(probe);
        loop {
            let start = self.control.initialized.get();
            if start >= end {
                break;
            }
            let buffer = self.buffer_of(start / page_bytes::<M>());
            // Relaxed: the mapping lock orders it.
            let old_end = buffer.page_end.load(Relaxed);
            if session.written < old_end {
                self.request_write(session, old_end);
            }
            if session.written >= old_end {
                buffer.initialize(start, session.timeline);
                self.control.initialized.set(start + page_bytes::<M>());
                continue;
            }
            // An inserter that we must wait for may need the mapping lock.
            self.mapping_lock.release(&mut session.backend);
            self.evict(session, old_end, probe);
            self.mapping_lock.acquire(&mut session.backend, Mode::Exclusive);
            end_wait(probe);
        }
        self.mapping_lock.release(&mut session.backend);
    }

    /// Writes the log as far as `end`, without flushing it, unless another backend does so first.
    fn evict(&self, session: &mut Session<M>, end: Lsn, probe: &mut impl Probe) {
        self.wait_for_insertions(&mut session.backend, end, probe);
        self.write_lock.acquire(&mut session.backend, Mode::Exclusive);
        end_wait(probe);
        self.refresh(session);
        if session.written < end {
            self.write(session, end, false);
            session.evictions += 1;
        }
        self.write_lock.release(&mut session.backend);
    }

    /// Asks that the next flush go at least as far as `end`, and learns how far the log has come.
    fn request_write(&self, session: &mut Session<M>, end: Lsn) {
        let control = self.control;
        control.info_lock.hold(&mut session.backend.spinner, || raise(&control.write_request, end));
        self.refresh(session);
    }

    /// `RefreshXLogWriteResult`.
    #[inline(always)]
    fn refresh(&self, session: &mut Session<M>) {
        // Acquire, both: they pair with `write`, so that a page is read before it is reused.
        session.flushed = self.control.flushed.load(Acquire);
        session.written = self.control.written.load(Acquire);
    }

    /// `WaitXLogInsertionsToFinish`: waits until all that comes before `wanted` has been copied.
    /// Returns how far that is known to be so, which may be further.
    fn wait_for_insertions(
        &self,
        backend: &mut Backend<M>,
        wanted: Lsn,
        probe: &mut impl Probe,
    ) -> Lsn {
        let control = self.control;
        // The server reads this with a full barrier, by adding zero. The compiler would turn a
        // visible zero into a load, which does not take the line.
        let mut known = control.inserted.fetch_add(std::hint::black_box(0), SeqCst);
        if wanted <= known {
            return known;
        }
        // Acquire: whoever reserved before this holds an insertion lock, or has finished.
        let read_reserved = || control.reserved.load(Acquire);
        let mut finished = end_lsn::<M>(match self.prev_links {
            None => control.position_lock.hold(&mut backend.spinner, read_reserved),
            Some(_) => read_reserved(),
        });
        for lock in self.insert_locks {
            end_wait(probe);
            if let Some(copied) = lock.wait_until_past(backend, wanted) {
                finished = finished.min(copied);
            }
        }
        end_wait(probe);
        while known < finished {
            // SeqCst, as the server's. It passes on what we have seen of the insertions.
            match control.inserted.compare_exchange(known, finished, SeqCst, SeqCst) {
                Ok(_) => return finished,
                Err(now) => known = now,
            }
        }
        known
    }

    /// `XLogFlush`: returns once the log has been flushed as far as `end`.
    #[inline(never)]
    pub fn flush(&self, session: &mut Session<M>, end: Lsn, probe: &mut impl Probe) {
        let control = self.control;
        let mut wanted = end;
        while session.flushed < end {
            self.refresh(session);
            if session.flushed >= end {
                break;
            }
            let Session { backend, .. } = session;
            let requested =
                control.info_lock.hold(&mut backend.spinner, || control.write_request.get());
            wanted = wanted.max(requested);
            let finished = self.wait_for_insertions(backend, wanted, probe);
            let acquired = self.write_lock.acquire_or_wait(backend);
            end_wait(probe);
            if acquired {
                self.refresh(session);
                if session.flushed < end {
                    self.write(session, finished, true);
                }
                self.write_lock.release(&mut session.backend);
            }
        }
    }

    /// `XLogWrite`: writes the log as far as `end`, and flushes it if asked. The caller holds the
    /// write lock, and has refreshed its session since taking that.
    fn write(&self, session: &mut Session<M>, end: Lsn, flush: bool) {
        let control = self.control;
        let verdict = self.verify(session.written..end);
        session.flaw = session.flaw.or(verdict.err());
        M::work(session.write_time.draw());
        session.writes += 1;
        session.written = session.written.max(end);
        if flush {
            session.flushed = session.written;
        }
        control.info_lock.hold(&mut session.backend.spinner, || {
            raise(&control.write_request, session.written);
            raise(&control.flush_request, session.flushed);
        });
        // Release, both: they pair with `refresh`.
        control.written.store(session.written, Release);
        control.flushed.store(session.flushed, Release);
    }

    /// Reads `span` from the buffers, as a write does, and checks its records.
    fn verify(&self, mut span: Range<Lsn>) -> Result<(), Flaw> {
        while !span.is_empty() {
            let page = span.start / page_bytes::<M>();
            let end = span.end.min((page + 1) * page_bytes::<M>());
            self.buffer_of(page).verify(span.start..end, self.record_bytes)?;
            span.start = end;
        }
        Ok(())
    }

    /// Checks that the log has room for exactly so many `records`, and that those which have not
    /// been written yet are whole. Nobody may be running.
    pub fn check(&self, records: u64) -> Result<(), Flaw> {
        // Relaxed, both: nobody is running.
        let (reserved, written) =
            (self.control.reserved.load(Relaxed), self.control.written.load(Relaxed));
        if reserved != usable_bytes::<M>() + records * self.record_bytes {
            return Err("the reserved space is not the sum of the records");
        }
        self.verify(written..end_lsn::<M>(reserved))
    }
}

/// Raises `lsn` to `least`. As in the server, it is written only if it is lower.
#[inline(always)]
fn raise(lsn: &impl Cell, least: Lsn) {
    if lsn.get() < least {
        lsn.set(least);
    }
}
