//! A backend's fast-path slots, where it notes weak locks without touching the shared table.
//!
//! Slots come in groups of 16, which are searched linearly. Up to release 17 a backend has one
//! group, inside its `PGPROC`. Release 18 has as many as `max_locks_per_transaction` needs, in an
//! array apart, and a relation may use only the group that its number hashes to.

use super::entries::Holder;
use super::int::Int;
use super::tag::Oid;
use contend_locks::memory::{Atomic, Cell, Context, Fields, Memory, Padding, fields};
use contend_locks::postgres::lwlock::LwLock;
use std::array::from_fn;

/// `FP_LOCK_SLOTS_PER_GROUP`.
pub const SLOTS_PER_GROUP: usize = 16;
/// `FP_LOCK_GROUPS_PER_BACKEND_MAX`.
pub const MOST_GROUPS: usize = 1024;
/// A slot has a bit for each of the three weak modes. The lowest is `AccessShareLock`'s.
const BITS_PER_SLOT: usize = 3;
/// The words that hold a group's relations, two in each.
const RELATION_WORDS: usize = SLOTS_PER_GROUP / 2;

/// One group of slots. It needs its backend's [`Proc::slots_lock`].
pub struct Group<'a, M: Memory> {
    /// `fpLockBits`: the modes that each slot holds. A slot that holds none is free.
    modes: &'a M::Cell,
    /// `fpRelId`: the relation of each slot.
    relations: &'a [M::Cell; RELATION_WORDS],
}

#[inline(always)]
fn is_used(modes: u64, slot: usize) -> bool {
    (modes >> (BITS_PER_SLOT * slot)) & ((1 << BITS_PER_SLOT) - 1) != 0
}

impl<M: Memory> Group<'_, M> {
    #[inline(always)]
    fn relation(&self, slot: usize) -> Oid {
        (self.relations[slot / 2].get() >> (32 * (slot % 2))) as Oid
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.modes.get() == 0
    }

    /// `FastPathGrantRelationLock`. Returns false if the group is full.
    #[inline(always)]
    pub fn grant(&self, relation: Oid) -> bool {
        let modes = self.modes.get();
        let mut chosen = None;
        for slot in 0..SLOTS_PER_GROUP {
            if !is_used(modes, slot) {
                chosen = Some(slot);
            } else if self.relation(slot) == relation {
                chosen = Some(slot);
                break;
            }
        }
        let Some(slot) = chosen else { return false };
        let (word, shift) = (&self.relations[slot / 2], 32 * (slot % 2));
        word.set(word.get() & !(u64::from(Oid::MAX) << shift) | u64::from(relation) << shift);
        self.modes.set(modes | 1 << (BITS_PER_SLOT * slot));
        true
    }

    /// `FastPathUnGrantRelationLock`. Returns whether `relation` was here, and how many slots are
    /// still in use.
    #[inline(always)]
    pub fn ungrant(&self, relation: Oid) -> (bool, u32) {
        let (mut modes, mut found, mut used) = (self.modes.get(), false, 0);
        for slot in 0..SLOTS_PER_GROUP {
            if self.relation(slot) == relation && is_used(modes, slot) {
                modes &= !(1 << (BITS_PER_SLOT * slot));
                self.modes.set(modes);
                found = true;
            }
            used += u32::from(is_used(modes, slot));
        }
        (found, used)
    }
}

/// Where a release keeps its slots: the part of a `PGPROC` that is `fpLockBits` and `fpRelId`.
pub trait Slots<M: Memory>: Fields + Send + Sync + 'static {
    /// Whether the groups are in an array apart from the `PGPROC`s.
    const APART: bool;
    /// The unused fields between `myProcLocks` and `fpInfoLock`.
    type Gap: Send + Sync;

    /// The empty slots of `PGPROC` number `number`, in a server whose array has this `layout`.
    fn new(number: usize, layout: ArrayLayout) -> Self;

    /// Group number `index`. `array` is the one that all backends share, if the groups are apart.
    fn group<'a>(&'a self, array: &'a [M::Cell], index: usize) -> Group<'a, M>;
}

/// Release 15's slots: one group.
#[repr(C)]
pub struct InlineSlots<M: Memory> {
    modes: M::Cell,
    relations: [M::Cell; RELATION_WORDS],
}

impl<M: Memory> Fields for InlineSlots<M> {}

impl<M: Memory> Slots<M> for InlineSlots<M> {
    const APART: bool = false;
    type Gap = [u64; 38];

    fn new(_: usize, _: ArrayLayout) -> Self {
        InlineSlots { modes: Cell::new(0), relations: from_fn(|_| Cell::new(0)) }
    }

    #[inline(always)]
    fn group<'a>(&'a self, _: &'a [M::Cell], _: usize) -> Group<'a, M> {
        Group { modes: &self.modes, relations: &self.relations }
    }
}

/// Release 18's slots: where in the array this backend's modes begin, and its relations.
///
/// Backends' parts of the array are not padded. With four groups each takes four and a half lines,
/// so every other backend shares a line with the next.
#[repr(C)]
pub struct GroupedSlots<M: Memory> {
    modes: M::Cell,
    relations: M::Cell,
}

impl<M: Memory> Fields for GroupedSlots<M> {}

impl<M: Memory> Slots<M> for GroupedSlots<M> {
    const APART: bool = true;
    type Gap = [u64; 39];

    fn new(number: usize, ArrayLayout { groups, stride }: ArrayLayout) -> Self {
        let first = (number * stride) as u64;
        GroupedSlots { modes: Cell::new(first), relations: Cell::new(first + groups as u64) }
    }

    #[inline(always)]
    fn group<'a>(&'a self, array: &'a [M::Cell], index: usize) -> Group<'a, M> {
        let relations = &array[self.relations.get() as usize + index * RELATION_WORDS..];
        Group {
            modes: &array[self.modes.get() as usize + index],
            relations: relations.first_chunk().expect("the array has every group"),
        }
    }
}

/// How the array of all backends' slots is divided.
#[derive(Clone, Copy)]
pub struct ArrayLayout {
    /// The groups of each backend.
    pub groups: usize,
    /// The words from one backend's part to the next.
    stride: usize,
}

impl ArrayLayout {
    /// The layout in which each backend's `groups` are padded to a multiple of `alignment` bytes.
    pub fn new(groups: usize, alignment: usize) -> Self {
        let bytes = 8 * groups * (1 + RELATION_WORDS);
        ArrayLayout { groups, stride: bytes.next_multiple_of(alignment).div_ceil(8) }
    }

    /// Places the array for so many `procs`.
    pub fn place<M: Memory>(self, context: &Context, procs: usize) -> &'static [M::Cell] {
        context.place_all("fast-path slots", (0..procs * self.stride).map(|_| Cell::new(0)))
    }
}

/// `InitializeFastPathLocks`: the groups that release 18 gives a backend.
pub fn groups_for(max_locks_per_transaction: u32) -> usize {
    (max_locks_per_transaction.next_power_of_two() as usize / SLOTS_PER_GROUP).clamp(1, MOST_GROUPS)
}

/// `FAST_PATH_REL_GROUP`: the group of `relation`, where `groups` is a power of two.
#[inline(always)]
pub fn group_of(relation: Oid, groups: usize) -> usize {
    (u64::from(relation) * 49_157) as usize & (groups - 1)
}

/// A `PGPROC`. They lie in an array, without padding.
#[repr(C)]
pub struct Proc<M: Memory, S: Slots<M>> {
    pub holder: Holder<M>,
    _subtransactions_and_groups: Padding<S::Gap>,
    /// `fpInfoLock`, which guards the next three fields. Only strong lockers contend for it.
    pub slots_lock: LwLock<M>,
    pub slots: S,
    /// `fpVXIDLock`: whether the backend holds the lock on its virtual transaction id.
    pub holds_own_id: M::U8,
    /// `fpLocalTransactionId`.
    pub transaction: Int<M>,
    _lock_group: Padding<[u64; 5]>,
}

fields!([M: Memory, S: Slots<M>] Proc<M, S>: holder, slots_lock, slots, holds_own_id, transaction;
    _subtransactions_and_groups, _lock_group);

impl<M: Memory, S: Slots<M>> Proc<M, S> {
    pub fn unused(number: usize, layout: ArrayLayout) -> Self {
        Proc {
            holder: Holder::unused(),
            _subtransactions_and_groups: Padding::default(),
            slots_lock: LwLock::unlocked(),
            slots: S::new(number, layout),
            holds_own_id: Atomic::new(0),
            transaction: Int::new(0),
            _lock_group: Padding::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_locks::memory::Native;
    use std::mem::offset_of;

    #[test]
    fn offsets_are_those_of_releases_15_and_18() {
        fn offsets<S: Slots<Native>>() -> [usize; 4] {
            [
                offset_of!(Proc<Native, S>, slots_lock),
                offset_of!(Proc<Native, S>, slots),
                offset_of!(Proc<Native, S>, transaction),
                size_of::<Proc<Native, S>>(),
            ]
        }
        assert_eq!(offsets::<InlineSlots<Native>>(), [744, 760, 836, 880]);
        assert_eq!(offsets::<GroupedSlots<Native>>(), [752, 768, 788, 832]);
    }

    #[test]
    fn groups_are_rounded_up_to_a_power_of_two_within_bounds() {
        assert_eq!([10, 16, 17, 64, 65, 100_000].map(groups_for), [1, 1, 2, 4, 8, 1024]);
    }
}
