//! What the shared lock table is made of: `LOCK`, `PROCLOCK`, and the part of a `PGPROC` that
//! they refer to. Each field needs the lock of its relation's partition, unless it says otherwise.

use super::hash_table::Entry;
use super::int::Int;
use super::list::{Links, List};
use super::tag::LockMode;
use contend_locks::memory::{Atomic, Fields, LinkCell, Memory, Padding, fields};
use std::array::from_fn;

/// `NUM_LOCK_PARTITIONS`.
pub const PARTITIONS: usize = 16;

/// A `LOCK`, whose key is its relation's tag.
pub type Lock<M> = Entry<M, LockState<M>>;

/// A `PROCLOCK`, whose key is the addresses of its [`Lock`] and its [`Holder`].
pub type ProcLock<M> = Entry<M, Holding<M>>;

/// A count for each of the server's `MAX_LOCKMODES`, and their sum.
#[repr(C)]
pub struct Counts<M: Memory> {
    by_mode: [Int<M>; 10],
    pub total: Int<M>,
}

impl<M: Memory> Fields for Counts<M> {}

impl<M: Memory> Counts<M> {
    fn zero() -> Self {
        Counts { by_mode: from_fn(|_| Int::new(0)), total: Int::new(0) }
    }

    #[inline(always)]
    fn clear(&self) {
        self.total.set(0);
        self.by_mode.iter().for_each(|count| count.set(0));
    }

    #[inline(always)]
    fn of(&self, mode: LockMode) -> u32 {
        self.by_mode[mode as usize].get()
    }

    /// Adds `change` to the count of `mode`, and returns that count.
    #[inline(always)]
    pub fn add(&self, mode: LockMode, change: i32) -> u32 {
        self.total.update(|total| total.wrapping_add_signed(change));
        self.by_mode[mode as usize].update(|count| count.wrapping_add_signed(change))
    }
}

/// A `LOCK`, after its tag.
#[repr(C)]
pub struct LockState<M: Memory> {
    /// The modes that are held.
    grant_mask: Int<M>,
    /// The modes that are waited for.
    pub wait_mask: Int<M>,
    pub proc_locks: List<M, ProcLock<M>>,
    pub waiters: List<M, Holder<M>>,
    /// The length of `waiters`. The server has padding after it.
    pub waiter_count: Int<M>,
    _pad: Padding<u32>,
    /// The requests, whether granted or not.
    pub requested: Counts<M>,
    granted: Counts<M>,
}

fields!(LockState: grant_mask, wait_mask, proc_locks, waiters, waiter_count, requested, granted; _pad);

impl<M: Memory> LockState<M> {
    pub fn blank() -> Self {
        LockState {
            grant_mask: Int::new(0),
            wait_mask: Int::new(0),
            proc_locks: List::empty(),
            waiters: List::empty(),
            waiter_count: Int::new(0),
            _pad: Padding::default(),
            requested: Counts::zero(),
            granted: Counts::zero(),
        }
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.grant_mask.set(0);
        self.wait_mask.set(0);
        self.proc_locks.clear();
        self.waiters.clear();
        self.waiter_count.set(0);
        self.requested.clear();
        self.granted.clear();
    }

    /// `LockCheckConflicts`, for a backend that holds this lock in no other mode.
    #[inline(always)]
    pub fn conflicts_with(&self, mode: LockMode) -> bool {
        self.grant_mask.get() & mode.conflicts() != 0
    }

    /// `GrantLock`.
    #[inline(always)]
    pub fn grant(&self, holding: &Holding<M>, mode: LockMode) {
        let granted = self.granted.add(mode, 1);
        self.grant_mask.update(|mask| mask | mode.bit());
        if granted == self.requested.of(mode) {
            self.wait_mask.update(|mask| mask & !mode.bit());
        }
        holding.hold_mask.update(|mask| mask | mode.bit());
    }

    /// `UnGrantLock`. Returns whether a waiter may now be able to go on.
    #[inline(always)]
    pub fn ungrant(&self, holding: &Holding<M>, mode: LockMode) -> bool {
        self.requested.add(mode, -1);
        if self.granted.add(mode, -1) == 0 {
            self.grant_mask.update(|mask| mask & !mode.bit());
        }
        holding.hold_mask.update(|mask| mask & !mode.bit());
        self.wait_mask.get() & mode.conflicts() != 0
    }
}

/// A `PROCLOCK`, after its tag: what one backend has of one lock.
#[repr(C)]
pub struct Holding<M: Memory> {
    /// The lock. The server reads this from the tag, and keeps `groupLeader` here.
    pub lock: LinkCell<M, Lock<M>>,
    /// The modes that are held.
    pub hold_mask: Int<M>,
    /// The modes to release. It is the holder's own, and needs no lock.
    pub release_mask: Int<M>,
    /// Its place in [`LockState::proc_locks`].
    pub lock_links: Links<M, ProcLock<M>>,
    /// Its place in [`Holder::proc_locks`].
    pub holder_links: Links<M, ProcLock<M>>,
}

fields!(Holding: lock, hold_mask, release_mask, lock_links, holder_links);

impl<M: Memory> Holding<M> {
    pub fn blank() -> Self {
        Holding {
            lock: LinkCell::empty(),
            hold_mask: Int::new(0),
            release_mask: Int::new(0),
            lock_links: Links::unlinked(),
            holder_links: Links::unlinked(),
        }
    }
}

/// The front of a `PGPROC`, as far as `myProcLocks`. Fields that nothing here uses are padding.
#[repr(C)]
pub struct Holder<M: Memory> {
    /// Its place in [`LockState::waiters`].
    pub links: Links<M, Holder<M>>,
    _free_list: Padding<u64>,
    /// What the backend sleeps on. It is set once, before any lock is taken.
    pub semaphore: LinkCell<M, M::Semaphore>,
    /// `waitStatus`: 1 until the lock that it waits for is granted. The waiter reads it unlocked.
    pub waiting: M::U32,
    _latch_and_ids: Padding<[u32; 11]>,
    /// `databaseId`, which is zero while no backend has this `PGPROC`. It needs no lock.
    pub database: Int<M>,
    _lwlock_wait: Padding<[u32; 9]>,
    /// `waitProcLock`.
    pub awaited: LinkCell<M, ProcLock<M>>,
    /// `waitLockMode`.
    pub awaited_mode: Int<M>,
    _replication: Padding<[u32; 13]>,
    /// `myProcLocks`: a list for each partition.
    pub proc_locks: [List<M, ProcLock<M>>; PARTITIONS],
}

fields!(Holder: links, semaphore, waiting, database, awaited, awaited_mode, proc_locks;
    _free_list, _latch_and_ids, _lwlock_wait, _replication);

impl<M: Memory> Holder<M> {
    pub fn unused() -> Self {
        Holder {
            links: Links::unlinked(),
            _free_list: Padding::default(),
            semaphore: LinkCell::empty(),
            waiting: Atomic::new(0),
            _latch_and_ids: Padding::default(),
            database: Int::new(0),
            _lwlock_wait: Padding::default(),
            awaited: LinkCell::empty(),
            awaited_mode: Int::new(0),
            _replication: Padding::default(),
            proc_locks: from_fn(|_| List::empty()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::hash_table::Freelist;
    use super::*;
    use contend_locks::memory::Native;
    use std::mem::offset_of;

    #[test]
    fn offsets_are_those_of_release_15() {
        // The server's offsets count from the tag, which comes after a `HASHELEMENT` of 16 bytes.
        let lock = [
            offset_of!(Lock<Native>, value.grant_mask),
            offset_of!(Lock<Native>, value.waiters),
            offset_of!(Lock<Native>, value.requested),
            offset_of!(Lock<Native>, value.granted),
            size_of::<Lock<Native>>(),
        ];
        assert_eq!(lock.map(|offset| offset - 16), [16, 40, 64, 108, 152]);
        let proc_lock = [
            offset_of!(ProcLock<Native>, value.hold_mask),
            offset_of!(ProcLock<Native>, value.holder_links),
            size_of::<ProcLock<Native>>(),
        ];
        assert_eq!(proc_lock.map(|offset| offset - 16), [24, 48, 64]);
        let holder = [
            offset_of!(Holder<Native>, waiting),
            offset_of!(Holder<Native>, database),
            offset_of!(Holder<Native>, awaited),
            offset_of!(Holder<Native>, proc_locks),
        ];
        assert_eq!(holder, [32, 80, 120, 184]);
        assert_eq!(size_of::<Freelist<Native, ()>>(), 24);
    }
}
