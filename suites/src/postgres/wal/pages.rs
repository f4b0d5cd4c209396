//! The WAL buffers, and what the records in them must look like.
//!
//! All records have one length, and every word of a record follows from where it starts. So
//! whoever writes pages out can check them as it reads them, and shares nothing more to do so.

use super::position::{HEADER_BYTES, Lsn, page_bytes, position_of, start_lsn, usable_bytes};
use contend_locks::memory::{Atomic, Cell, Context, Memory};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

// The words of a page's header.
const TIMELINE: usize = 0;
const PAGE_ADDRESS: usize = 1;
/// `xlp_rem_len`: the bytes that remain of a record that began on an earlier page.
pub const REMAINING: usize = 2;

/// What is wrong with a log.
pub type Flaw = &'static str;

/// An `XLogRecord` with its data.
#[derive(Clone, Copy)]
pub struct Record {
    /// `xl_tot_len`, which is a multiple of 8.
    pub bytes: u64,
    /// `xl_prev`.
    pub previous: Lsn,
    pub start: Lsn,
}

impl Record {
    /// The word that is `offset` bytes into the record.
    #[inline(always)]
    pub fn word(self, offset: u64) -> u64 {
        match offset {
            0 => self.bytes,
            8 => self.previous,
            _ => self.start,
        }
    }

    /// The record that belongs at byte position `start`, in a log whose records have `bytes` each.
    #[inline(always)]
    fn expected<M: Memory>(start: u64, bytes: u64) -> Self {
        let previous = if start == usable_bytes::<M>() { 0 } else { start - bytes };
        Record { bytes, previous: start_lsn::<M>(previous), start: start_lsn::<M>(start) }
    }
}

/// One buffer.
pub struct Buffer<M: Memory> {
    /// Its entry in `xlblocks`: the end of the page that it holds, or zero.
    pub page_end: &'static M::U64,
    pub words: &'static [M::Cell],
}

/// The ring of buffers.
pub struct Buffers<M: Memory> {
    page_ends: &'static [M::U64],
    words: &'static [M::Cell],
}

impl<M: Memory> Buffers<M> {
    pub fn new(context: &Context, count: usize) -> Self {
        let words = count * page_bytes::<M>() as usize / 8;
        Buffers {
            page_ends: context.place_all("xlblocks", (0..count).map(|_| Atomic::new(0))),
            words: context.place_all("WAL page", (0..words).map(|_| Cell::new(0))),
        }
    }

    /// Another handle on the same buffers.
    pub fn share(&self) -> Self {
        Buffers { ..*self }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Buffer<M> {
        let words = page_bytes::<M>() as usize / 8;
        Buffer { page_end: &self.page_ends[index], words: &self.words[index * words..][..words] }
    }
}

impl<M: Memory> Buffer<M> {
    /// Clears the buffer, and gives it to the page that starts at `start`.
    pub fn initialize(&self, start: Lsn, timeline: u32) {
        // Relaxed: nobody here looks for the old page any more.
        self.page_end.store(0, Relaxed);
        self.words.iter().for_each(|word| word.set(0));
        self.words[TIMELINE].set(timeline.into());
        self.words[PAGE_ADDRESS].set(start);
        // Release: whoever sees this may copy into the page.
        self.page_end.store(start + page_bytes::<M>(), Release);
    }

    /// Reads `span`, which lies within one page, and checks that it holds records of
    /// `record_bytes` each, with nothing between them.
    pub fn verify(&self, span: Range<Lsn>, record_bytes: u64) -> Result<(), Flaw> {
        let page_start = span.start - span.start % page_bytes::<M>();
        // Relaxed: the caller has waited for the page's inserters, which had seen this.
        if self.page_end.load(Relaxed) != page_start + page_bytes::<M>() {
            return Err("a page was written while it had no buffer");
        }
        let position = position_of::<M>(span.start);
        let mut offset = (position - usable_bytes::<M>()) % record_bytes;
        if span.start == page_start {
            let header = [PAGE_ADDRESS, REMAINING].map(|word| self.words[word].get());
            if header != [page_start, (record_bytes - offset) % record_bytes] {
                return Err("a page was written with the wrong header");
            }
        }

        let first = (span.start - page_start).max(HEADER_BYTES);
        let mut words = &self.words[first as usize / 8..(span.end - page_start) as usize / 8];
        let mut start = position - offset;
        while !words.is_empty() {
            let record = Record::expected::<M>(start, record_bytes);
            let part;
            (part, words) = words.split_at(words.len().min((record_bytes - offset) as usize / 8));
            for word in part {
                match word.get() {
                    found if found == record.word(offset) => offset += 8,
                    0 => return Err("a record was written before it had been copied"),
                    _ if offset == 8 => return Err("a record has the wrong prev-link"),
                    _ => return Err("records overlap"),
                }
            }
            (start, offset) = (start + record_bytes, 0);
        }
        Ok(())
    }
}
