//! The banks of an SLRU: each is a few page buffers under one control lock, searched linearly
//! and replaced by least recent use (`slru.c`).
//!
//! As in the server, only the locks are padded. All else is one array for all banks, so banks share lines.

use contend_locks::memory::{Atomic, Cell, Context, Fields, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use contend_round::{Draws, LastHolder};
use crossbeam::utils::CachePadded;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The 64-bit words of a page.
pub const PAGE_WORDS: usize = 1024;

// A slot's status.
const VALID: u32 = 0;
const READING: u32 = 1;
const WRITING: u32 = 2;

/// Simulated storage: the latest pages, in a ring. A page that was never written is zeros.
pub struct Disk {
    /// Each page's number plus one, and its contents.
    pages: Vec<(AtomicU64, std::sync::Mutex<Vec<u64>>)>,
}

// Relaxed: a page is under I/O in at most one slot, and its mutex orders its contents.
impl Disk {
    pub fn new(pages: usize) -> Self {
        Disk { pages: (0..pages).map(|_| Default::default()).collect() }
    }

    pub fn read(&self, page: u64, mut into: impl FnMut(usize, u64)) {
        let (number, contents) = &self.pages[page as usize % self.pages.len()];
        // Copied out first: in a model, `into` lets other threads run.
        let words = {
            let contents = contents.lock().expect("a panic ends the round");
            if number.load(Relaxed) == page + 1 { Some(contents.clone()) } else { None }
        };
        (0..PAGE_WORDS)
            .for_each(|index| into(index, words.as_ref().map_or(0, |words| words[index])));
    }

    /// A page that has fallen off the ring has been truncated away.
    pub fn write(&self, page: u64, words: Vec<u64>) {
        let (number, contents) = &self.pages[page as usize % self.pages.len()];
        let mut contents = contents.lock().expect("a panic ends the round");
        if number.fetch_max(page + 1, Relaxed) <= page + 1 {
            *contents = words;
        }
    }
}

/// What a thread brings to an SLRU.
pub struct Client<M: Memory> {
    pub backend: Backend<M>,
    /// What a read or write of a page takes, besides copying it.
    pub io: Draws,
    /// Pages that it had to read.
    pub misses: u64,
}

/// The bank's lock, and what changes only under it.
pub struct Control<M: Memory> {
    pub lock: CachePadded<LwLock<M>>,
    /// The newest page, which is never evicted.
    latest: M::Cell,
    pub last_holder: LastHolder,
}

fields!(Control: lock, latest; last_holder);

/// Slots, as parallel arrays. Numbers and statuses need the control lock.
pub struct Bank<M: Memory> {
    pub control: &'static Control<M>,
    /// Readers race on this and on the stamps, deliberately.
    clock: &'static M::U32,
    /// Each slot's page number, in the first of `number_words` words.
    numbers: &'static [M::U32],
    number_words: usize,
    statuses: &'static [M::U32],
    stamps: &'static [M::U32],
    dirty: &'static [M::U8],
    io_locks: &'static [CachePadded<LwLock<M>>],
    words: &'static [M::U64],
    disk: &'static Disk,
}

/// Places `count` zeros, so many `bytes` past the start of a cache line.
fn place_skewed<T: Fields>(
    context: &Context,
    name: &'static str,
    (bytes, count): (usize, usize),
    zero: impl Fn() -> T,
) -> &'static [T] {
    let skipped = bytes / size_of::<T>();
    &context.place_all(name, (0..skipped + count).map(|_| zero()))[skipped..]
}

// Relaxed throughout: the locks order what matters, and the rest only guides eviction.
impl<M: Memory> Bank<M> {
    /// So many `banks`, which are full of `pages` from `disk`. One bank has the layout of release 15,
    /// and several have that of 17.
    pub fn all(
        context: &Context,
        disk: &'static Disk,
        banks: usize,
        pages: Range<u64>,
    ) -> Vec<Self> {
        let all_slots = (pages.end - pages.start) as usize;
        // The arrays follow a `SlruSharedData` of 88 bytes or 104. Page numbers grew to 64 bits in 17.
        let (skew, number_words) = if banks == 1 { (88 % 64, 1) } else { (104 % 64, 2) };
        let words = |name, count| place_skewed(context, name, (skew, count), || M::U32::new(0));
        let clocks = words("LRU clocks", banks);
        let numbers = words("page numbers", all_slots * number_words);
        let [statuses, stamps] = ["page statuses", "LRU stamps"].map(|name| words(name, all_slots));
        let dirty = place_skewed(context, "dirty flags", (skew, all_slots), || M::U8::new(0));
        let slots = all_slots / banks;
        let bank = |index: usize| {
            let own = index * slots..(index + 1) * slots;
            let control = Control {
                lock: LwLock::unlocked().into(),
                latest: Cell::new(0),
                last_holder: LastHolder::default(),
            };
            let bank = Bank {
                control: context.place("control lock", control),
                clock: &clocks[index],
                numbers: &numbers[own.start * number_words..own.end * number_words],
                number_words,
                statuses: &statuses[own.clone()],
                stamps: &stamps[own.clone()],
                dirty: &dirty[own],
                io_locks: context
                    .place_all("I/O lock", (0..slots).map(|_| LwLock::unlocked().into())),
                words: context.place_all("page", (0..slots * PAGE_WORDS).map(|_| Atomic::new(0))),
                disk,
            };
            bank.fill(pages.clone().filter(|&page| page as usize % banks == index), context.seed);
            bank
        };
        (0..banks).map(bank).collect()
    }

    /// Loads a page into every slot. The `pages` are oldest first.
    fn fill(&self, pages: impl Iterator<Item = u64>, seed: u64) {
        // In a server that has run a while, a page's age says nothing of its slot, and so of a search's length.
        let mut slots: Vec<_> = (0..self.stamps.len()).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut slots);
        for (page, slot) in pages.zip(slots) {
            self.number(slot).store(page as u32, Relaxed);
            self.stamps[slot].store(self.clock.fetch_add(1, Relaxed), Relaxed);
            self.control.latest.set(page);
            // Each page was written when it was the newest, and nothing has evicted it since.
            self.mark_dirty(slot);
            self.load(slot, page);
        }
    }

    #[inline(always)]
    fn number(&self, slot: usize) -> &M::U32 {
        &self.numbers[slot * self.number_words]
    }

    /// The contents of `slot`.
    #[inline(always)]
    pub fn page(&self, slot: usize) -> &[M::U64] {
        &self.words[slot * PAGE_WORDS..][..PAGE_WORDS]
    }

    #[inline(always)]
    pub fn mark_dirty(&self, slot: usize) {
        self.dirty[slot].store(1, Relaxed);
    }

    fn load(&self, slot: usize, page: u64) {
        self.disk.read(page, |index, word| self.page(slot)[index].store(word, Relaxed));
    }

    /// The slot that has `page`, or is getting it. The caller holds the lock, or nobody is running.
    #[inline(always)]
    pub fn search(&self, page: u64) -> Option<usize> {
        let mut numbers = self.numbers.iter().step_by(self.number_words);
        numbers.position(|number| number.load(Relaxed) == page as u32)
    }

    /// `SlruRecentlyUsed`.
    #[inline(always)]
    fn touch(&self, slot: usize) {
        let now = self.clock.load(Relaxed);
        if self.stamps[slot].load(Relaxed) != now {
            self.clock.store(now.wrapping_add(1), Relaxed);
            self.stamps[slot].store(now.wrapping_add(1), Relaxed);
        }
    }

    /// `SimpleLruReadPage_ReadOnly`: takes the lock, shared unless it must read the page.
    #[inline(always)]
    pub fn lock_and_find(&self, client: &mut Client<M>, page: u64) -> usize {
        self.control.lock.acquire(&mut client.backend, Mode::Shared);
        if let Some(slot) =
            self.search(page).filter(|&slot| self.statuses[slot].load(Relaxed) != READING)
        {
            self.touch(slot);
            return slot;
        }
        self.control.lock.release(&mut client.backend);
        self.control.lock.acquire(&mut client.backend, Mode::Exclusive);
        self.find(client, page)
    }

    /// `SimpleLruReadPage`, or `SimpleLruZeroPage` for a new one. The caller holds the
    /// lock exclusively, and it may be released meanwhile.
    pub fn find(&self, client: &mut Client<M>, page: u64) -> usize {
        let slot = loop {
            match self.search(page) {
                Some(slot) if self.statuses[slot].load(Relaxed) == READING => {
                    self.await_io(client, slot)
                }
                Some(slot) => break slot,
                None => match self.victim() {
                    (slot, false) => self.await_io(client, slot),
                    (slot, true) if self.dirty[slot].load(Relaxed) == 1 => {
                        self.write_out(client, slot)
                    }
                    (slot, true) => break self.bring_in(client, slot, page),
                },
            }
        };
        self.touch(slot);
        slot
    }

    /// The least recently used slot that is free of I/O; or failing that, one that is not.
    fn victim(&self) -> (usize, bool) {
        let now = self.clock.load(Relaxed);
        self.clock.store(now.wrapping_add(1), Relaxed);
        let latest = self.control.latest.get();
        let rank = |slot: usize| {
            let (page, age) = (
                u64::from(self.number(slot).load(Relaxed)),
                now.wrapping_sub(self.stamps[slot].load(Relaxed)) as i32,
            );
            (page != latest)
                .then(|| (self.statuses[slot].load(Relaxed) == VALID, age.max(0), !page, slot))
        };
        let (valid, _, _, slot) =
            (0..self.stamps.len()).filter_map(rank).max().expect("a bank has several slots");
        (slot, valid)
    }

    fn bring_in(&self, client: &mut Client<M>, slot: usize, page: u64) -> usize {
        self.number(slot).store(page as u32, Relaxed);
        if page > self.control.latest.get() {
            self.control.latest.set(page);
            self.page(slot).iter().for_each(|word| word.store(0, Relaxed));
            self.mark_dirty(slot);
        } else {
            client.misses += 1;
            self.with_io(client, slot, READING, || self.load(slot, page));
        }
        slot
    }

    /// Setters may change the page meanwhile, which makes it dirty again.
    fn write_out(&self, client: &mut Client<M>, slot: usize) {
        let page = u64::from(self.number(slot).load(Relaxed));
        self.dirty[slot].store(0, Relaxed);
        self.with_io(client, slot, WRITING, || {
            self.disk.write(page, self.page(slot).iter().map(|word| word.load(Relaxed)).collect())
        });
    }

    /// Does `copy` under the slot's I/O lock, without the control lock.
    fn with_io(
        &self,
        Client { backend, io, .. }: &mut Client<M>,
        slot: usize,
        status: u32,
        copy: impl FnOnce(),
    ) {
        self.statuses[slot].store(status, Relaxed);
        self.io_locks[slot].acquire(backend, Mode::Exclusive);
        self.control.lock.release(backend);
        copy();
        M::work(io.draw());
        self.control.lock.acquire(backend, Mode::Exclusive);
        self.statuses[slot].store(VALID, Relaxed);
        self.io_locks[slot].release(backend);
    }

    fn await_io(&self, Client { backend, .. }: &mut Client<M>, slot: usize) {
        self.control.lock.release(backend);
        self.io_locks[slot].hold(backend, Mode::Shared, || ());
        self.control.lock.acquire(backend, Mode::Exclusive);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_locks::memory::Native;
    use contend_results::{Params, Value};
    use contend_round::Setup;

    /// A bank that began clean would evict for free until it had turned over once.
    #[test]
    fn the_first_eviction_already_writes_its_page() {
        let params = Params([("io".into(), Value::Number(0.0))].into());
        let setup = Setup::detached(&params, &[], 1);
        let (context, disk) = (Context::new(&setup), &*Box::leak(Box::new(Disk::new(8))));
        let bank = Bank::<Native>::all(&context, disk, 1, 0..2).remove(0);
        bank.page(bank.search(0).unwrap())[0].store(7, Relaxed);
        let mut client =
            Client { backend: Backend::new(&context), io: setup.draws("io"), misses: 0 };
        bank.lock_and_find(&mut client, 2);
        disk.read(0, |index, word| assert_eq!(word, if index == 0 { 7 } else { 0 }));
    }
}
