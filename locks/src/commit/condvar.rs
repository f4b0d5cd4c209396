//! A condition variable for a [`Futex`] mutex. Every call is made with that mutex held.

use crate::memory::{Atomic, Cell, Memory, fields};
use crate::mutex::futex::Futex;
use std::sync::atomic::Ordering::Relaxed;

/// A count of signals to sleep on.
pub struct Condvar<M: Memory> {
    signals: M::U32,
    /// Spares a system call when nobody waits, as the C library does.
    waiters: M::Cell,
}

fields!(Condvar: ; signals, waiters);

// Relaxed throughout: the mutex orders them.
impl<M: Memory> Condvar<M> {
    pub fn new() -> Self {
        Condvar { signals: Atomic::new(0), waiters: Cell::new(0) }
    }

    /// Releases `mutex` and sleeps, for as long as `blocked` says so with it held.
    pub fn wait_while(&self, mutex: &Futex<M>, blocked: impl Fn() -> bool) {
        while blocked() {
            let seen = self.signals.load(Relaxed);
            self.waiters.set(self.waiters.get() + 1);
            mutex.unlock();
            M::futex_wait(&self.signals, seen);
            mutex.lock();
            self.waiters.set(self.waiters.get() - 1);
        }
    }

    /// Releases `mutex`, and only then wakes every waiter, so that they do not pile up on it.
    pub fn unlock_and_notify_all(&self, mutex: &Futex<M>) {
        let has_waiters = self.waiters.get() > 0;
        mutex.unlock();
        if has_waiters {
            self.signals.fetch_add(1, Relaxed);
            M::futex_wake(&self.signals, u32::MAX);
        }
    }

    pub fn notify_all(&self) {
        if self.waiters.get() > 0 {
            self.signals.fetch_add(1, Relaxed);
            M::futex_wake(&self.signals, u32::MAX);
        }
    }
}
