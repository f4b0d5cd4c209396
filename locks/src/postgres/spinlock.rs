//! PostgreSQL's spinlock: one test-and-set, and then `s_lock`, which spins for a
//! while and sleeps for a random, growing time.
//!
//! Guarantees: mutual exclusion, in no order. Nobody queues or wakes a sleeper.
//! Costs: a waiter that gives up spinning is away for a millisecond or more. That
//! keeps throughput high, even with more threads than CPUs, and makes the tail long.

use crate::memory::{Atomic, Context, Memory, fields};
use crate::wait_stats::WaitStats;
use contend_round::Knob;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const SPINS_PER_DELAY: Knob = Knob::count(
    "spins_per_delay",
    100,
    1..=MOST_SPINS,
    "spins before a sleep, at first; it then adapts between the next two",
)
.between(&MIN_SPINS_PER_DELAY, &MAX_SPINS_PER_DELAY);
const MIN_SPINS_PER_DELAY: Knob =
    Knob::count("min_spins_per_delay", 10, 1..=MOST_SPINS, "the fewest spins before a sleep")
        .at_most(&MAX_SPINS_PER_DELAY);
const MAX_SPINS_PER_DELAY: Knob =
    Knob::count("max_spins_per_delay", 1000, 1..=MOST_SPINS, "the most spins before a sleep");
const MIN_DELAY: Knob =
    Knob::duration("min_delay", 1_000_000, 1000, "the first sleep").at_most(&MAX_DELAY);
const MAX_DELAY: Knob = Knob::duration(
    "max_delay",
    1_000_000_000,
    1000,
    "the longest sleep, after which they start again",
);
const NUM_DELAYS: Knob = Knob::count(
    "num_delays",
    1000,
    1..=1_000_000_000,
    "sleeps after which the lock counts as stuck",
);
const MOST_SPINS: u32 = 100_000_000;

/// The constants of `s_lock.c`, which every [`Spinner`] reads.
pub const SPIN_KNOBS: [Knob; 6] =
    [SPINS_PER_DELAY, MIN_SPINS_PER_DELAY, MAX_SPINS_PER_DELAY, MIN_DELAY, MAX_DELAY, NUM_DELAYS];

#[cfg(target_arch = "x86_64")]
type Word<M> = <M as Memory>::U8;
#[cfg(not(target_arch = "x86_64"))]
type Word<M> = <M as Memory>::U32;

/// A `slock_t`, as the server's `RELEASE` takes it.
pub struct SpinLock<M: Memory, const RELEASE: u32 = 15> {
    held: Word<M>,
}

fields!([M: Memory, const RELEASE: u32] SpinLock<M, RELEASE>: ; held);

impl<M: Memory, const RELEASE: u32> SpinLock<M, RELEASE> {
    /// Whether a waiter reads before it swaps. On arm64 that came only in release 18.
    const TEST_FIRST: bool = RELEASE >= 18 || !cfg!(target_arch = "aarch64");

    pub fn unlocked() -> Self {
        SpinLock { held: Atomic::new(0) }
    }

    /// Runs `section` between `SpinLockAcquire` and `SpinLockRelease`.
    #[inline(always)]
    pub fn hold<R>(&self, spinner: &mut Spinner, section: impl FnOnce() -> R) -> R {
        self.acquire(spinner);
        let result = section();
        self.release();
        result
    }

    #[inline(always)]
    pub(crate) fn acquire(&self, spinner: &mut Spinner) {
        if !self.try_acquire() {
            self.s_lock(spinner);
        }
    }

    #[inline(always)]
    pub(crate) fn release(&self) {
        // Release: publishes the critical section to the next holder.
        self.held.store(0, Release);
    }

    #[inline(always)]
    pub(crate) fn try_acquire(&self) -> bool {
        // Acquire: pairs with `release`.
        self.held.swap(1, Acquire) == 0
    }

    #[cold]
    #[inline(never)]
    fn s_lock(&self, spinner: &mut Spinner) {
        M::contended();
        let mut delay = SpinDelay::default();
        // Relaxed: only a hint that a swap would fail.
        while (Self::TEST_FIRST && self.held.load(Relaxed) != 0) || !self.try_acquire() {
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
    /// The least and the most that `spins_per_delay` may be.
    spin_bounds: (u32, u32),
    /// The first sleep and the longest, in microseconds.
    delay_bounds_us: (u64, u64),
    most_delays: u32,
    rng: fastrand::Rng,
    pub stats: WaitStats,
}

impl Spinner {
    pub fn new(context: &Context) -> Self {
        Self::tuned(|knob| context.knob(knob), !context.seed)
    }

    fn tuned(value: impl Fn(&Knob) -> u32, seed: u64) -> Self {
        let (least, most) = (value(&MIN_SPINS_PER_DELAY), value(&MAX_SPINS_PER_DELAY));
        let microseconds = |knob| u64::from(value(knob) / 1000);
        Spinner {
            spins_per_delay: value(&SPINS_PER_DELAY).clamp(least, most),
            spin_bounds: (least, most),
            delay_bounds_us: (microseconds(&MIN_DELAY), microseconds(&MAX_DELAY)),
            most_delays: value(&NUM_DELAYS),
            rng: fastrand::Rng::with_seed(seed),
            stats: WaitStats::default(),
        }
    }
}

/// The state of one wait.
#[derive(Default)]
pub struct SpinDelay {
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
        assert!(self.delays <= spinner.most_delays, "stuck spinlock: PostgreSQL would PANIC here");
        let (first_us, longest_us) = spinner.delay_bounds_us;
        let sleep_us = self.delay_us.max(first_us);
        self.delay_us = sleep_us + (sleep_us as f64 * spinner.rng.f64()).round() as u64;
        if self.delay_us > longest_us {
            self.delay_us = first_us;
        }
        Duration::from_micros(sleep_us)
    }

    /// `finish_spin_delay`.
    #[inline(always)]
    pub fn finish(self, spinner: &mut Spinner) {
        spinner.stats.spins += u64::from(self.spins);
        spinner.spins_per_delay = match self.delays {
            0 => (spinner.spins_per_delay + 100).min(spinner.spin_bounds.1),
            _ => (spinner.spins_per_delay - 1).max(spinner.spin_bounds.0),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spinner(spins_per_delay: u32) -> Spinner {
        Spinner { spins_per_delay, ..Spinner::tuned(|knob| knob.default, 5) }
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
    fn tuned_bounds_replace_the_servers() {
        let value = |knob: &Knob| match knob.name {
            "max_spins_per_delay" => 50,
            "min_delay" | "max_delay" => 20_000,
            _ => knob.default,
        };
        let (mut delay, mut spinner) = (SpinDelay::default(), Spinner::tuned(value, 5));
        assert!((0..100).all(|_| delay.next_sleep(&mut spinner).as_micros() == 20));
        SpinDelay::default().finish(&mut spinner);
        assert_eq!(spinner.spins_per_delay, 50);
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
