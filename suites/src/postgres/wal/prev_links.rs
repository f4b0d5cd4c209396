//! Passes each record's start to the next record, without a lock.
//!
//! A fetch-and-add can reserve a record's space, but the record must also say where the one
//! before it starts. Zhiguo Zhou proposed the fetch-and-add to pgsql-hackers in 2025, as "Lock-free
//! XLog Reservation from WAL", and Yura Sokolov answered with a hash table for the links:
//!
//! 1. An inserter enters its record's length in the table, under the position of its end.
//! 2. It takes out the entry under the position of its start, and waits if that is not there yet.
//!
//! The entry's two halves and its four possible slots are Sokolov's. The rest is reconstructed:
//! the table's size, the four slots being neighbours, and the waiting. His is a cuckoo table, and
//! ours never moves an entry. It need not, since an inserter tries both steps in each turn. So
//! every entry but the newest will be taken, and a full set of slots always empties.
//!
//! Costs: an inserter that is preempted after its fetch-and-add holds up its successor.

use crate::postgres::murmur;
use contend_locks::memory::{Atomic, Context, Memory};
use contend_locks::postgres::spinlock::{SpinDelay, Spinner};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// How many slots an entry may be in.
const WAYS: usize = 4;
const EMPTY: u64 = 0;
/// A value that no slot ever has, since a record's length is a multiple of 8.
const NEVER: u64 = 1;

/// The table. An entry has the [`key`] of a record's end in its upper half, and the record's
/// length in its lower.
pub struct PrevLinks<M: Memory> {
    slots: &'static [M::U64],
}

/// A byte position in 32 bits. Records that are being inserted at once never have the same.
#[inline(always)]
fn key(position: u64) -> u64 {
    (position ^ (position >> 32)) & u64::from(u32::MAX)
}

// Read-modify-writes are SeqCst, as the server's are. Loads are Relaxed: each only feeds one.
impl<M: Memory> PrevLinks<M> {
    /// A table for so many `inserters` at once, of a log whose only record ends at `end`.
    pub fn new(context: &Context, inserters: usize, end: u64) -> Self {
        let slots = (2 * inserters).next_power_of_two().max(WAYS);
        let slots = context.place_all("prev-links", (0..slots).map(|_| Atomic::new(EMPTY)));
        let links = PrevLinks { slots };
        assert!(links.try_enter(0, end), "an empty table has room");
        links
    }

    /// Another handle on the same table.
    pub fn share(&self) -> Self {
        PrevLinks { slots: self.slots }
    }

    /// Announces the record from `start` to `end`, and returns the start of the one before it.
    #[inline(always)]
    pub fn exchange(&self, spinner: &mut Spinner, start: u64, end: u64) -> u64 {
        let (mut entered, mut previous) = (false, None);
        let mut delay = SpinDelay::default();
        loop {
            previous = previous.or_else(|| self.try_take(start));
            entered = entered || self.try_enter(start, end);
            if let (true, Some(previous)) = (entered, previous) {
                delay.finish(spinner);
                return previous;
            }
            // Any of eight slots may end this wait, so a model must not block on one of them.
            self.slots[0].pause_counted(NEVER);
            delay.perform::<M>(spinner);
        }
    }

    #[inline(always)]
    fn slots_for(&self, position: u64) -> &[M::U64] {
        let first = (murmur(key(position)) as usize).wrapping_mul(WAYS) & (self.slots.len() - 1);
        &self.slots[first..first + WAYS]
    }

    #[inline(always)]
    fn try_enter(&self, start: u64, end: u64) -> bool {
        let entry = key(end) << 32 | (end - start);
        self.slots_for(end).iter().any(|slot| {
            slot.load(Relaxed) == EMPTY
                && slot.compare_exchange(EMPTY, entry, SeqCst, Relaxed).is_ok()
        })
    }

    /// Removes the entry of the record that ends at `end`, and returns that record's start.
    #[inline(always)]
    fn try_take(&self, end: u64) -> Option<u64> {
        let is_wanted = |entry: u64| entry != EMPTY && entry >> 32 == key(end);
        let slot = self.slots_for(end).iter().find(|slot| is_wanted(slot.load(Relaxed)))?;
        Some(end - (slot.swap(EMPTY, SeqCst) & u64::from(u32::MAX)))
    }
}
