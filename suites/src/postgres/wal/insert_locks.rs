//! The insertion locks. They guard no data: holding one says that a record may be half copied,
//! so that a writer of the log knows whom to wait for.

use super::position::Lsn;
use contend_locks::memory::{Atomic, Cell, Context, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::LwLock;

/// A `WALInsertLockPadded`.
#[repr(C, align(128))]
pub struct InsertLock<M: Memory> {
    lock: LwLock<M>,
    /// `insertingAt`: the holder has copied all that it has before this LSN. It is zero until the
    /// holder says so, which it does only when it may have to wait.
    inserting_at: M::U64,
    /// `lastImportantAt`: the start of the last record that was inserted under this lock.
    last_record: M::Cell,
}

fields!(InsertLock: lock, inserting_at, last_record);

impl<M: Memory> InsertLock<M> {
    pub fn place(context: &Context, count: usize) -> &'static [Self] {
        let unlocked = |_| InsertLock {
            lock: LwLock::unlocked(),
            inserting_at: Atomic::new(0),
            last_record: Cell::new(0),
        };
        context.place_all("insertion lock", (0..count).map(unlocked))
    }

    /// `WALInsertLockAcquire`: takes the lock whose number is `preferred`. A caller that had to
    /// sleep prefers the next lock from then on.
    #[inline(always)]
    pub fn acquire<'a>(
        locks: &'a [Self],
        backend: &mut Backend<M>,
        preferred: &mut usize,
    ) -> &'a Self {
        let chosen = &locks[*preferred];
        if chosen.lock.acquire_noting_sleep(backend) {
            *preferred = (*preferred + 1) % locks.len();
        }
        chosen
    }

    /// `WALInsertLockUpdateInsertingAt`.
    pub fn report_progress(&self, backend: &mut Backend<M>, copied: Lsn) {
        self.lock.update_variable(backend, &self.inserting_at, copied);
    }

    /// `WALInsertLockRelease`, after the record at `start` has been copied.
    #[inline(always)]
    pub fn release(&self, backend: &mut Backend<M>, start: Lsn) {
        self.last_record.set(start);
        self.lock.release_clearing(backend, &self.inserting_at);
    }

    /// Waits until no holder has anything to copy before `wanted`. Returns how far the holder has
    /// come, or `None` if the lock was free.
    #[inline(always)]
    pub fn wait_until_past(&self, backend: &mut Backend<M>, wanted: Lsn) -> Option<Lsn> {
        let mut copied = 0;
        while copied < wanted {
            copied = self.lock.wait_for_variable(backend, &self.inserting_at, copied)?;
        }
        Some(copied)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lock_is_padded_as_the_servers_and_uses_one_line() {
        type InsertLock = super::InsertLock<contend_locks::memory::Native>;
        assert_eq!(size_of::<InsertLock>(), 128);
        assert!(std::mem::offset_of!(InsertLock, last_record) < 64);
    }
}
