//! What a host does to busy work, which a calibration is too short to see.

use super::work::{Calibration, Work};
use contend_results::median;
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// The longest that a CPU's clock is expected to rise for. It is four half-lives of the load that
/// Linux's `schedutil` governor follows.
const LONGEST_RAMP_NS: f64 = 128e6;
/// Longer than any governor waits between two steps.
const PATIENCE_NS: f64 = 24e6;

/// How a host's CPUs treat a new thread that does busy work.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CpuHabits {
    /// How long it must be busy before its CPU's clock has risen.
    pub ramp_ns: f64,
    /// How many times longer its work takes on average than when nothing interrupts it.
    pub stretch: f64,
}

impl CpuHabits {
    /// For work whose exact length is no matter.
    pub const NONE: Self = CpuHabits { ramp_ns: 0.0, stretch: 1.0 };

    /// Watches the calling thread, which must be new.
    pub fn watch() -> Self {
        let start = Instant::now();
        let timing = || (Work::burst().time(), start.elapsed().as_nanos() as f64);
        let ramp_ns = ramp_ns(std::iter::repeat_with(timing));
        let calibration = Calibration::measure(Self::NONE.ramp_ns, Self::NONE.stretch);
        let stretch = median((0..9).filter_map(|_| calibration.stretch()));
        CpuHabits { ramp_ns, stretch: stretch.unwrap_or(1.0).max(1.0) }
    }

    /// The median of what `several` threads saw.
    pub(super) fn typical(several: &[Self]) -> Self {
        let middle = |figure: fn(&Self) -> f64| {
            median(several.iter().map(figure)).unwrap_or(figure(&Self::NONE))
        };
        CpuHabits { ramp_ns: middle(|one| one.ramp_ns), stretch: middle(|one| one.stretch) }
    }
}

/// The time to allow for a clock to rise, from `timings` of the same work and when each ended.
fn ramp_ns(timings: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut fastest_ns, mut risen_ns) = (f64::MAX, 0.0);
    for (took_ns, at_ns) in timings {
        if took_ns < 0.99 * fastest_ns {
            (fastest_ns, risen_ns) = (took_ns, at_ns);
        }
        if at_ns > LONGEST_RAMP_NS.min(risen_ns + PATIENCE_NS) {
            break;
        }
    }
    // Another thread may take longer than this one did.
    (1.5 * risen_ns + 1e6).min(LONGEST_RAMP_NS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_waits_for_a_clock_that_rises_and_not_for_one_that_falters_later() {
        let ramp_ms = |slowness: fn(f64) -> f64| {
            ramp_ns((1..).map(|ms| (slowness(ms.into()), 1e6 * f64::from(ms)))) / 1e6
        };
        // A new thread has half the load, which then nears 1 with a half-life of 32 ms. The
        // clock is 1.25 times the load, and so is at its highest from 42 ms on.
        let schedutil = |ms: f64| (0.8 / (1.0 - 0.5 * (-ms / 32.0).exp2())).max(1.0);
        assert!((42.0..70.0).contains(&ramp_ms(schedutil)));
        assert_eq!(ramp_ms(|ms| if (6.0..9.0).contains(&ms) { 1.2 } else { 1.0 }), 2.5);
    }
}
