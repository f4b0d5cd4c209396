//! The shared lock table: a hash table of `LOCK`s and one of `PROCLOCK`s, in 16 partitions that
//! have an LWLock each. Every request takes its partition exclusively, however weak its mode.

use super::entries::{Holder, Holding, Lock, LockState, PARTITIONS, ProcLock};
use super::hash_table::HashTable;
use super::tag::{LockMode, Tag};
use crate::postgres::end_wait;
use contend_locks::memory::{Atomic, Cell, Context, Memory, Semaphore};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use contend_locks::postgres::spinlock::Spinner;
use contend_round::Probe;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The buckets for `LOCK`s in a server with default settings. `PROCLOCK`s have twice as many.
const LOCK_BUCKETS: u32 = 4096;

/// A handle on the table.
pub struct SharedTable<M: Memory> {
    partitions: &'static [CachePadded<LwLock<M>>],
    locks: HashTable<M, LockState<M>>,
    proc_locks: HashTable<M, Holding<M>>,
}

/// How many partitions are in use.
#[inline(always)]
fn partition_count<M: Memory>() -> u32 {
    M::limit(PARTITIONS as u32)
}

/// `LockHashPartition`.
#[inline(always)]
fn partition_of<M: Memory>(tag: Tag) -> usize {
    (tag.hash % partition_count::<M>()) as usize
}

/// The key and the `ProcLockHashCode` of what `holder` has of `lock`, whose tag is `tag`. A
/// holder's address is even, so the hash leads to the tag's partition and to its freelist's number.
#[inline(always)]
fn proc_lock_key<M: Memory>(lock: &Lock<M>, holder: &Holder<M>, tag: Tag) -> ([u64; 2], u32) {
    let key = [std::ptr::from_ref(lock).addr() as u64, std::ptr::from_ref(holder).addr() as u64];
    (key, tag.hash ^ ((key[1] as u32) << PARTITIONS.ilog2()))
}

impl<M: Memory> SharedTable<M> {
    /// An empty table, with room for every thread to lock all of `tags`.
    pub fn new(context: &Context, tags: impl Iterator<Item = Tag>) -> Self {
        let hashes: Vec<_> = tags.map(|tag| tag.hash).collect();
        let partitions = (0..partition_count::<M>()).map(|_| LwLock::unlocked().into());
        SharedTable {
            partitions: context.place_all("partition lock", partitions),
            locks: HashTable::new(
                context,
                ["LOCK bucket", "LOCK freelist", "LOCK"],
                LOCK_BUCKETS,
                (&hashes, 1),
                LockState::blank,
            ),
            proc_locks: HashTable::new(
                context,
                ["PROCLOCK bucket", "PROCLOCK freelist", "PROCLOCK"],
                2 * LOCK_BUCKETS,
                (&hashes, context.threads),
                Holding::blank,
            ),
        }
    }

    /// Another handle on the same table.
    pub fn share(&self) -> Self {
        SharedTable { locks: self.locks.share(), proc_locks: self.proc_locks.share(), ..*self }
    }

    /// Runs `section` with partition number `partition` locked.
    #[inline(always)]
    fn in_partition<R>(
        &self,
        backend: &mut Backend<M>,
        partition: usize,
        probe: &mut impl Probe,
        section: impl FnOnce(&mut Spinner) -> R,
    ) -> R {
        let lock = &self.partitions[partition];
        lock.acquire(backend, Mode::Exclusive);
        end_wait(probe);
        let result = section(&mut backend.spinner);
        lock.release(backend);
        end_wait(probe);
        result
    }

    /// Locks `tag` for the caller, which is `holder`, and waits in line if it must.
    pub fn acquire(
        &self,
        backend: &mut Backend<M>,
        holder: &'static Holder<M>,
        (tag, mode): (Tag, LockMode),
        probe: &mut impl Probe,
    ) -> &'static ProcLock<M> {
        let (proc_lock, queued) =
            self.in_partition(backend, partition_of::<M>(tag), probe, |spinner| {
                let (lock, proc_lock) = self.request(spinner, holder, tag, mode);
                // A request that conflicts with a waiter's goes behind it.
                let queued =
                    lock.wait_mask.get() & mode.conflicts() != 0 || lock.conflicts_with(mode);
                if queued {
                    Self::enqueue(lock, holder, proc_lock, mode);
                } else {
                    lock.grant(&proc_lock.value, mode);
                }
                (proc_lock, queued)
            });
        if queued {
            // Acquire: pairs with `wake_waiters`, which has granted the lock.
            backend.await_turn(|| holder.waiting.load(Acquire) == 0);
            end_wait(probe);
        }
        proc_lock
    }

    /// Enters a weak lock that `holder` has by the fast path. The caller holds its `fpInfoLock`.
    pub fn adopt(
        &self,
        backend: &mut Backend<M>,
        holder: &'static Holder<M>,
        tag: Tag,
        probe: &mut impl Probe,
    ) {
        self.in_partition(backend, partition_of::<M>(tag), probe, |spinner| {
            let (lock, proc_lock) = self.request(spinner, holder, tag, LockMode::AccessShare);
            lock.grant(&proc_lock.value, LockMode::AccessShare);
        });
    }

    /// `LockRefindAndRelease`: releases a lock that was entered by [`Self::adopt`].
    pub fn release_adopted(
        &self,
        backend: &mut Backend<M>,
        holder: &Holder<M>,
        tag: Tag,
        probe: &mut impl Probe,
    ) {
        self.in_partition(backend, partition_of::<M>(tag), probe, |spinner| {
            let proc_lock = self.locks.find(tag.key(), tag.hash).and_then(|lock| {
                let (key, hash) = proc_lock_key(lock, holder, tag);
                self.proc_locks.find(key, hash)
            });
            let proc_lock = proc_lock.expect("a lock left the fast path, and is not in the table");
            self.release(spinner, holder, proc_lock, LockMode::AccessShare.bit());
        });
    }

    /// The second half of `LockReleaseAll`: releases what `holder` has marked in its release masks,
    /// and takes each partition at most once.
    pub fn release_marked(
        &self,
        backend: &mut Backend<M>,
        holder: &Holder<M>,
        probe: &mut impl Probe,
    ) {
        for (partition, list) in holder.proc_locks[..self.partitions.len()].iter().enumerate() {
            // This look needs no lock. Others add to the list only what they find in the holder's
            // fast-path slots, which are empty by now.
            if list.first().is_none() {
                continue;
            }
            self.in_partition(backend, partition, probe, |spinner| {
                let mut upcoming = list.first();
                while let Some(proc_lock) = upcoming {
                    upcoming = proc_lock.value.holder_links.next();
                    let modes = proc_lock.value.release_mask.get();
                    proc_lock.value.release_mask.set(0);
                    self.release(spinner, holder, proc_lock, modes);
                }
            });
        }
    }

    /// `SetupLockInTable`: finds or makes both entries, and counts the request.
    fn request(
        &self,
        spinner: &mut Spinner,
        holder: &'static Holder<M>,
        tag: Tag,
        mode: LockMode,
    ) -> (&'static LockState<M>, &'static ProcLock<M>) {
        let (lock, is_new) = self.locks.enter(spinner, tag.key(), tag.hash);
        if is_new {
            lock.value.clear();
        }
        let (key, hash) = proc_lock_key(lock, holder, tag);
        let (proc_lock, is_new) = self.proc_locks.enter(spinner, key, hash);
        if is_new {
            proc_lock.value.lock.set(Some(lock));
            proc_lock.value.hold_mask.set(0);
            proc_lock.value.release_mask.set(0);
            lock.value.proc_locks.push(proc_lock, |entry| &entry.value.lock_links);
            holder.proc_locks[partition_of::<M>(tag)]
                .push(proc_lock, |entry| &entry.value.holder_links);
        }
        lock.value.requested.add(mode, 1);
        (&lock.value, proc_lock)
    }

    /// Gives up the `modes` of `proc_lock`, and then does `CleanUpLock`: it removes the entries
    /// that are no longer needed, or wakes waiters.
    fn release(
        &self,
        spinner: &mut Spinner,
        holder: &Holder<M>,
        proc_lock: &ProcLock<M>,
        modes: u32,
    ) {
        let lock = proc_lock.value.lock.get().expect("a PROCLOCK has a LOCK");
        let mut may_wake = false;
        for mode in LockMode::ALL.into_iter().filter(|mode| modes & mode.bit() != 0) {
            may_wake |= lock.value.ungrant(&proc_lock.value, mode);
        }
        let tag = Tag::from_key(lock.key[0].get());
        if proc_lock.value.hold_mask.get() == 0 {
            lock.value.proc_locks.remove(proc_lock, |entry| &entry.value.lock_links);
            holder.proc_locks[partition_of::<M>(tag)]
                .remove(proc_lock, |entry| &entry.value.holder_links);
            let (key, hash) = proc_lock_key(lock, holder, tag);
            self.proc_locks.remove(spinner, key, hash);
        }
        if lock.value.requested.total.get() == 0 {
            self.locks.remove(spinner, tag.key(), tag.hash);
        } else if may_wake {
            Self::wake_waiters(&lock.value);
        }
    }

    /// Puts `holder` at the end of the line for `lock`.
    fn enqueue(
        lock: &LockState<M>,
        holder: &'static Holder<M>,
        proc_lock: &'static ProcLock<M>,
        mode: LockMode,
    ) {
        lock.waiters.push(holder, |waiter| &waiter.links);
        lock.waiter_count.update(|count| count + 1);
        lock.wait_mask.update(|mask| mask | mode.bit());
        holder.awaited.set(Some(proc_lock));
        holder.awaited_mode.set(mode as u32);
        // Relaxed: the partition's lock orders it.
        holder.waiting.store(1, Relaxed);
    }

    /// `ProcLockWakeup`: grants the lock to each waiter that conflicts neither with its holders nor
    /// with a waiter further ahead.
    fn wake_waiters(lock: &LockState<M>) {
        let (mut upcoming, mut modes_ahead) = (lock.waiters.first(), 0);
        while let Some(waiter) = upcoming {
            upcoming = waiter.links.next();
            let number = waiter.awaited_mode.get();
            let mode = LockMode::ALL.into_iter().find(|&mode| mode as u32 == number);
            let mode = mode.expect("a waiter has a mode");
            if modes_ahead & mode.conflicts() != 0 || lock.conflicts_with(mode) {
                modes_ahead |= mode.bit();
                continue;
            }
            lock.grant(&waiter.awaited.get().expect("a waiter has a PROCLOCK").value, mode);
            lock.waiters.remove(waiter, |waiter| &waiter.links);
            lock.waiter_count.update(|count| count - 1);
            // Release: the waiter goes on without taking the partition's lock.
            waiter.waiting.store(0, Release);
            waiter.semaphore.get().expect("a waiter has a semaphore").post();
        }
    }

    /// Whether no lock is held or waited for. Nobody may be running.
    pub fn is_empty(&self) -> bool {
        self.locks.len() == 0 && self.proc_locks.len() == 0
    }
}
