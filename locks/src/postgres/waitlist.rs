//! The doubly linked list of processes that wait for an LWLock.

use crate::memory::{Atomic, Cell, Fixed, LinkCell, Memory, Semaphore, fields};
use std::sync::atomic::Ordering::{Relaxed, Release};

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

/// A list of processes that has a whole word for each end. A process is on at most one.
pub(super) struct WaitList<M: Memory> {
    head: LinkCell<M, Process<M>>,
    tail: LinkCell<M, Process<M>>,
}

fields!(WaitList: ; head, tail);

impl<M: Memory> WaitList<M> {
    pub fn new() -> Self {
        WaitList { head: LinkCell::empty(), tail: LinkCell::empty() }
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
}

impl<M: Memory> Waiters<M> for WaitList<M> {
    fn head(&self) -> End<M> {
        self.head.get()
    }

    fn tail(&self) -> End<M> {
        self.tail.get()
    }

    fn set_head(&self, process: End<M>) {
        self.head.set(process);
    }

    fn set_tail(&self, process: End<M>) {
        self.tail.set(process);
    }
}

/// A list whose two ends take 12 bytes, so that with its state an LWLock takes the server's 16. The
/// server has numbers there. These are addresses, which Linux keeps to 48 bits unless it is asked not to.
/// The list's lock orders every access, so the half word is `Relaxed`.
pub(super) struct PackedList<'a, M: Memory> {
    /// The head, and above it the tail's high 16 bits.
    pub word: &'a M::Cell,
    /// The tail's low 32 bits.
    pub half: &'a M::U32,
}

const ADDRESS: u64 = (1 << 48) - 1;

fn address<M: Memory>(process: End<M>) -> u64 {
    let bits = process.map_or(0, |process| std::ptr::from_ref(process).expose_provenance() as u64);
    assert!(bits <= ADDRESS);
    bits
}

impl<M: Memory> PackedList<'_, M> {
    fn process(bits: u64) -> End<M> {
        // SAFETY: both words start as zeros, and only the two setters write them.
        unsafe { std::ptr::with_exposed_provenance::<Process<M>>(bits as usize).as_ref() }
    }
}

impl<M: Memory> Waiters<M> for PackedList<'_, M> {
    fn head(&self) -> End<M> {
        Self::process(self.word.get() & ADDRESS)
    }

    fn tail(&self) -> End<M> {
        Self::process(self.word.get() >> 48 << 32 | u64::from(self.half.load(Relaxed)))
    }

    fn set_head(&self, process: End<M>) {
        self.word.set(self.word.get() & !ADDRESS | address(process));
    }

    fn set_tail(&self, process: End<M>) {
        let bits = address(process);
        self.word.set(self.word.get() & ADDRESS | bits >> 32 << 48);
        self.half.store(bits as u32, Relaxed);
    }
}

/// The first or the last process of a list, if it has any.
type End<M> = Option<&'static Process<M>>;

/// A doubly linked list of processes, wherever it keeps its ends.
pub(super) trait Waiters<M: Memory> {
    fn head(&self) -> End<M>;
    fn tail(&self) -> End<M>;
    fn set_head(&self, process: End<M>);
    fn set_tail(&self, process: End<M>);

    fn is_empty(&self) -> bool {
        self.head().is_none()
    }

    /// The processes from head to tail. The one just returned may be removed or handed on.
    fn iter(&self) -> impl Iterator<Item = &'static Process<M>> {
        let mut upcoming = self.head();
        std::iter::from_fn(move || upcoming.inspect(|process| upcoming = process.next.get()))
    }

    fn push_head(&self, process: &'static Process<M>) {
        let head = self.head();
        self.join(None, Some(process));
        self.join(Some(process), head);
    }

    fn push_tail(&self, process: &'static Process<M>) {
        self.join(self.tail(), Some(process));
        self.join(Some(process), None);
    }

    fn remove(&self, process: &Process<M>) {
        self.join(process.previous.get(), process.next.get());
    }

    /// Makes the two neighbours; `None` is the list's end.
    fn join(&self, left: Option<&'static Process<M>>, right: Option<&'static Process<M>>) {
        left.map_or_else(|| self.set_head(right), |left| left.next.set(right));
        right.map_or_else(|| self.set_tail(left), |right| right.previous.set(left));
    }
}
