//! The doubly linked list of processes that wait for an LWLock.

use crate::memory::{Atomic, Cell, Fixed, LinkCell, Memory, Semaphore, fields};
use std::sync::atomic::Ordering::Release;

/// Values of [`Process::status`].
pub(super) mod status {
    pub const NOT_WAITING: u8 = 0;
    /// The process is on a lock's list.
    pub const WAITING: u8 = 1;
    /// The process was taken off a lock's list by a waker that has yet to post.
    pub const PENDING_WAKEUP: u8 = 2;
}

/// What a process waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wish {
    Exclusive,
    Shared,
    /// The process wants only to hear that the lock was released.
    UntilFree,
}

/// The part of a `PGPROC` that LWLocks use. Its cells belong to whoever holds the list
/// lock, or to the waker while a wake-up is pending.
pub(super) struct Process<M: Memory> {
    pub semaphore: Fixed<M, &'static M::Semaphore>,
    pub status: M::U8,
    wish: M::Cell,
    next: LinkCell<M, Process<M>>,
    previous: LinkCell<M, Process<M>>,
}

fields!(Process: semaphore, status, wish, next, previous);

impl<M: Memory> Process<M> {
    pub fn new(semaphore: &'static M::Semaphore) -> Self {
        let status = Atomic::new(status::NOT_WAITING);
        Process {
            semaphore: semaphore.into(),
            status,
            wish: Cell::new(0),
            next: LinkCell::empty(),
            previous: LinkCell::empty(),
        }
    }

    pub fn wish(&self) -> Wish {
        [Wish::Exclusive, Wish::Shared, Wish::UntilFree][self.wish.get() as usize]
    }

    pub fn set_wish(&self, wish: Wish) {
        self.wish.set(wish as u64);
    }
}

/// A list of processes. A process is on at most one.
pub(super) struct WaitList<M: Memory> {
    head: LinkCell<M, Process<M>>,
    tail: LinkCell<M, Process<M>>,
}

fields!(WaitList: ; head, tail);

impl<M: Memory> WaitList<M> {
    pub fn new() -> Self {
        WaitList { head: LinkCell::empty(), tail: LinkCell::empty() }
    }

    pub fn is_empty(&self) -> bool {
        self.head.get().is_none()
    }

    /// The processes from head to tail. The one just returned may be removed or handed on.
    pub fn iter(&self) -> impl Iterator<Item = &'static Process<M>> {
        let mut upcoming = self.head.get();
        std::iter::from_fn(move || upcoming.inspect(|process| upcoming = process.next.get()))
    }

    pub fn push_head(&self, process: &'static Process<M>) {
        let head = self.head.get();
        self.join(None, Some(process));
        self.join(Some(process), head);
    }

    pub fn push_tail(&self, process: &'static Process<M>) {
        self.join(self.tail.get(), Some(process));
        self.join(Some(process), None);
    }

    pub fn remove(&self, process: &Process<M>) {
        self.join(process.previous.get(), process.next.get());
    }

    /// Wakes every process on a list that is the caller's own.
    pub fn wake_all(self) {
        for waiter in self.iter() {
            self.remove(waiter);
            // Release: once it sees this it may queue again, so the unlinking must be done.
            waiter.status.store(status::NOT_WAITING, Release);
            waiter.semaphore.post();
        }
    }

    /// Makes the two neighbours; `None` is the list's end.
    fn join(&self, left: Option<&'static Process<M>>, right: Option<&'static Process<M>>) {
        left.map_or(&self.head, |left| &left.next).set(right);
        right.map_or(&self.tail, |right| &right.previous).set(left);
    }
}
