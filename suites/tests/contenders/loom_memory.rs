//! The machine that loom explores, in every interleaving and with stale reads.
//!
//! Three things differ from using loom's types directly.
//!
//! - A spin blocks until its word changes. Threads that spin by yielding rarely let a
//!   three-thread model finish, and blocking turns a lost wake-up into a deadlock,
//!   which loom reports.
//! - Loom orders a plain store loosely against earlier read-modify-writes, and so
//!   rejects a correct test-and-set lock. A store to a word that one has touched is
//!   therefore a swap. Other stores stay stores: swaps everywhere would hide real bugs.
//! - Loom treats `SeqCst` accesses as `AcqRel`, so they are wrapped in fences.

use contend_locks::memory::{Atomic, Cell, Context, Fields, Memory, Semaphore};
use contend_round::Work;
use loom::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};
use loom::thread::{self, Thread};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

/// A flaw to give every algorithm, by weakening what it asks of this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    RelaxedStores,
    RelaxedLoads,
    NoSeqCst,
    NoFences,
    DroppedWakeUps,
    /// A futex wait sleeps even if the word has changed.
    BlindFutex,
}

std::thread_local! {
    static PLANTED: std::cell::Cell<Option<Bug>> = const { std::cell::Cell::new(None) };
}

/// Plants `bug` for the rest of the calling test.
pub fn plant(bug: Bug) {
    PLANTED.set(Some(bug));
}

fn planted(bug: Bug) -> bool {
    PLANTED.get() == Some(bug)
}

/// Loom's atomics. Time does not pass.
pub struct Loom;

impl Memory for Loom {
    type U8 = LoomWord<AtomicU8, u8>;
    type U32 = LoomWord<AtomicU32, u32>;
    type U64 = LoomWord<AtomicU64, u64>;
    type Cell = LoomCell;
    type Semaphore = LoomSemaphore;

    fn semaphore(context: &Context) -> &'static LoomSemaphore {
        context.place("semaphore", LoomSemaphore(Atomic::new(0)))
    }

    fn sleep(_: Duration) {}

    fn limit(real: u32) -> u32 {
        real.min(2)
    }

    fn now() -> u64 {
        0
    }

    fn current_cpu() -> usize {
        0
    }

    fn fence(order: Ordering) {
        if !planted(Bug::NoFences) {
            fence(order);
        }
    }

    fn yield_now() {}

    fn pause_ns() -> f64 {
        1.0
    }

    fn back_off(_: u32) {}

    fn work(_: Work) {}

    /// Like the kernel's futex wait, this sees the latest value, and misses a wake that came
    /// before.
    fn futex_wait(word: &Self::U32, expected: u32) {
        if word.atomic.fetch_add(0, Relaxed) == expected || planted(Bug::BlindFutex) {
            let asleep = || {
                word.shadow
                    .lock()
                    .unwrap()
                    .sleepers
                    .iter()
                    .any(|thread| thread.id() == thread::current().id())
            };
            word.shadow.lock().unwrap().sleepers.push(thread::current());
            while asleep() {
                thread::park();
            }
        }
    }

    fn futex_wake(word: &Self::U32, count: u32) {
        // An access, so that loom tries it before and after each wait.
        word.atomic.fetch_add(0, Relaxed);
        let mut shadow = word.shadow.lock().unwrap();
        let count = if planted(Bug::DroppedWakeUps) {
            0
        } else {
            shadow.sleepers.len().min(count as usize)
        };
        shadow.sleepers.drain(..count).for_each(|sleeper| sleeper.unpark());
    }

    fn pause_while_both(first: (&Self::U32, u32), second: (&Self::U32, u32)) {
        pause_while(&[first, second]);
    }
}

/// Blocks until one of the words is no longer as seen.
fn pause_while<A, T: Copy + PartialEq>(words: &[(&LoomWord<A, T>, T)]) {
    if words.iter().any(|(word, seen)| word.shadow.lock().unwrap().latest != *seen) {
        // A read was stale. Yielding tells loom to offer a newer value.
        return thread::yield_now();
    }
    words.iter().for_each(|(word, _)| word.shadow.lock().unwrap().spinners.push(thread::current()));
    thread::park();
    let others = |spinner: &Thread| spinner.id() != thread::current().id();
    words.iter().for_each(|(word, _)| word.shadow.lock().unwrap().spinners.retain(others));
}

impl<A, T> Fields for LoomWord<A, T> {}
impl Fields for LoomCell {}
impl Fields for LoomSemaphore {}

/// An atomic, with what loom does not tell about it.
pub struct LoomWord<A, T> {
    atomic: A,
    /// What loom does not tell about the word. Loom switches threads only at its own operations, so
    /// this mutex is never contended.
    shadow: Mutex<Shadow<T>>,
}

struct Shadow<T> {
    latest: T,
    /// Whether a read-modify-write has touched the word.
    updated: bool,
    spinners: Vec<Thread>,
    sleepers: Vec<Thread>,
}

impl<A, T: Copy + PartialEq> LoomWord<A, T> {
    fn wrote(&self, value: T, updated: bool) {
        let mut shadow = self.shadow.lock().unwrap();
        shadow.updated |= updated;
        if std::mem::replace(&mut shadow.latest, value) != value {
            shadow.spinners.drain(..).for_each(|spinner| spinner.unpark());
        }
    }
}

fn fenced<R>(order: Ordering, access: impl FnOnce() -> R) -> R {
    let fence_if_needed = || {
        if order == SeqCst && !planted(Bug::NoSeqCst) {
            fence(SeqCst);
        }
    };
    fence_if_needed();
    let result = access();
    fence_if_needed();
    result
}

macro_rules! loom_atomic {
    ($atomic:ty, $int:ty) => {
        impl Atomic<$int> for LoomWord<$atomic, $int> {
            fn new(value: $int) -> Self {
                let shadow = Shadow { latest: value, updated: false, spinners: Vec::new(), sleepers: Vec::new() };
                LoomWord { atomic: <$atomic>::new(value), shadow: Mutex::new(shadow) }
            }

            fn load(&self, order: Ordering) -> $int {
                let order = if planted(Bug::RelaxedLoads) { Relaxed } else { order };
                fenced(order, || self.atomic.load(order))
            }

            fn store(&self, value: $int, order: Ordering) {
                let order = if planted(Bug::RelaxedStores) { Relaxed } else { order };
                let updated = self.shadow.lock().unwrap().updated;
                fenced(order, || {
                    match updated {
                        true => drop(self.atomic.swap(value, order)),
                        false => self.atomic.store(value, order),
                    }
                    self.wrote(value, false);
                });
            }

            fn compare_exchange(&self, current: $int, new: $int, success: Ordering, failure: Ordering) -> Result<$int, $int> {
                fenced(success, || {
                    self.atomic.compare_exchange(current, new, success, failure).inspect(|_| self.wrote(new, true))
                })
            }

            fn pause_while(&self, seen: $int) {
                pause_while(&[(self, seen)]);
            }

            fn back_off_while<M: Memory>(&self, seen: $int, _: u32) {
                self.pause_while(seen);
            }

            loom_atomic!(@update $int, swap, |_, value| value);
            loom_atomic!(@update $int, fetch_add, <$int>::wrapping_add);
            loom_atomic!(@update $int, fetch_sub, <$int>::wrapping_sub);
            loom_atomic!(@update $int, fetch_or, std::ops::BitOr::bitor);
            loom_atomic!(@update $int, fetch_and, std::ops::BitAnd::bitand);
        }
    };
    (@update $int:ty, $method:ident, $result:expr) => {
        fn $method(&self, value: $int, order: Ordering) -> $int {
            let result: fn($int, $int) -> $int = $result;
            fenced(order, || {
                let old = self.atomic.$method(value, order);
                self.wrote(result(old, value), true);
                old
            })
        }
    };
}

loom_atomic!(AtomicU8, u8);
loom_atomic!(AtomicU32, u32);
loom_atomic!(AtomicU64, u64);

/// Data on which loom reports any race.
pub struct LoomCell(loom::cell::Cell<u64>);

// SAFETY: loom runs one thread at a time, and panics on an access that would race.
unsafe impl Sync for LoomCell {}

impl Cell for LoomCell {
    fn new(value: u64) -> Self {
        LoomCell(loom::cell::Cell::new(value))
    }

    fn get(&self) -> u64 {
        self.0.get()
    }

    fn set(&self, value: u64) {
        self.0.set(value);
    }
}

/// A semaphore.
pub struct LoomSemaphore(LoomWord<AtomicU32, u32>);

impl Semaphore for LoomSemaphore {
    fn wait(&self) {
        loop {
            let latest = self.0.shadow.lock().unwrap().latest;
            // Acquire: pairs with `post`.
            if latest == 0 {
                self.0.pause_while(0);
            } else if self.0.compare_exchange(latest, latest - 1, Acquire, Relaxed).is_ok() {
                return;
            }
        }
    }

    fn post(&self) {
        // Release: the waiter sees what was written before the post.
        self.0.fetch_add((!planted(Bug::DroppedWakeUps)).into(), Release);
    }
}
