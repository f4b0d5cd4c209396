//! PostgreSQL's spinlock: one test-and-set, and then `s_lock`, which spins for a
//! while and sleeps for a random, growing time.
//!
//! Guarantees: mutual exclusion, in no order. Nobody queues or wakes a sleeper.
//! Costs: a waiter that gives up spinning is away for a millisecond or more. That
//! keeps throughput high, even with more threads than CPUs, and makes the tail long.

use crate::memory::{Atomic, Context, Memory, fields};
use crate::wait_stats::WaitStats;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const DEFAULT_SPINS_PER_DELAY: u32 = 100;
const MIN_SPINS_PER_DELAY: u32 = 10;
const MAX_SPINS_PER_DELAY: u32 = 1000;
const NUM_DELAYS: u32 = 1000;
const MIN_DELAY_US: u64 = 1000;
const MAX_DELAY_US: u64 = 1_000_000;

#[cfg(target_arch = "x86_64")]
type Word<M> = <M as Memory>::U8;
#[cfg(not(target_arch = "x86_64"))]
type Word<M> = <M as Memory>::U32;

/// Whether a waiter reads before it swaps. On arm64 that came only in release 18.
const TEST_FIRST: bool = !cfg!(target_arch = "aarch64");

/// A `slock_t`.
pub struct SpinLock<M: Memory> {
    held: Word<M>,
}

fields!(SpinLock:);

impl<M: Memory> SpinLock<M> {
    pub fn unlocked() -> Self {
        SpinLock { held: Atomic::new(0) }
    }

    /// Runs `section` between `SpinLockAcquire` and `SpinLockRelease`.
    #[inline(always)]
    pub fn hold<R>(&self, spinner: &mut Spinner, section: impl FnOnce() -> R) -> R {
        if !self.try_acquire() {
            self.s_lock(spinner);
        }
        let result = section();
        // Release: publishes the critical section to the next holder.
        self.held.store(0, Release);
        result
    }

    #[inline(always)]
    fn try_acquire(&self) -> bool {
        // Acquire: pairs with the release in `hold`.
        self.held.swap(1, Acquire) == 0
    }

    #[cold]
    #[inline(never)]
    fn s_lock(&self, spinner: &mut Spinner) {
        M::contended();
        let mut delay = SpinDelay::default();
        // Relaxed: only a hint that a swap would fail.
        while (TEST_FIRST && self.held.load(Relaxed) != 0) || !self.try_acquire() {
            self.held.pause_counted(1);
            delay.perform::<M>(spinner);
        }
        delay.finish(spinner);
    }
}

/// What a process remembers between spins.
pub struct Spinner {
    /// Rises while spinning succeeds, and falls while it ends in sleep.
    spins_per_delay: u32,
    rng: fastrand::Rng,
    pub stats: WaitStats,
}

impl Spinner {
    pub fn new(context: &Context) -> Self {
        Spinner {
            spins_per_delay: DEFAULT_SPINS_PER_DELAY,
            rng: fastrand::Rng::with_seed(!context.seed),
            stats: WaitStats::default(),
        }
    }
}

/// The state of one wait.
#[derive(Default)]
pub(super) struct SpinDelay {
    spins: u32,
    delays: u32,
    /// The next sleep; zero until there has been one.
    delay_us: u64,
}

impl SpinDelay {
    /// `perform_spin_delay`, after the caller's pause.
    #[inline(always)]
    pub fn perform<M: Memory>(&mut self, spinner: &mut Spinner) {
        self.spins += 1;
        if self.spins >= spinner.spins_per_delay {
            M::sleep(self.next_sleep(spinner));
        }
    }

    #[cold]
    fn next_sleep(&mut self, spinner: &mut Spinner) -> Duration {
        spinner.stats.spins += u64::from(std::mem::take(&mut self.spins));
        spinner.stats.delays += 1;
        self.delays += 1;
        assert!(self.delays <= NUM_DELAYS, "stuck spinlock: PostgreSQL would PANIC here");
        let sleep_us = self.delay_us.max(MIN_DELAY_US);
        self.delay_us = sleep_us + (sleep_us as f64 * spinner.rng.f64()).round() as u64;
        if self.delay_us > MAX_DELAY_US {
            self.delay_us = MIN_DELAY_US;
        }
        Duration::from_micros(sleep_us)
    }

    /// `finish_spin_delay`.
    #[inline(always)]
    pub fn finish(self, spinner: &mut Spinner) {
        spinner.stats.spins += u64::from(self.spins);
        spinner.spins_per_delay = match self.delays {
            0 => (spinner.spins_per_delay + 100).min(MAX_SPINS_PER_DELAY),
            _ => (spinner.spins_per_delay - 1).max(MIN_SPINS_PER_DELAY),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spinner(spins_per_delay: u32) -> Spinner {
        Spinner { spins_per_delay, rng: fastrand::Rng::with_seed(5), stats: WaitStats::default() }
    }

    #[test]
    fn sleeps_grow_at_most_twofold_from_a_millisecond_and_wrap_after_a_second() {
        let (mut delay, mut spinner) = (SpinDelay::default(), spinner(100));
        let sleeps: Vec<_> =
            (0..1000).map(|_| delay.next_sleep(&mut spinner).as_micros()).collect();
        assert_eq!(sleeps[0], 1000);
        for pair in sleeps.windows(2) {
            let wrapped = pair[1] == 1000 && pair[0] > 500_000;
            assert!(
                wrapped || (pair[0]..=1_000_000.min(2 * pair[0])).contains(&pair[1]),
                "{pair:?}"
            );
        }
        assert!(sleeps.iter().filter(|&&us| us == 1000).count() > 10);
    }

    #[test]
    #[should_panic(expected = "stuck spinlock")]
    fn a_thousand_sleeps_are_the_limit() {
        SpinDelay { delays: 1000, ..SpinDelay::default() }.next_sleep(&mut spinner(100));
    }

    #[test]
    fn spinning_adapts_within_its_bounds() {
        for (before, delays, after) in [(100, 0, 200), (950, 0, 1000), (100, 3, 99), (10, 1, 10)] {
            let mut spinner = spinner(before);
            SpinDelay { delays, ..SpinDelay::default() }.finish(&mut spinner);
            assert_eq!(spinner.spins_per_delay, after);
        }
    }
}
