//! The heavyweight lock manager (`lock.c`), for locks on relations.
//!
//! Every lock could go in the shared table, but backends that read the same relations would then
//! queue for the same partitions, although their locks never conflict. If a backend kept its weak
//! locks to itself, a strong locker would miss them. So:
//!
//! 1. A weak locker takes its own `fpInfoLock`. If it has a free slot, and no strong lock is
//!    counted under the relation's hash, it notes the lock in the slot. That is the fast path.
//! 2. A strong locker raises that count. It then takes each backend's `fpInfoLock` in turn, and
//!    moves any lock on its relation from the slots to the table.
//! 3. The strong locker, and any weak one that could not use a slot, asks the table.
//!
//! Whichever of the two takes the `fpInfoLock` second sees what the first did.
//!
//! There is no deadlock detector, so callers must lock relations in one order, and each in one mode.

mod entries;
mod fast_path;
mod hash_table;
mod int;
mod list;
mod shared_table;
mod tag;
#[cfg(test)]
mod tests;

pub use fast_path::{GroupedSlots, InlineSlots, Slots};
pub use tag::{LockMode, Oid};

use super::end_wait;
use contend_locks::memory::{Atomic, Context, Memory};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::Mode;
use contend_locks::postgres::spinlock::SpinLock;
use contend_round::Probe;
use entries::ProcLock;
use fast_path::{ArrayLayout, Group, Proc, SLOTS_PER_GROUP, group_of, groups_for};
use rustc_hash::FxHashMap;
use shared_table::SharedTable;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tag::{DATABASE, Tag};

/// `FAST_PATH_STRONG_LOCK_HASH_PARTITIONS`.
const STRONG_COUNTS: u32 = 1024;

/// About as many `PGPROC`s as a server with default settings has. A strong locker visits them all.
pub const LEAST_PROCS: u32 = 128;

/// A handle on the lock manager. Each thread has its own, as each process has its own pointers.
pub struct LockManager<M: Memory, S: Slots<M>> {
    procs: &'static [Proc<M, S>],
    /// The slots of all backends, if they are apart from the `PGPROC`s.
    slot_array: &'static [M::Cell],
    /// `FastPathLockGroupsPerBackend`.
    groups: usize,
    /// The spinlock that guards changes to `strong_counts`.
    strong_lock: &'static SpinLock<M>,
    /// `FastPathStrongRelationLocks`: the strong locks that are held or wanted, by hash.
    strong_counts: &'static [M::U32],
    table: SharedTable<M>,
}

/// A `LOCALLOCK`: what a backend remembers of a lock that it holds.
struct LocalLock<M: Memory> {
    tag: Tag,
    /// The lock's entry in the shared table, unless it went by the fast path.
    proc_lock: Option<&'static ProcLock<M>>,
}

/// One thread's private state.
pub struct Session<M: Memory, S: Slots<M>> {
    pub backend: Backend<M>,
    proc: &'static Proc<M, S>,
    /// The local lock table.
    held: FxHashMap<(Oid, LockMode), LocalLock<M>>,
    /// `FastPathLocalUseCounts`: the slots in use in each group. It may be too high, since a
    /// strong locker empties slots without telling.
    slots_used: Vec<u32>,
    /// The id of its latest transaction.
    transaction: u32,
    /// How many locks it has taken.
    pub locks: u64,
    /// How many of its locks went by the fast path.
    pub fast_locks: u64,
}

impl<M: Memory, S: Slots<M>> LockManager<M, S> {
    /// A lock manager for `relations`. If slots are apart, `max_locks_per_transaction` sizes each
    /// backend's, and they are padded to a multiple of `slot_alignment` bytes.
    pub fn new(
        context: &Context,
        relations: impl Iterator<Item = Oid>,
        max_locks_per_transaction: u32,
        slot_alignment: u32,
    ) -> Self {
        let procs = context.threads.max(M::limit(LEAST_PROCS) as usize);
        let groups = if S::APART { groups_for(max_locks_per_transaction) } else { 1 };
        let layout = ArrayLayout::new(groups, slot_alignment as usize);
        let strong_counts = (0..M::limit(STRONG_COUNTS)).map(|_| Atomic::new(0));
        LockManager {
            procs: context
                .place_all("PGPROC", (0..procs).map(|number| Proc::unused(number, layout))),
            slot_array: if S::APART { layout.place::<M>(context, procs) } else { &[] },
            groups,
            strong_lock: context.place("strong counts' lock", SpinLock::unlocked()),
            strong_counts: context.place_all("strong counts", strong_counts),
            table: SharedTable::new(context, relations.map(Tag::of)),
        }
    }

    /// Another handle on the same lock manager.
    pub fn share(&self) -> Self {
        LockManager { table: self.table.share(), ..*self }
    }

    /// Connects thread number `index`.
    pub fn session(&self, context: &Context, index: usize) -> Session<M, S> {
        let (backend, proc) = (Backend::new(context), &self.procs[index]);
        proc.holder.semaphore.set(Some(backend.semaphore()));
        proc.holder.database.set(DATABASE);
        Session {
            backend,
            proc,
            held: FxHashMap::default(),
            slots_used: vec![0; self.groups],
            transaction: 0,
            locks: 0,
            fast_locks: 0,
        }
    }

    /// `VirtualXactLockTableInsert`: begins a transaction.
    #[inline(always)]
    pub fn begin(&self, session: &mut Session<M, S>) {
        session.transaction = session.transaction.wrapping_add(1).max(1);
        Self::set_transaction(&mut session.backend, session.proc, session.transaction);
    }

    /// Notes that `proc` holds the lock on its virtual transaction id, or with zero that it does not.
    fn set_transaction(backend: &mut Backend<M>, proc: &Proc<M, S>, transaction: u32) {
        proc.slots_lock.hold(backend, Mode::Exclusive, || {
            // Relaxed: the lock orders it.
            proc.holds_own_id.store((transaction != 0).into(), Relaxed);
            proc.transaction.set(transaction);
        });
    }

    /// `LockAcquire`: locks `relation` until the transaction ends.
    #[inline(never)]
    pub fn acquire(
        &self,
        session: &mut Session<M, S>,
        relation: Oid,
        mode: LockMode,
        probe: &mut impl Probe,
    ) {
        if session.held.contains_key(&(relation, mode)) {
            return;
        }
        let tag = Tag::of(relation);
        let is_fast = match mode {
            LockMode::AccessShare => self.try_fast_path(session, tag),
            LockMode::AccessExclusive => {
                self.close_fast_path(&mut session.backend, tag, probe);
                false
            }
        };
        end_wait(probe);
        let proc_lock = (!is_fast).then(|| {
            self.table.acquire(&mut session.backend, &session.proc.holder, (tag, mode), probe)
        });
        session.held.insert((relation, mode), LocalLock { tag, proc_lock });
        session.locks += 1;
        session.fast_locks += u64::from(is_fast);
    }

    /// Tries to note a weak lock in a slot, which is step 1 of the module's description.
    #[inline(always)]
    fn try_fast_path(&self, session: &mut Session<M, S>, tag: Tag) -> bool {
        let proc = session.proc;
        let used = &mut session.slots_used[group_of(tag.relation, self.groups)];
        let granted = (*used as usize) < SLOTS_PER_GROUP
            && proc.slots_lock.hold(&mut session.backend, Mode::Exclusive, || {
                // Acquire: a zero may come from a strong locker, whose changes we must then see.
                self.strong_count(tag).load(Acquire) == 0
                    && self.group(proc, tag).grant(tag.relation)
            });
        *used += u32::from(granted);
        granted
    }

    /// Has every weak lock on `tag` be in the table, which is step 2 of the module's description:
    /// `BeginStrongLockAcquire` and `FastPathTransferRelationLocks`.
    fn close_fast_path(&self, backend: &mut Backend<M>, tag: Tag, probe: &mut impl Probe) {
        self.count_strong(backend, tag, 1);
        for proc in self.procs {
            proc.slots_lock.acquire(backend, Mode::Exclusive);
            end_wait(probe);
            if proc.holder.database.get() == DATABASE {
                let group = self.group(proc, tag);
                // Only release 18 looks whether the group is empty before it searches it.
                if !(S::APART && group.is_empty()) && group.ungrant(tag.relation).0 {
                    self.table.adopt(backend, &proc.holder, tag, probe);
                }
            }
            proc.slots_lock.release(backend);
        }
    }

    /// `LockReleaseAll`: ends the transaction.
    #[inline(never)]
    pub fn release_all(&self, session: &mut Session<M, S>, probe: &mut impl Probe) {
        let Session { backend, proc, held, slots_used, .. } = session;
        Self::set_transaction(backend, proc, 0);
        let mut has_slots_lock = false;
        for ((relation, mode), LocalLock { tag, proc_lock }) in held.drain() {
            if let Some(proc_lock) = proc_lock {
                proc_lock.value.release_mask.update(|mask| mask | mode.bit());
                if mode == LockMode::AccessExclusive {
                    // The table still has the lock, but the transaction has finished with it.
                    self.count_strong(backend, tag, -1);
                }
                continue;
            }
            if !has_slots_lock {
                proc.slots_lock.acquire(backend, Mode::Exclusive);
                has_slots_lock = true;
            }
            end_wait(probe);
            let (found, used) = self.group(proc, tag).ungrant(relation);
            slots_used[group_of(relation, self.groups)] = used;
            if !found {
                // A strong locker has moved it to the table.
                proc.slots_lock.release(backend);
                has_slots_lock = false;
                self.table.release_adopted(backend, &proc.holder, tag, probe);
            }
        }
        if has_slots_lock {
            proc.slots_lock.release(backend);
        }
        self.table.release_marked(backend, &proc.holder, probe);
    }

    /// The group of `proc` in which `tag` belongs.
    #[inline(always)]
    fn group<'a>(&self, proc: &'a Proc<M, S>, tag: Tag) -> Group<'a, M> {
        proc.slots.group(self.slot_array, group_of(tag.relation, self.groups))
    }

    #[inline(always)]
    fn strong_count(&self, tag: Tag) -> &M::U32 {
        &self.strong_counts[(tag.hash % M::limit(STRONG_COUNTS)) as usize]
    }

    /// Adds `change` to the count of strong locks under the hash of `tag`.
    fn count_strong(&self, backend: &mut Backend<M>, tag: Tag, change: i32) {
        let count = self.strong_count(tag);
        // The load is Relaxed, since the spinlock orders it. Release: pairs with `try_fast_path`.
        self.strong_lock.hold(&mut backend.spinner, || {
            count.store(count.load(Relaxed).wrapping_add_signed(change), Release);
        });
    }

    /// Checks that no lock is left anywhere. Nobody may be in a transaction.
    pub fn check_idle(&self) -> Result<(), &'static str> {
        let is_idle = |proc: &Proc<M, S>| {
            (0..self.groups).all(|index| proc.slots.group(self.slot_array, index).is_empty())
        };
        // Relaxed: nobody is running.
        if !self.table.is_empty() {
            Err("a lock was left in the shared table")
        } else if !self.procs.iter().all(is_idle) {
            Err("a lock was left in a fast-path slot")
        } else if self.strong_counts.iter().any(|count| count.load(Relaxed) != 0) {
            Err("a strong lock was left counted")
        } else {
            Ok(())
        }
    }
}
