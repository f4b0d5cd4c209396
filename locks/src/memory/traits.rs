//! What a machine must offer an algorithm.

use super::context::Context;
use super::fields::Fields;
use contend_round::Work;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// A machine to run on.
pub trait Memory: Send + Sync + 'static {
    /// An atomic byte.
    type U8: Atomic<u8>;
    /// An atomic 32-bit word.
    type U32: Atomic<u32>;
    /// An atomic 64-bit word.
    type U64: Atomic<u64>;
    /// A word of ordinary data.
    type Cell: Cell;
    /// A counting semaphore.
    type Semaphore: Semaphore;

    /// An algorithm's threshold or table size. Loom runs a handful of operations, and
    /// shrinks it so that they reach it.
    #[inline(always)]
    fn limit(real: u32) -> u32 {
        real
    }

    /// Allocates a semaphore whose count is zero.
    fn semaphore(context: &Context) -> &'static Self::Semaphore;

    /// Blocks the thread for at least `time`.
    fn sleep(time: Duration);

    /// Notes that the thread has found its lock taken: what follows is waiting, not
    /// the uncontended path. A pause implies it.
    #[inline(always)]
    fn contended() {}

    /// A monotonic clock, in nanoseconds.
    fn now() -> u64;

    /// The kernel's number for the CPU that the thread is on.
    fn current_cpu() -> usize;

    fn fence(order: Ordering);

    /// Lets another thread have the CPU.
    fn yield_now();

    /// How long one pause takes.
    fn pause_ns() -> f64;

    /// How many pauses take about `ns`.
    fn pauses_in(ns: u32) -> u32 {
        (f64::from(ns) / Self::pause_ns()).round() as u32
    }

    /// Pauses `pauses` times, whatever happens meanwhile.
    fn back_off(pauses: u32);

    /// Keeps the CPU busy for the length of `work`, or sleeps if it is a sleep.
    fn work(work: Work);

    /// Blocks if `word` is `expected`, until a wake. It may also return for no reason.
    fn futex_wait(word: &Self::U32, expected: u32);

    /// Wakes up to `count` of the threads that wait on `word`.
    fn futex_wake(word: &Self::U32, count: u32);

    /// Pauses once, in a loop that can get no further while both words are as seen.
    fn pause_while_both(first: (&Self::U32, u32), second: (&Self::U32, u32));

    /// Zeroes the low byte with `Release`, by a plain store where the machine has one.
    #[inline(always)]
    fn clear_low_byte(word: &Self::U32) {
        word.fetch_and(!0xFF, Ordering::Release);
    }

    /// Sets `part` of `word` to `value` with `Relaxed`, by a plain store where the machine has one.
    #[inline(always)]
    fn store_part(word: &Self::U32, part: Subword, value: u16) {
        part.replace(word, value, Ordering::Relaxed);
    }

    /// Exchanges the upper half of `word` with `AcqRel`, in one step where the machine can.
    #[inline(always)]
    fn swap_high_half(word: &Self::U32, value: u16) -> u16 {
        Subword::HighHalf.replace(word, value, Ordering::AcqRel)
    }

    /// Notes a read of the [`Fixed`](super::Fixed) value at `address`.
    #[inline(always)]
    fn read_fixed(_address: usize) {}

    /// Starts to fetch the line of `word`, ready to be written.
    #[inline(always)]
    fn prefetch_for_write(_word: &Self::U32) {}
}

/// A byte or a half of a 32-bit word, counted from its least significant end.
#[derive(Clone, Copy)]
pub enum Subword {
    LowByte,
    SecondByte,
    LowHalf,
    HighHalf,
}

impl Subword {
    /// `word` with this part set to `value`, and the value that the part had.
    #[inline(always)]
    pub fn set_in(self, word: u32, value: u16) -> (u32, u16) {
        let (mask, shift) = match self {
            Subword::LowByte => (0xFF, 0),
            Subword::SecondByte => (0xFF, 8),
            Subword::LowHalf => (0xFFFF, 0),
            Subword::HighHalf => (0xFFFF, 16),
        };
        (word & !(mask << shift) | u32::from(value) << shift, (word >> shift & mask) as u16)
    }

    /// Exchanges this part of `word` by updating the whole of it.
    #[inline(always)]
    fn replace(self, word: &impl Atomic<u32>, value: u16, order: Ordering) -> u16 {
        // Relaxed, on both reads: each only feeds the next attempt.
        let mut seen = word.load(Ordering::Relaxed);
        loop {
            let (new, old) = self.set_in(seen, value);
            match word.compare_exchange(seen, new, order, Ordering::Relaxed) {
                Ok(_) => return old,
                Err(now) => seen = now,
            }
        }
    }
}

/// An atomic integer. The methods that std's atomics have mean the same here.
pub trait Atomic<T: Copy>: Fields + Send + Sync + 'static {
    fn new(value: T) -> Self;
    fn load(&self, order: Ordering) -> T;
    fn store(&self, value: T, order: Ordering);
    fn swap(&self, value: T, order: Ordering) -> T;
    fn compare_exchange(
        &self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T>;
    fn fetch_add(&self, value: T, order: Ordering) -> T;
    fn fetch_sub(&self, value: T, order: Ordering) -> T;
    fn fetch_or(&self, value: T, order: Ordering) -> T;
    fn fetch_and(&self, value: T, order: Ordering) -> T;

    /// Pauses once, in a loop that can get no further while this word is `seen`.
    /// Every spin goes through here: a model blocks the thread instead.
    fn pause_while(&self, seen: T);

    /// Pauses `pauses` times, in a loop that can get no further while this word is `seen`.
    #[inline(always)]
    fn back_off_while<M: Memory>(&self, _seen: T, pauses: u32) {
        M::back_off(pauses);
    }

    /// Pauses once while this word is `seen`, in a loop that counts its turns towards a sleep that
    /// nobody need end.
    #[inline(always)]
    fn pause_counted(&self, seen: T) {
        self.pause_while(seen);
    }

    /// Spins, only reading, until the value satisfies `ready`, and returns it.
    #[inline(always)]
    fn wait_until(&self, order: Ordering, ready: impl Fn(T) -> bool) -> T {
        loop {
            let value = self.load(order);
            if ready(value) {
                return value;
            }
            self.pause_while(value);
        }
    }
}

/// Data that needs a lock. A race is a bug, which loom reports; on the real machine
/// it gives a wrong value for an invariant to catch, never undefined behaviour.
pub trait Cell: Fields + Send + Sync + 'static {
    fn new(value: u64) -> Self;
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

/// A counting semaphore. A post happens before the wait that consumes it.
pub trait Semaphore: Fields + Send + Sync + 'static {
    /// Blocks until the count is positive, and decrements it.
    fn wait(&self);
    /// Increments the count.
    fn post(&self);
}

/// Reads `word` at most `turns` times, pausing in between, until it is `ready`.
#[inline(always)]
pub fn spin_briefly<M: Memory>(
    word: &M::U32,
    order: Ordering,
    turns: u32,
    ready: impl Fn(u32) -> bool,
) -> Option<u32> {
    for _ in 0..if M::limit(turns) < turns { 1 } else { turns } {
        match word.load(order) {
            value if ready(value) => return Some(value),
            _ => M::back_off(1),
        }
    }
    None
}
