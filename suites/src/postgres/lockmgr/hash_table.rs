//! A partitioned hash table in shared memory, as `dynahash.c` has them, with keys of 16 bytes.
//!
//! The caller holds the lock of a key's partition. Unused entries are on 32 freelists, each with
//! a spinlock. The freelists are not padded, so neighbours share a line.

use super::int::Int;
use contend_locks::memory::{Atomic, Cell, Context, Fields, LinkCell, Memory, fields};
use contend_locks::postgres::spinlock::{SpinLock, Spinner};
use std::sync::atomic::Ordering::Relaxed;

/// `NUM_FREELISTS`.
const FREELISTS: u32 = 32;

/// A `HASHELEMENT`, with the key and the rest of the entry that follow it.
#[repr(C)]
pub struct Entry<M: Memory, T: 'static> {
    /// The next entry in its bucket or on its freelist.
    next: LinkCell<M, Entry<M, T>>,
    hash: Int<M>,
    pub key: [M::Cell; 2],
    pub value: T,
}

fields!([M: Memory, T: Fields] Entry<M, T>: next, hash, key, value);

/// A `FreeListData`.
#[repr(C)]
pub(super) struct Freelist<M: Memory, T: 'static> {
    lock: SpinLock<M>,
    /// `nentries`: how many of its entries are in the table.
    in_use: M::U64,
    first: LinkCell<M, Entry<M, T>>,
}

fields!([M: Memory, T] Freelist<M, T>: lock, in_use, first);

/// A handle on a table.
pub struct HashTable<M: Memory, T: 'static> {
    freelists: &'static [Freelist<M, T>],
    buckets: &'static [LinkCell<M, Entry<M, T>>],
}

// Relaxed throughout: a freelist's spinlock orders its count.
impl<M: Memory, T: Fields + Sync> HashTable<M, T> {
    /// A table of at least so many `buckets`, with room for `copies` entries under each of
    /// `hashes`. The server's freelists grow on demand, and these start as long as they would get.
    pub fn new(
        context: &Context,
        [buckets_name, freelists_name, entries_name]: [&'static str; 3],
        buckets: u32,
        (hashes, copies): (&[u32], usize),
        blank: impl Fn() -> T,
    ) -> Self {
        let count = M::limit(FREELISTS);
        let freelist = |number| {
            let entry = |_| Entry {
                next: LinkCell::empty(),
                hash: Int::new(0),
                key: [Cell::new(0), Cell::new(0)],
                value: blank(),
            };
            let needed = copies * hashes.iter().filter(|&&hash| hash % count == number).count();
            let first = LinkCell::empty();
            for entry in context.place_all(entries_name, (0..needed).map(entry)) {
                entry.next.set(first.get());
                first.set(Some(entry));
            }
            Freelist { lock: SpinLock::unlocked(), in_use: Atomic::new(0), first }
        };
        let buckets = (M::limit(buckets) as usize).max(hashes.len() * copies).next_power_of_two();
        HashTable {
            freelists: context.place_all(freelists_name, (0..count).map(freelist)),
            buckets: context.place_all(buckets_name, (0..buckets).map(|_| LinkCell::empty())),
        }
    }

    /// Another handle on the same table.
    pub fn share(&self) -> Self {
        HashTable { ..*self }
    }

    /// The link that leads to the entry for `key`, or else the empty one that ends its bucket.
    #[inline(always)]
    fn search(&self, key: [u64; 2], hash: u32) -> &'static LinkCell<M, Entry<M, T>> {
        let mut link = &self.buckets[hash as usize & (self.buckets.len() - 1)];
        while let Some(entry) = link.get() {
            if entry.hash.get() == hash && entry.key.each_ref().map(Cell::get) == key {
                break;
            }
            link = &entry.next;
        }
        link
    }

    #[inline(always)]
    fn freelist(&self, hash: u32) -> &Freelist<M, T> {
        &self.freelists[(hash % M::limit(FREELISTS)) as usize]
    }

    /// `HASH_FIND`.
    pub fn find(&self, key: [u64; 2], hash: u32) -> Option<&'static Entry<M, T>> {
        self.search(key, hash).get()
    }

    /// `HASH_ENTER`: the entry for `key`, and whether it is new. A new entry's value is stale.
    pub fn enter(
        &self,
        spinner: &mut Spinner,
        key: [u64; 2],
        hash: u32,
    ) -> (&'static Entry<M, T>, bool) {
        // The server looks whether the table is full before it looks whether it may grow, which a
        // partitioned one may not. So every entry reads the first freelist's line.
        std::hint::black_box(self.freelists[0].in_use.load(Relaxed));
        let link = self.search(key, hash);
        if let Some(entry) = link.get() {
            return (entry, false);
        }
        let freelist = self.freelist(hash);
        let entry = freelist.lock.hold(spinner, || {
            let entry = freelist.first.get().expect("the table has room for every lock");
            freelist.first.set(entry.next.get());
            freelist.in_use.store(freelist.in_use.load(Relaxed) + 1, Relaxed);
            entry
        });
        link.set(Some(entry));
        entry.next.set(None);
        entry.hash.set(hash);
        entry.key[0].set(key[0]);
        entry.key[1].set(key[1]);
        (entry, true)
    }

    /// `HASH_REMOVE`.
    pub fn remove(&self, spinner: &mut Spinner, key: [u64; 2], hash: u32) {
        let (link, freelist) = (self.search(key, hash), self.freelist(hash));
        let entry = link.get().expect("the lock table is corrupt");
        freelist.lock.hold(spinner, || {
            freelist.in_use.store(freelist.in_use.load(Relaxed) - 1, Relaxed);
            link.set(entry.next.get());
            entry.next.set(freelist.first.get());
            freelist.first.set(Some(entry));
        });
    }

    /// How many entries are in the table. Nobody may be running.
    pub fn len(&self) -> u64 {
        self.freelists.iter().map(|freelist| freelist.in_use.load(Relaxed)).sum()
    }
}
