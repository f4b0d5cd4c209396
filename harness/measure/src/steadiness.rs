//! Tells from a contender's long slices whether its ordinary ones show its steady state.
//!
//! A long slice follows the ordinary ones in some rounds, and counts like them. The host's noise
//! can make it disagree with them, so only a disagreement that repeats is the contender's own.
//!
//! At the start and in every 32nd round, each contender also has a *long slice*, with a warm-up of
//! 60 ms and a window of 100 ms, or more if its others are long. Its operations count, but its
//! round weighs no more than another, since it had only one round's luck. Long slices are left out
//! if they would take over a quarter of the time that remains.
//!
//! A contender is *steady* if that slice is within 3% of its others, beyond what lost time
//! explains. If not, it has another in each round, until they agree on average, one points the
//! other way, or the disagreement has repeated. That takes at least four in the same direction,
//! whose mean is clear by Student's t.
//!
//! The point then starts again, with one long slice a round for every contender, and a warm-up that
//! varies at random. A still longer slice checks the result. If twelve such rounds would not fit,
//! or the rate keeps moving, the contender is *unsteady*. It keeps its figures, but has no verdict.

use contend_results::stats::{mean_and_variance, student};
use contend_round::slice::Slice;

/// Rates agree within this log ratio, as contenders are the same within it.
const TOLERANCE: f64 = 0.03;
/// A disagreement must repeat so many times, and be alike each time.
const LEAST_REPEATS: usize = 4;

/// What one contender's long slices have said of its ordinary ones.
#[derive(Clone, Debug, Default)]
pub(super) struct Steadiness {
    /// Whether its rate had settled in those, if that is known.
    pub steady: Option<bool>,
    /// The log ratio of each latest long slice to the ordinary ones, while they disagree in one direction.
    gaps: Vec<f64>,
}

/// The logarithm of the rate while there was work in `slices`, and the most that lost time took from it.
fn log_rate<'a>(slices: impl Iterator<Item = &'a Slice>) -> (f64, f64) {
    let (mut ops, mut busy_ns, mut lost_ns) = (0.0, 1.0, 0.0);
    for slice in slices {
        ops += slice.total().ops as f64;
        busy_ns += slice.window_ns * (1.0 - slice.observed.served.idle_share());
        lost_ns += slice.lost_ns;
    }
    ((ops.max(1.0) / busy_ns).ln(), lost_ns / busy_ns)
}

impl Steadiness {
    /// Takes in a `long` slice, and the `ordinary` ones of its round.
    pub fn compare<'a>(&mut self, long: &'a Slice, ordinary: impl Iterator<Item = &'a Slice>) {
        let ((long, long_lost), (usual, usual_lost)) =
            (log_rate([long].into_iter()), log_rate(ordinary));
        // Only what lost time cannot explain is a gap.
        let gap = (long - usual + long_lost).min(0.0) + (long - usual - usual_lost).max(0.0);
        self.gaps.push(gap);
        if gap * self.gaps[0] <= 0.0 || mean_and_variance(&self.gaps).0.abs() <= TOLERANCE {
            self.gaps.clear();
            self.steady = Some(true);
        }
        if self.is_moving() {
            self.steady = Some(false);
        }
    }

    /// Whether its long slices have disagreed too often and too alike for chance.
    pub fn is_moving(&self) -> bool {
        let (count, (mean, variance)) = (self.gaps.len(), mean_and_variance(&self.gaps));
        let is_clear = |t: f64| mean.abs() > t * variance.sqrt();
        count >= LEAST_REPEATS && student(count as f64 - 1.0, 0.01).is_some_and(is_clear)
    }

    /// Whether its last long slice disagreed, or it has had none.
    pub fn is_in_doubt(&self) -> bool {
        self.steady != Some(true) || !self.gaps.is_empty()
    }

    /// Starts again with longer slices. One that was moving is unsteady until still longer ones agree with those.
    pub fn restart(&mut self) {
        self.gaps.clear();
    }
}
