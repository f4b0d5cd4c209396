//! The work that a point's operations were given, as it really took.

use super::series::Series;
use crate::plan::Point;
use contend_results::{Bounded, Record};
use contend_round::observed::Observed;
use contend_round::shape::Shape;
use contend_round::{HELD_ASLEEP_NS, HELD_BUSY_NS};

/// Work is timed apart from the slices, and may be off by this share in them.
const LEAST_ERROR: f64 = 0.01;

/// How many times its usual length busy work took on average, with interrupts, in the rounds of `throughput`.
pub(super) fn stretch(throughput: &Series) -> Bounded {
    let stretches =
        throughput.rounds.iter().map(|(round, _)| (round.work_stretch.unwrap_or(1.0), 1.0));
    Bounded::mean_of(stretches)
}

/// Nanoseconds of work for each operation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Given {
    /// The part that keeps a CPU busy.
    pub busy_ns: f64,
    /// The part that is spent in a blocking call.
    pub blocked_ns: f64,
}

/// What the operations of some slices did besides using the contender.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct GivenWork {
    /// Between operations, with any wait for a request.
    pub think: Given,
    /// Inside the lock, with any flush.
    pub hold: Given,
    /// The part of the busy think that is spinning until the next request.
    pub idle_ns: f64,
    /// The share by which these times may be off.
    pub error: f64,
}

impl GivenWork {
    /// The work in `series`, in which a thread spent `op_ns` on each operation. `record` has
    /// what the parameters took in the `throughput` slices.
    pub fn of(
        point: &Point,
        record: &Record,
        throughput: &Series,
        series: &Series,
        op_ns: f64,
    ) -> Self {
        let Observed { tallies, overruns, served, .. } = series.observed();
        let (achieved, shapes) = (&record.observed.achieved, point.shapes_of(record));
        let usual_overrun_ns = throughput.observed().overruns.mean_ns();
        let stretch = stretch(throughput);
        let error = stretch.high.map_or(0.0, |high| high - stretch.value).hypot(LEAST_ERROR);
        let parameter = |name: &str| {
            let slept_ns = |overrun_ns: f64| {
                let each = |shape: &Shape| shape.asleep_ns() + shape.asleep_share() * overrun_ns;
                shapes.get(name).map_or(0.0, each)
            };
            let took_ns = achieved.get(name).copied().flatten().unwrap_or(0.0);
            Given {
                busy_ns: (took_ns - slept_ns(usual_overrun_ns)).max(0.0),
                blocked_ns: slept_ns(overruns.mean_ns()),
            }
        };
        let (mut think, mut hold) = (parameter("think"), parameter("hold"));
        let tallied = |name| tallies.get(name).map_or(0.0, |&ns| ns as f64 / series.ops().max(1.0));
        hold.busy_ns += tallied(HELD_BUSY_NS);
        hold.blocked_ns += tallied(HELD_ASLEEP_NS);
        let idle_ns = op_ns * served.idle_share();
        let spun_ns = if point.offer.is_some_and(|offer| offer.asleep) { 0.0 } else { idle_ns };
        think.busy_ns += spun_ns;
        think.blocked_ns += idle_ns - spun_ns;
        GivenWork { think, hold, idle_ns: spun_ns, error }
    }

    /// All the work that keeps a CPU busy, without the spinning of a worker that has none.
    pub fn busy_ns(&self) -> f64 {
        self.think.busy_ns + self.hold.busy_ns - self.idle_ns
    }
}
