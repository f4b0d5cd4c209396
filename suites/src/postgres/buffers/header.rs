//! A `BufferDesc`: pins, usage count and a lock bit in one word.
//!
//! Every read-modify-write is `SeqCst`, as PostgreSQL's are; a `Relaxed` load only feeds one.

use super::tag::Tag;
use contend_locks::memory::{Atomic, Cell, Memory, fields};
use contend_locks::postgres::lwlock::LwLock;
use contend_locks::postgres::spinlock::{SpinDelay, Spinner};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

pub const NO_TAG: Tag = u64::MAX;

pub const PINS: u32 = (1 << 18) - 1;
/// One use in the state's usage count.
pub const USE: u32 = 1 << 18;
/// The bits of the state that hold the usage count.
pub const USES: u32 = 0xF << 18;
const MOST_USES: u32 = 5 * USE;
const LOCKED: u32 = 1 << 22;
pub const VALID: u32 = 1 << 24;

/// A buffer's header, in the server's order. It fills one cache line.
#[repr(C, align(64))]
pub struct Header<M: Memory> {
    /// The page that the buffer is for. It changes only with the header locked, but a scan reads it
    /// without.
    pub tag: M::U64,
    state: M::U32,
    /// The buffer's link in the freelist, under the strategy's lock.
    pub next_free: M::Cell,
    /// The lock that a reader of the page shares.
    pub content_lock: LwLock<M>,
}

/// One cache line of a buffer's page.
#[repr(align(64))]
pub struct Page<M: Memory> {
    /// The page's own tag, once it is valid.
    pub contents: M::Cell,
    /// The lock that is held while the page is read in. The server keeps it apart from the header too.
    pub io: LwLock<M>,
}

const _: () = assert!(size_of::<Header<contend_locks::memory::Native>>() == 64);

fields!(Header: tag, state, next_free, content_lock);
fields!(Page: contents, io);

impl<M: Memory> Page<M> {
    pub fn new() -> Self {
        Page { contents: Cell::new(NO_TAG), io: LwLock::unlocked() }
    }
}

impl<M: Memory> Header<M> {
    pub fn new() -> Self {
        Header {
            tag: Atomic::new(NO_TAG),
            state: Atomic::new(0),
            next_free: Cell::new(0),
            content_lock: LwLock::unlocked(),
        }
    }

    /// The state, which may be out of date at once.
    pub fn peek(&self) -> u32 {
        self.state.load(Relaxed)
    }

    /// Repeats `attempt`, with a spinlock's delays, until the state that it gives is unlocked.
    #[inline(always)]
    fn until_unlocked(&self, spinner: &mut Spinner, attempt: impl Fn() -> u32) -> u32 {
        let (mut state, mut delay) = (attempt(), SpinDelay::default());
        while state & LOCKED != 0 {
            self.state.pause_counted(state);
            delay.perform::<M>(spinner);
            state = attempt();
        }
        delay.finish(spinner);
        state
    }

    /// `LockBufHdr`. Returns the state, without the lock bit.
    #[inline(always)]
    pub fn lock(&self, spinner: &mut Spinner) -> u32 {
        self.until_unlocked(spinner, || self.state.fetch_or(LOCKED, SeqCst))
    }

    #[inline(always)]
    pub fn unlock(&self, state: u32) {
        // Release: publishes what was changed under it.
        self.state.store(state, Release);
    }

    /// Applies `change` to the state once it is unlocked, and returns what that was.
    #[inline(always)]
    fn update(&self, spinner: &mut Spinner, change: impl Fn(u32) -> u32) -> u32 {
        let mut state = self.peek();
        loop {
            if state & LOCKED != 0 {
                state = self.until_unlocked(spinner, || self.peek());
            }
            match self.state.compare_exchange(state, change(state), SeqCst, Relaxed) {
                Ok(_) => return state,
                Err(now) => state = now,
            }
        }
    }

    /// `PinBuffer`. Says whether the page is valid.
    #[inline(always)]
    pub fn pin(&self, spinner: &mut Spinner) -> bool {
        let pinned = |state| state + 1 + if state & USES < MOST_USES { USE } else { 0 };
        self.update(spinner, pinned) & VALID != 0
    }

    #[inline(always)]
    pub fn unpin(&self, spinner: &mut Spinner) {
        self.update(spinner, |state| state - 1);
    }

    /// Gives the buffer to `tag`, used once and not yet valid, if ours is the only pin.
    pub fn retag(&self, spinner: &mut Spinner, tag: Tag) -> bool {
        let state = self.lock(spinner);
        let ours = state & PINS == 1;
        if ours {
            self.tag.store(tag, Relaxed);
        }
        self.unlock(if ours { 1 | USE } else { state });
        ours
    }
}
