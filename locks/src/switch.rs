//! Changes which lock guards a mutex, while threads use it. `contend try` does this to a real program.
//!
//! The mutex has several locks, and a word that names the *current* one. It is held by whoever holds
//! that lock. The obvious way to acquire it is to read the word, and take that lock. But the holder
//! may change the word in between, and then two threads are inside, each under another lock. So:
//!
//! 1. Only the holder changes the word. It takes the new lock first, and releases the old one last.
//! 2. An acquirer reads the word again once it has a lock. If that is no longer the current one, it
//!    releases it and takes the one that is.
//!
//! Whoever has a lock and then finds it current holds the mutex: by step 1, nobody could have made it
//! current, or made it cease to be, without having it too. A thread that has a lock which is not current
//! waits for nothing until it has released that, so a change cannot deadlock.
//!
//! The C library's condition variables release and take the C library's own lock. A waiter therefore
//! changes to that one first, and wakes as an acquirer at step 2.

/// The number of one of a mutex's locks.
pub type Kind = u32;

/// The lock that the mutex came with, and that its condition variables know.
pub const OWN: Kind = 0;

/// One thread's way to a mutex that has several locks. The first five methods are the mutex's, and
/// the rest are the protocol.
pub trait Switch {
    /// Reads the word, with `Acquire`: a lock is set up before it first becomes current.
    fn current(&self) -> Kind;
    /// Writes the word, with `Release`.
    fn set_current(&mut self, kind: Kind);
    /// Takes one lock.
    fn take(&mut self, kind: Kind);
    /// Takes one lock unless somebody holds it or waits for it, and says whether it did.
    fn try_take(&mut self, kind: Kind) -> bool;
    /// Releases one lock.
    fn give(&mut self, kind: Kind);

    /// Goes from having the lock `kind` to holding the mutex, and gives the lock that it then has.
    #[inline(always)]
    fn settle(&mut self, mut kind: Kind) -> Kind {
        loop {
            let current = self.current();
            if current == kind {
                return kind;
            }
            self.give(kind);
            kind = current;
            self.take(kind);
        }
    }

    /// Acquires the mutex, and gives the lock that it has.
    #[inline(always)]
    fn lock(&mut self) -> Kind {
        let kind = self.current();
        self.take(kind);
        self.settle(kind)
    }

    /// Does so unless that needs a wait. If the lock changed meanwhile, somebody held the mutex then.
    #[inline(always)]
    fn try_lock(&mut self) -> Option<Kind> {
        let kind = self.current();
        if !self.try_take(kind) {
            return None;
        } else if self.current() == kind {
            return Some(kind);
        }
        self.give(kind);
        None
    }

    /// Has the holder change `from` one lock `to` another, unless a thread that is late still has that.
    /// Gives the lock that it then has.
    fn try_change(&mut self, from: Kind, to: Kind) -> Kind {
        if from == to || !self.try_take(to) {
            return from;
        }
        self.set_current(to);
        self.give(from);
        to
    }

    /// Has the holder change `from` its lock to the mutex's own, as it must before a condition wait.
    fn change_to_own(&mut self, from: Kind) {
        if from != OWN {
            self.take(OWN);
            self.set_current(OWN);
            self.give(from);
        }
    }
}
