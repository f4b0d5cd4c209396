//! A server process, as far as locks know it.

use super::spinlock::Spinner;
use super::waitlist::{Process, status};
use crate::memory::{Atomic, Context, Memory, Semaphore};
use std::sync::atomic::Ordering::Acquire;

/// `MAX_SIMUL_LWLOCKS`.
const MOST_HELD: usize = 200;

/// How an LWLock is held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Exclusive,
    Shared,
}

/// One thread's private state.
pub struct Backend<M: Memory> {
    /// The part of the thread's state that others can see.
    pub(super) process: &'static Process<M>,
    /// The one spin history for all of the thread's spinlocks, as in the server.
    pub spinner: Spinner,
    /// The address and mode of each LWLock held. The server keeps them to release
    /// after an error; here they give release its mode, and its real cost.
    held: Vec<(usize, Mode)>,
    /// `InterruptHoldoffCount`. There are no interrupts; it is kept for its cost.
    holdoffs: u32,
}

impl<M: Memory> Backend<M> {
    pub fn new(context: &Context) -> Self {
        Backend {
            process: context.place("process", Process::new(M::semaphore(context))),
            spinner: Spinner::new(context),
            held: Vec::with_capacity(MOST_HELD),
            holdoffs: 0,
        }
    }

    /// The semaphore that the thread sleeps on, whatever it is waiting for.
    pub fn semaphore(&self) -> &'static M::Semaphore {
        *self.process.semaphore
    }

    /// Sleeps until a post finds `woken` true. Returns how many came before that:
    /// they were meant for something else, and must go to [`Self::repost`].
    fn sleep_until(&mut self, woken: impl Fn() -> bool) -> u32 {
        M::contended();
        self.spinner.stats.blocks += 1;
        let mut surplus = 0;
        loop {
            self.semaphore().wait();
            if woken() {
                return surplus;
            }
            surplus += 1;
        }
    }

    /// Sleeps until a post finds `woken` true, and gives back any that came before.
    pub fn await_turn(&mut self, woken: impl Fn() -> bool) {
        let surplus = self.sleep_until(woken);
        self.repost(surplus);
    }

    /// Sleeps until an LWLock's waker is done with us. Returns the surplus posts.
    pub(super) fn sleep_while_queued(&mut self) -> u32 {
        let process = self.process;
        // Acquire: pairs with `wake_all`, after which our links are ours again.
        self.sleep_until(|| process.status.load(Acquire) == status::NOT_WAITING)
    }

    /// Gives back posts that [`Self::sleep_until`] absorbed.
    pub(super) fn repost(&self, surplus: u32) {
        (0..surplus).for_each(|_| self.semaphore().post());
    }

    /// Begins an attempt on an LWLock.
    #[inline(always)]
    pub(super) fn hold_interrupts(&mut self) {
        assert!(self.held.len() < MOST_HELD, "too many LWLocks taken");
        self.holdoffs += 1;
    }

    #[inline(always)]
    pub(super) fn resume_interrupts(&mut self) {
        self.holdoffs -= 1;
    }

    #[inline(always)]
    pub(super) fn remember(&mut self, lock: usize, mode: Mode) {
        self.held.push((lock, mode));
    }

    /// Drops `lock` from those held, and returns its mode. It searches backwards, since the last
    /// lock taken is usually the first released.
    #[inline(always)]
    pub(super) fn forget(&mut self, lock: usize) -> Mode {
        let index =
            self.held.iter().rposition(|&(held, _)| held == lock).expect("the LWLock is not held");
        let mode = self.held[index].1;
        for later in index + 1..self.held.len() {
            self.held[later - 1] = self.held[later];
        }
        self.held.pop();
        mode
    }
}
