//! Work that takes a chosen real time: a busy loop, or a sleep.

use super::scheduler::exact_cpu_time;
use super::sleep::sleep_as_work;
use contend_results::median;
use std::hint::black_box;
use std::time::Instant;

/// Steps in one timed burst: tens of microseconds, so that few bursts are interrupted.
pub(super) const BURST: u64 = 25_000;
/// Marks a [`Work`] whose other bits are nanoseconds to sleep.
const ASLEEP: u64 = 1 << 63;
/// Marks a [`Work`] that is a reader's hold in a recording.
const READ: u64 = 1 << 62;

/// A length of the dependent chain that stands for holding or thinking, or of a sleep.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    steps: u64,
}

impl Work {
    /// A [`BURST`] of busy work.
    pub(super) fn burst() -> Self {
        Work { steps: black_box(BURST) }
    }

    /// A sleep of `ns`.
    pub(super) fn sleep(ns: f64) -> Self {
        Work { steps: ASLEEP | ns.round() as u64 }
    }

    /// Its length in nanoseconds, if it is a sleep.
    pub(super) fn asleep_ns(self) -> Option<u64> {
        (self.steps & ASLEEP != 0).then(|| self.steps())
    }

    /// The same work, as a reader's if it `is_read`. A reader's is at least one step.
    pub(super) fn with_role(self, is_read: bool) -> Self {
        if is_read { Work { steps: self.steps.max(1) | READ } } else { self }
    }

    /// Whether a reader did it, in the recording that it is from.
    #[inline(always)]
    pub fn is_read(self) -> bool {
        self.steps & READ != 0
    }

    /// This busy work, cut off after so many `steps`.
    pub(super) fn at_most(self, steps: u64) -> Self {
        Work { steps: self.steps().min(steps) }
    }

    /// Whether it takes no time.
    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.steps == 0
    }

    /// Its length. Outside a round, a step stands for a nanosecond.
    pub fn steps(self) -> u64 {
        self.steps & !(ASLEEP | READ)
    }

    /// Does the work, overlapping neither what came before nor what comes after.
    #[inline(always)]
    pub fn run(self) {
        if !self.is_zero() {
            chain(self.steps);
        }
    }

    /// Times this busy work, which is at most a [`BURST`], on the calling thread.
    pub(super) fn time(self) -> f64 {
        let repeats = BURST.div_ceil(self.steps + 8);
        let burst = |_| {
            let start = Instant::now();
            (0..repeats).for_each(|_| self.run());
            start.elapsed().as_nanos() as f64
        };
        median((0..15).map(burst)).unwrap_or_default() / repeats as f64
    }
}

/// Each step waits for the multiplication before it, so the time depends on the
/// clock rate alone and hardly on a sibling thread. Out of line, because an inlined
/// copy runs at another speed under each lock.
#[inline(never)]
fn chain(steps: u64) {
    let steps = steps & !READ;
    if steps & ASLEEP != 0 {
        return sleep_as_work(steps & !ASLEEP);
    }
    let mut state = finish_earlier_instructions(steps);
    align_code();
    for _ in 0..steps {
        state = state.wrapping_mul(state).wrapping_add(1);
    }
    finish_earlier_instructions(state);
}

/// Starts nothing further until `value` and every earlier instruction have their results.
/// Without it a processor runs the lock's own instructions in the shadow of the chain:
/// an uncontended lock then appears to cost nothing. Stores are left to drain as usual.
#[inline(always)]
fn finish_earlier_instructions(mut value: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a barrier, which changes no register or memory.
    unsafe {
        std::arch::asm!("lfence /* {0} */", inout(reg) value, options(nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above. `isb` holds back what follows a branch until that is resolved.
    unsafe {
        std::arch::asm!("cbz {0}, 2f", "2: isb", inout(reg) value, options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        // SeqCst: the nearest portable thing, though it also waits for stores.
        black_box(&mut value);
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
    value
}

/// Puts the code that follows on a 64-byte boundary, so that its speed does not
/// depend on where the linker placed the function.
#[inline(always)]
pub(crate) fn align_code() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: in a code section the directive pads with no-ops.
    unsafe {
        std::arch::asm!(".p2align 6", options(nomem, nostack, preserves_flags));
    }
}

/// How long work takes on one CPU.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub(super) ns_per_step: f64,
    /// The call and its barriers.
    pub(super) fixed_ns: f64,
}

impl Calibration {
    /// For work that is not timed.
    pub const NOMINAL: Self = Calibration { ns_per_step: 1.0, fixed_ns: 0.0 };

    /// Measures the calling CPU, once its clock has had `ramp_ns` to rise. Interrupts lengthen its work by `stretch`.
    pub fn measure(ramp_ns: f64, stretch: f64) -> Self {
        let (long, short) = (Work::burst(), Work { steps: black_box(16) });
        let start = Instant::now();
        while (start.elapsed().as_nanos() as f64) < ramp_ns {
            long.run();
        }
        let ns_per_step = long.time().max(1.0) / BURST as f64;
        let fixed_ns = (short.time() - short.steps as f64 * ns_per_step).max(0.0);
        Calibration { ns_per_step: stretch * ns_per_step, fixed_ns: stretch * fixed_ns }
    }

    /// How many times its usual length busy work takes on average, in the calling thread's CPU time.
    /// The excess is interrupts, and time that a hypervisor takes without saying so.
    pub fn stretch(self) -> Option<f64> {
        const BURSTS: usize = 200;
        /// More than this is one stall in so short a trial.
        const MOST_STRETCH: f64 = 1.15;
        let work = self.work(10e3);
        let (cpu_before_ns, mut last) = (exact_cpu_time(), Instant::now());
        let burst = |_| {
            work.run();
            let began = std::mem::replace(&mut last, Instant::now());
            (last - began).as_nanos() as f64
        };
        let bursts: [f64; BURSTS] = std::array::from_fn(burst);
        let all_ns = (exact_cpu_time() - cpu_before_ns).min(bursts.iter().sum());
        Some((all_ns / BURSTS as f64 / median(bursts)?).min(MOST_STRETCH))
            .filter(|&stretch| stretch > 0.5)
    }

    /// How many times its calibrated length a few microseconds of work take now, which follows the
    /// calling CPU's frequency. It is the least of three, since an interrupt only ever adds to one.
    pub fn pace(self) -> f64 {
        let work = self.work(4e3);
        let burst = |_| {
            let start = Instant::now();
            work.run();
            start.elapsed().as_nanos() as f64
        };
        (0..3).map(burst).fold(f64::INFINITY, f64::min) / self.busy_ns(work)
    }

    /// How long the busy `work` should take.
    pub fn busy_ns(self, work: Work) -> f64 {
        if work.is_zero() { 0.0 } else { self.fixed_ns + work.steps() as f64 * self.ns_per_step }
    }

    /// The work that comes nearest to `ns`. Only zero is none at all.
    pub fn work(self, ns: f64) -> Work {
        let steps = ((ns - self.fixed_ns) / self.ns_per_step).round() as u64;
        Work { steps: steps.max(u64::from(ns > 0.0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_fill_what_the_fixed_cost_leaves() {
        let calibration = Calibration { ns_per_step: 2.0, fixed_ns: 10.0 };
        assert_eq!([0.0, 0.1, 50.0, 1e6].map(|ns| calibration.work(ns).steps), [0, 1, 20, 499_995]);
    }
}
