//! PostgreSQL's LWLock up to release 9.4: plain fields under a spinlock.
//!
//! Guarantees: exclusion; a sleeper is always woken. Newcomers overtake, as they still do.
//! Costs: every acquire and release takes the spinlock, even a shared one, so readers spin
//! against each other.

use super::backend::Backend;
use super::lwlock::Mode;
use super::spinlock::SpinLock;
use super::waitlist::{WaitList, Waiters, Wish, status};
use crate::memory::{Atomic, Cell, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// An `LWLock` of 9.3.
pub struct LwLock93<M: Memory> {
    mutex: SpinLock<M>,
    /// Zero while a woken waiter has yet to run, so that releases wake no more.
    release_ok: M::Cell,
    exclusive: M::Cell,
    shared: M::Cell,
    waiters: WaitList<M>,
}

fields!(LwLock93: mutex, release_ok, exclusive, shared, waiters);

impl<M: Memory> LwLock93<M> {
    pub fn unlocked() -> Self {
        let [release_ok, exclusive, shared] = [1, 0, 0].map(Cell::new);
        LwLock93 {
            mutex: SpinLock::unlocked(),
            release_ok,
            exclusive,
            shared,
            waiters: WaitList::new(),
        }
    }

    /// Runs `section` between `LWLockAcquire` and `LWLockRelease`.
    #[inline(always)]
    pub fn hold<R>(&self, backend: &mut Backend<M>, mode: Mode, section: impl FnOnce() -> R) -> R {
        self.acquire(backend, mode);
        let result = section();
        self.release(backend);
        result
    }

    /// `LWLockAcquire`.
    #[inline(never)]
    pub fn acquire(&self, backend: &mut Backend<M>, mode: Mode) {
        backend.hold_interrupts();
        let (process, mut retrying, mut surplus) = (backend.process, false, 0);
        let attempt_or_queue = |retrying| {
            if retrying {
                self.release_ok.set(1);
            }
            let (holders, wish) = match mode {
                Mode::Exclusive => (&self.exclusive, Wish::Exclusive),
                Mode::Shared => (&self.shared, Wish::Shared),
            };
            let free =
                self.exclusive.get() == 0 && (mode == Mode::Shared || self.shared.get() == 0);
            if free {
                holders.set(holders.get() + 1);
            } else {
                // Relaxed: the spinlock orders it.
                process.status.store(status::WAITING, Relaxed);
                process.set_wish(wish);
                self.waiters.push_tail(process);
            }
            free
        };
        while !self.mutex.hold(&mut backend.spinner, || attempt_or_queue(retrying)) {
            surplus += backend.sleep_while_queued();
            retrying = true;
        }
        backend.remember(std::ptr::from_ref(self).addr(), mode);
        backend.repost(surplus);
    }

    /// `LWLockRelease`.
    #[inline(never)]
    pub fn release(&self, backend: &mut Backend<M>) {
        let holders = match backend.forget(std::ptr::from_ref(self).addr()) {
            Mode::Exclusive => &self.exclusive,
            Mode::Shared => &self.shared,
        };
        let chosen = self.mutex.hold(&mut backend.spinner, || {
            holders.set(holders.get() - 1);
            let wakes =
                !self.waiters.is_empty() && holders.get() == 0 && self.release_ok.get() == 1;
            wakes.then(|| self.choose())
        });
        if let Some(chosen) = chosen {
            chosen.wake_all();
        }
        backend.resume_interrupts();
    }

    /// Detaches one exclusive waiter, or the leading run of shared ones.
    #[cold]
    fn choose(&self) -> WaitList<M> {
        let chosen = WaitList::new();
        for waiter in self.waiters.iter() {
            let exclusive = waiter.wish() == Wish::Exclusive;
            if !exclusive || chosen.is_empty() {
                self.waiters.remove(waiter);
                chosen.push_tail(waiter);
            }
            if exclusive {
                break;
            }
        }
        self.release_ok.set(0);
        chosen
    }
}
