//! Each contender's evidence for a goal other than throughput.

use super::series::Series;
use crate::counted::{Counted, CountedRound};
use crate::plan::Point;
use contend_results::Goal;
use contend_results::goal::{Cost, Tail};
use contend_round::distribution::Distribution;
use contend_round::metering::CPU_NS;
use contend_round::orders::Pass;
use contend_round::slice::Slice;

/// The cost of `contender` by the point's goal, if that is a cost and it could be measured.
pub(super) fn of(point: &Point, counted: &Counted, contender: usize) -> Option<Cost> {
    let series = |pass| Series::new(counted, contender, pass);
    match point.goal {
        Goal::Throughput => None,
        Goal::Cpu => cpu_time(&series(Pass::Throughput), point.offer.is_some()),
        Goal::P99 if point.offer.is_some() => Some(tail(&series(Pass::Throughput), |slice| {
            std::slice::from_ref(&slice.observed.served.latency)
        })),
        Goal::P99 => Some(tail(&series(Pass::Latency), |slice| &slice.observed.waits)),
    }
}

/// The CPU time of the workers and of any helper thread, for each operation. That of an `open_loop`
/// leaves out the wait for a request.
fn cpu_time(series: &Series, open_loop: bool) -> Option<Cost> {
    let of_round = |((_, slices), scale): (&CountedRound, f64)| {
        let (mut cpu_ns, mut ops) = (0.0, 0.0);
        for Slice { metered, observed, helper_ns_per_op, .. } in slices {
            let (own_ns, count) = match open_loop {
                true => (observed.served.cpu_ns, observed.served.requests as f64),
                false => ((*metered.counts.get(CPU_NS)?)?, metered.ops),
            };
            cpu_ns += own_ns + helper_ns_per_op * count;
            ops += count;
        }
        Some((cpu_ns / ops.max(1.0), scale * ops.max(1.0)))
    };
    series.rounds.iter().zip(series.scales()).map(of_round).collect::<Option<_>>().map(Cost::Mean)
}

fn tail(series: &Series, durations: fn(&Slice) -> &[Distribution]) -> Cost {
    let of_round = |slices: &[&Slice]| {
        let mut all = Distribution::default();
        slices.iter().flat_map(|slice| durations(slice)).for_each(|part| all.add(part));
        all.into_counts()
    };
    let rounds: Vec<_> = series.rounds.iter().map(|(_, slices)| of_round(slices)).collect();
    Cost::Percentile(Tail::of(&rounds))
}
