//! The cached clock that a catalog cache stamps its entries with, and the real timers that advance it.

use contend_locks::memory::{Memory, Native};
use contend_round::timer::{ThreadTimer, catch};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// One statement in so many has its timer calls timed.
const TIMED_ONE_IN: u64 = 8;
/// Calls that took longer than this were preempted.
const LONGEST_CALLS_NS: u64 = 100_000;

/// When the clock is read, besides at the start of each statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Ticks {
    Never,
    /// By a timer that is set for each statement.
    InStatement,
    /// By one that runs all the time.
    Periodically,
}

thread_local! {
    static NOW: AtomicU64 = const { AtomicU64::new(0) };
}

// Relaxed throughout: only its own thread and that thread's handler use it.
fn read_clock() {
    NOW.with(|now| now.store(Native::now(), Relaxed));
}

extern "C" fn on_alarm(_: libc::c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
    read_clock();
}

/// One backend's clock. It stands still between its contender's slices.
pub struct Clock {
    ticks: Ticks,
    period: Duration,
    timer: Option<ThreadTimer>,
    /// What to take from the real time; or while it stands still, how long it has run.
    offset: u64,
    /// What it showed when it was stopped.
    shown: u64,
    statements: u64,
    /// An estimate of the time spent in setting timers so far.
    pub kernel_ns: u64,
}

impl Clock {
    /// The patch's timer runs at a tenth of the age for pruning.
    pub fn new(ticks: Ticks, prune_age: Duration) -> Self {
        Clock {
            ticks,
            period: (prune_age / 10).max(Duration::from_micros(100)),
            timer: None,
            offset: 0,
            shown: 0,
            statements: 0,
            kernel_ns: 0,
        }
    }

    /// Starts or stops it, on the backend's thread.
    pub fn switch(&mut self, on: bool) {
        // Resuming is no reason to advance it, or a long statement would not freeze it.
        self.shown = if on { self.shown } else { self.now() };
        self.offset = Native::now().wrapping_sub(self.offset);
        NOW.with(|now| now.store(self.shown.wrapping_add(self.offset), Relaxed));
        self.timer = (on && self.ticks != Ticks::Never).then(|| {
            // SAFETY: the handler reads a clock that was initialised just above, and stores to an atomic.
            let timer = unsafe { catch(libc::SIGALRM, on_alarm) }
                .and_then(|()| ThreadTimer::new(libc::SIGALRM));
            timer.unwrap_or_else(|error| panic!("cannot make a timer: {error}"))
        });
        self.timer.iter().for_each(|timer| timer.set(self.period, self.period));
    }

    /// Ends one statement and begins the next. Every backend reads the time for that.
    #[inline(always)]
    pub fn next_statement(&mut self) {
        read_clock();
        if let (Ticks::InStatement, Some(timer)) = (self.ticks, &self.timer) {
            let began = NOW.with(|now| now.load(Relaxed));
            timer.set(Duration::ZERO, Duration::ZERO);
            timer.set(self.period, self.period);
            self.statements += 1;
            if self.statements.is_multiple_of(TIMED_ONE_IN) {
                let took_ns = Native::now().saturating_sub(began);
                self.kernel_ns +=
                    if took_ns < LONGEST_CALLS_NS { TIMED_ONE_IN * took_ns } else { 0 };
            }
        }
    }

    #[inline(always)]
    pub fn now(&self) -> u64 {
        NOW.with(|now| now.load(Relaxed)).wrapping_sub(self.offset)
    }
}
