//! The hash table from tags to buffers, with an LWLock for each partition of its buckets.
//! Each buffer has its own entry, so there is no allocator.

use super::tag::Tag;
use crate::postgres::murmur;
use contend_locks::memory::{Cell, Context, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use crossbeam::utils::CachePadded;

/// A buffer's number plus one; zero ends a chain.
type Next<M> = <M as Memory>::Cell;

struct Entry<M: Memory> {
    tag: M::Cell,
    next: Next<M>,
}

fields!(Entry: tag, next);

pub struct Mapping<M: Memory> {
    partitions: &'static [CachePadded<LwLock<M>>],
    buckets: &'static [Next<M>],
    entries: &'static [Entry<M>],
}

impl<M: Memory> Mapping<M> {
    pub fn new(context: &Context, buffers: usize, partitions: usize) -> Self {
        Mapping {
            partitions: context
                .place_all("mapping lock", (0..partitions).map(|_| LwLock::unlocked().into())),
            buckets: context.place_all(
                "mapping bucket",
                (0..buffers.next_power_of_two()).map(|_| Cell::new(0)),
            ),
            entries: context.place_all(
                "mapping entry",
                (0..buffers).map(|_| Entry { tag: Cell::new(0), next: Cell::new(0) }),
            ),
        }
    }

    #[inline(always)]
    fn bucket(&self, tag: Tag) -> usize {
        murmur(tag) as usize & (self.buckets.len() - 1)
    }

    /// The lock that every call about `tag` needs.
    #[inline(always)]
    pub fn partition(&self, tag: Tag) -> &LwLock<M> {
        &self.partitions[(self.bucket(tag) as u32 % self.partitions.len() as u32) as usize]
    }

    /// Takes the partitions of both tags exclusively, in the order of their addresses.
    pub fn lock_both(
        &self,
        backend: &mut Backend<M>,
        old: Option<Tag>,
        new: Tag,
    ) -> [Option<&LwLock<M>>; 2] {
        let new = self.partition(new);
        let mut locks =
            [old.map(|old| self.partition(old)).filter(|&old| !std::ptr::eq(old, new)), Some(new)];
        locks.sort_by_key(|lock| lock.map(std::ptr::from_ref));
        locks.iter().flatten().for_each(|lock| lock.acquire(backend, Mode::Exclusive));
        locks
    }

    #[inline(always)]
    fn chain(&self, first: &Next<M>) -> impl Iterator<Item = usize> {
        let buffer = |next: &Next<M>| (next.get() as usize).checked_sub(1);
        std::iter::successors(buffer(first), move |&before| buffer(&self.entries[before].next))
    }

    #[inline(always)]
    pub fn find(&self, tag: Tag) -> Option<usize> {
        self.chain(&self.buckets[self.bucket(tag)])
            .find(|&buffer| self.entries[buffer].tag.get() == tag)
    }

    pub fn insert(&self, tag: Tag, buffer: usize) {
        let (bucket, entry) = (&self.buckets[self.bucket(tag)], &self.entries[buffer]);
        entry.tag.set(tag);
        entry.next.set(bucket.get());
        bucket.set(buffer as u64 + 1);
    }

    pub fn remove(&self, tag: Tag, buffer: usize) {
        let bucket = &self.buckets[self.bucket(tag)];
        let before = self.chain(bucket).take_while(|&other| other != buffer).last();
        before
            .map_or(bucket, |before| &self.entries[before].next)
            .set(self.entries[buffer].next.get());
    }

    /// How many entries there are. Nobody may be running.
    pub fn len(&self) -> usize {
        self.buckets.iter().map(|bucket| self.chain(bucket).count()).sum()
    }
}
