//! PostgreSQL's lightweight lock: shared or exclusive, and sleeping rather than spinning.
//!
//! Guarantees: exclusion. There is no fairness: a release wakes waiters but hands them
//! nothing, newcomers overtake, and overlapping readers can starve a writer for ever.
//! Costs: even readers write the state word, and every failed attempt costs a sleep.
//!
//! A thread that simply queued after a failed attempt could miss the release, which
//! might come before it was on the list. So:
//!
//! 1. Attempt the lock.
//! 2. Join the wait list.
//! 3. Attempt again; on success, leave the list.
//! 4. Otherwise the holder is bound to see us: sleep, and start over.
//!
//! [`XaddLwLock`] is Zhiguo Zhou's proposal to pgsql-hackers in 2025, "Optimize shared LWLock
//! acquisition for high-core-count systems". A reader adds itself to the count without looking
//! first, so readers never make each other retry. The mail gives that much, and says that failed
//! readers swell the count. The rest is reconstructed: a reader that finds a writer leaves its
//! increment in the state, and the writer's release clears the whole count.
//!
//! Every read-modify-write of the state is `SeqCst`, because PostgreSQL's are full
//! barriers. Plain loads of it are `Relaxed` where they only feed one of those.

use super::backend::Backend;
pub use super::backend::Mode;
use super::spinlock::SpinDelay;
use super::waitlist::{PackedList, WaitList, Waiters, Wish, status};
use crate::memory::{Atomic, Cell, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

/// One shared holder; bits 0 to 23 count them.
const SHARED: u32 = 1;
const EXCLUSIVE: u32 = 1 << 24;
const HOLDERS: u32 = (1 << 25) - 1;
/// Guards the wait list.
const LIST_LOCKED: u32 = 1 << 28;
/// Clear while a woken waiter has yet to run, so that releases wake no more.
const RELEASE_OK: u32 = 1 << 29;
const HAS_WAITERS: u32 = 1 << 30;

impl Mode {
    /// What a holder adds to the state, and the bits that keep it out.
    #[inline(always)]
    fn bits(self) -> (u32, u32) {
        match self {
            Mode::Exclusive => (EXCLUSIVE, HOLDERS),
            Mode::Shared => (SHARED, EXCLUSIVE),
        }
    }
}

/// An `LWLock`. With `XADD`, a reader's attempt is a fetch-and-add, not a compare-and-swap.
#[repr(C)]
pub struct LwLock<M: Memory, const XADD: bool = false> {
    state: M::U32,
    /// This and the next are a [`PackedList`].
    last_waiter: M::U32,
    waiters: M::Cell,
}

/// An `LWLock` whose readers fetch and add.
pub type XaddLwLock<M> = LwLock<M, true>;

fields!([M: Memory, const XADD: bool] LwLock<M, XADD>: state, last_waiter, waiters);

const _: () = assert!(size_of::<LwLock<crate::memory::Native>>() == 16);

impl<M: Memory, const XADD: bool> LwLock<M, XADD> {
    pub fn unlocked() -> Self {
        LwLock {
            state: Atomic::new(RELEASE_OK),
            last_waiter: Atomic::new(0),
            waiters: Cell::new(0),
        }
    }

    #[inline(always)]
    fn waiters(&self) -> PackedList<'_, M> {
        PackedList { word: &self.waiters, half: &self.last_waiter }
    }

    /// Runs `section` between [`Self::acquire`] and [`Self::release`].
    #[inline(always)]
    pub fn hold<R>(&self, backend: &mut Backend<M>, mode: Mode, section: impl FnOnce() -> R) -> R {
        self.acquire(backend, mode);
        let result = section();
        self.release(backend);
        result
    }

    /// `LWLockAcquire`. As in the server, it is out of line and has its slow path inside, so
    /// even the fast path saves registers for that.
    #[inline(never)]
    pub fn acquire(&self, backend: &mut Backend<M>, mode: Mode) {
        backend.hold_interrupts();
        if !self.attempt(mode) {
            self.wait_for(backend, mode);
        }
        backend.remember(self.address(), mode);
    }

    /// `LWLockAcquire`, exclusively, for a caller that wants its result: whether it had to sleep.
    #[inline(never)]
    pub fn acquire_noting_sleep(&self, backend: &mut Backend<M>) -> bool {
        backend.hold_interrupts();
        let slept = !self.attempt(Mode::Exclusive) && self.wait_for(backend, Mode::Exclusive);
        backend.remember(self.address(), Mode::Exclusive);
        slept
    }

    /// Takes the lock after a failed attempt. Returns whether it had to sleep.
    #[inline(always)]
    fn wait_for(&self, backend: &mut Backend<M>, mode: Mode) -> bool {
        let wish = if mode == Mode::Shared { Wish::Shared } else { Wish::Exclusive };
        let (mut surplus, mut slept) = (0, false);
        while !self.queue_and_attempt(backend, wish, mode) {
            slept = true;
            surplus += backend.sleep_while_queued();
            self.state.fetch_or(RELEASE_OK, SeqCst);
            if self.attempt(mode) {
                break;
            }
        }
        backend.repost(surplus);
        slept
    }

    /// `LWLockConditionalAcquire`, exclusively.
    #[inline(never)]
    pub fn try_acquire(&self, backend: &mut Backend<M>) -> bool {
        backend.hold_interrupts();
        let acquired = self.attempt(Mode::Exclusive);
        match acquired {
            true => backend.remember(self.address(), Mode::Exclusive),
            false => backend.resume_interrupts(),
        }
        acquired
    }

    /// `LWLockAcquireOrWait`, exclusively: takes the lock if it is free. Otherwise
    /// waits until it has been released, and returns false without it.
    #[inline(never)]
    pub fn acquire_or_wait(&self, backend: &mut Backend<M>) -> bool {
        backend.hold_interrupts();
        let mode = Mode::Exclusive;
        let acquired = self.attempt(mode) || self.queue_and_attempt(backend, Wish::UntilFree, mode);
        if acquired {
            backend.remember(self.address(), mode);
        } else {
            let surplus = backend.sleep_while_queued();
            backend.repost(surplus);
            backend.resume_interrupts();
        }
        acquired
    }

    /// `LWLockRelease`.
    #[inline(never)]
    pub fn release(&self, backend: &mut Backend<M>) {
        let (hold, _) = backend.forget(self.address()).bits();
        let state = if XADD && hold == EXCLUSIVE {
            // No reader holds the lock, so the whole count is from failed attempts.
            self.state.fetch_and(!HOLDERS, SeqCst) & !HOLDERS
        } else {
            self.state.fetch_sub(hold, SeqCst) - hold
        };
        if state & (HOLDERS | HAS_WAITERS | RELEASE_OK) == HAS_WAITERS | RELEASE_OK {
            self.wake(backend);
        }
        backend.resume_interrupts();
    }

    /// `LWLockWaitForVar`: waits while the lock is held exclusively and `variable` is `old`.
    /// Returns the variable's new value, or `None` if the lock was free.
    ///
    /// This and the next two follow release 18, whose variable is atomic. Release 15 takes the
    /// list lock for each access to it.
    #[inline(never)]
    pub fn wait_for_variable(
        &self,
        backend: &mut Backend<M>,
        variable: &M::U64,
        old: u64,
    ) -> Option<u64> {
        // Acquire, both: the caller goes on to use what a holder did before its release or update.
        let look = || (self.state.load(Acquire) & EXCLUSIVE != 0).then(|| variable.load(Acquire));
        backend.hold_interrupts();
        let (mut seen, mut surplus) = (look(), 0);
        while seen == Some(old) {
            self.queue(backend, Wish::UntilFree);
            self.state.fetch_or(RELEASE_OK, SeqCst);
            seen = look();
            if seen == Some(old) {
                surplus += backend.sleep_while_queued();
                seen = look();
            } else {
                self.dequeue(backend);
            }
        }
        backend.repost(surplus);
        backend.resume_interrupts();
        seen
    }

    /// `LWLockUpdateVar`: the exclusive holder sets `variable`, and wakes those who watch it.
    #[inline(never)]
    pub fn update_variable(&self, backend: &mut Backend<M>, variable: &M::U64, value: u64) {
        // SeqCst: the server's exchange is a full barrier.
        variable.swap(value, SeqCst);
        let chosen = WaitList::new();
        self.lock_list(backend);
        // Watchers queue at the head.
        for waiter in self.waiters().iter().take_while(|waiter| waiter.wish() == Wish::UntilFree) {
            self.waiters().remove(waiter);
            chosen.push_tail(waiter);
            // Relaxed: the list lock orders it.
            waiter.status.store(status::PENDING_WAKEUP, Relaxed);
        }
        self.unlock_list();
        chosen.wake_all();
    }

    /// `LWLockReleaseClearVar`: zeroes `variable`, and releases the lock.
    #[inline(always)]
    pub fn release_clearing(&self, backend: &mut Backend<M>, variable: &M::U64) {
        // SeqCst: the server's exchange is a full barrier.
        variable.swap(0, SeqCst);
        self.release(backend);
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Tries once to take the lock. Even when the lock is taken, this writes the state back
    /// unchanged, which is what orders the attempt against the holder's release.
    #[inline(always)]
    fn attempt(&self, mode: Mode) -> bool {
        let (hold, conflicts) = mode.bits();
        if XADD && mode == Mode::Shared {
            // A reader sleeps after two failures, so their increments cannot fill the count.
            return self.state.fetch_add(hold, SeqCst) & conflicts == 0;
        }
        let mut state = self.state.load(Relaxed);
        loop {
            let free = state & conflicts == 0;
            match self.state.compare_exchange(
                state,
                if free { state + hold } else { state },
                SeqCst,
                Relaxed,
            ) {
                Ok(_) => return free,
                Err(now) => state = now,
            }
        }
    }

    /// Queues the caller and tries again, which are steps 2 and 3 of the module's description. On
    /// failure the caller is queued, and must sleep.
    fn queue_and_attempt(&self, backend: &mut Backend<M>, wish: Wish, mode: Mode) -> bool {
        self.queue(backend, wish);
        let acquired = self.attempt(mode);
        if acquired {
            self.dequeue(backend);
        }
        acquired
    }

    /// `LWLockQueueSelf`.
    #[inline(always)]
    fn queue(&self, backend: &mut Backend<M>, wish: Wish) {
        M::contended();
        let process = backend.process;
        self.lock_list(backend);
        self.state.fetch_or(HAS_WAITERS, SeqCst);
        // Relaxed: the list lock orders it.
        process.status.store(status::WAITING, Relaxed);
        process.set_wish(wish);
        match wish {
            Wish::UntilFree => self.waiters().push_head(process),
            Wish::Exclusive | Wish::Shared => self.waiters().push_tail(process),
        }
        self.unlock_list();
    }

    fn dequeue(&self, backend: &mut Backend<M>) {
        let process = backend.process;
        self.lock_list(backend);
        // Relaxed: only a holder of the list lock changes it from WAITING.
        let queued = process.status.load(Relaxed) == status::WAITING;
        if queued {
            self.waiters().remove(process);
        }
        if self.waiters().is_empty() && self.state.load(Relaxed) & HAS_WAITERS != 0 {
            self.state.fetch_and(!HAS_WAITERS, SeqCst);
        }
        self.unlock_list();

        if queued {
            // Relaxed: off the list, nobody else looks at it.
            process.status.store(status::NOT_WAITING, Relaxed);
        } else {
            // A waker chose us, and cleared this on our account. Its post must not linger.
            self.state.fetch_or(RELEASE_OK, SeqCst);
            let surplus = backend.sleep_while_queued();
            backend.repost(surplus);
        }
    }

    /// Wakes one exclusive waiter or all shared ones, and any that only wait until free.
    #[inline(always)]
    fn wake(&self, backend: &mut Backend<M>) {
        let chosen = WaitList::new();
        let mut will_retry = false;
        self.lock_list(backend);
        for waiter in self.waiters().iter() {
            let wish = waiter.wish();
            if will_retry && wish == Wish::Exclusive {
                continue;
            }
            self.waiters().remove(waiter);
            chosen.push_tail(waiter);
            // Relaxed: the list lock orders it.
            waiter.status.store(status::PENDING_WAKEUP, Relaxed);
            will_retry |= wish != Wish::UntilFree;
            if wish == Wish::Exclusive {
                break;
            }
        }

        let clear =
            LIST_LOCKED | RELEASE_OK | if self.waiters().is_empty() { HAS_WAITERS } else { 0 };
        let set = if will_retry { 0 } else { RELEASE_OK };
        let mut state = self.state.load(Relaxed);
        while let Err(now) =
            self.state.compare_exchange(state, state & !clear | set, SeqCst, Relaxed)
        {
            state = now;
        }

        chosen.wake_all();
    }

    fn lock_list(&self, backend: &mut Backend<M>) {
        loop {
            let mut state = self.state.fetch_or(LIST_LOCKED, SeqCst);
            if state & LIST_LOCKED == 0 {
                return;
            }
            let mut delay = SpinDelay::default();
            while state & LIST_LOCKED != 0 {
                self.state.pause_counted(state);
                delay.perform::<M>(&mut backend.spinner);
                state = self.state.load(Relaxed);
            }
            delay.finish(&mut backend.spinner);
        }
    }

    fn unlock_list(&self) {
        self.state.fetch_and(!LIST_LOCKED, SeqCst);
    }
}
