//! How fast each contender of a point was, and what follows from that.

use super::costs;
use super::series::Series;
use crate::counted::{Counted, lost_share};
use crate::plan::Point;
use crate::plan::timing::collapsed;
use crate::protocol::Failure;
use crate::queueing::{Backlog, settling_ns};
use contend_results::input::format_duration;
use contend_results::verdicts::judge_at_look;
use contend_results::{OtherDistance, Rate, Record, Status, Throughput, Verdict, median, stats};
use contend_round::orders::{Lengths, Pass};
use contend_round::slice::Slice;

/// A window is planned to hold a hundred operations. With fewer than this, and each of them slower
/// than [`SLOW_OPERATION_NS`], the plan has misjudged the workload.
const LEAST_OPS_IN_WINDOW: f64 = 10.0;
/// Longer than the scheduler would keep a worker from its CPU.
const SLOW_OPERATION_NS: f64 = 100e6;

/// A point, and what is known of each entrant besides its slices.
pub(crate) struct Measured<'a> {
    pub point: &'a Point<'a>,
    pub failures: &'a [Failure],
    pub lengths: Lengths,
    pub steady: Vec<Option<bool>>,
    /// How long the point has taken.
    pub spent_ns: f64,
}

/// The point's results with their throughput and verdicts, at a look that has `error_share`.
pub(crate) fn verdicts(measured: &Measured, counted: &Counted, error_share: f64) -> Vec<Record> {
    let mut records = measured.point.planned();
    for (index, record) in records.iter_mut().enumerate() {
        let series = Series::new(counted, index, Pass::Throughput);
        if let Some(failure) = measured.failures.iter().find(|failure| failure.contender == index) {
            (record.status, record.reason) = (failure.status, Some(failure.reason.clone()));
        } else if let Some(reason) = too_few_operations(measured.point, &series) {
            (record.status, record.reason) = (Status::Stalled, Some(reason));
        } else {
            record.status = Status::Ok;
            let (Lengths { warm_ns, window_ns }, mut steady) =
                (measured.lengths, measured.steady[index]);
            if let Some(offer) = measured.point.offer {
                let slices: Vec<_> = series.all().collect();
                let backlog = Backlog::of(&slices, offer.per_sec);
                record.load.saturated = backlog == Backlog::Growing;
                let has_settled = settling_ns(measured.point, offer.per_sec, &slices)
                    <= 1.5 * (warm_ns + window_ns);
                if backlog == Backlog::Doubtful || !(has_settled || record.load.saturated) {
                    steady = Some(false);
                }
            }
            record.throughput = Throughput {
                steady,
                warm_ns: Some(warm_ns),
                window_ns: Some(window_ns),
                point_ns: Some(measured.spent_ns),
                core_distance_ns: counted.distance_ns,
                set_aside: Some(counted.set_aside(index)),
                lost_share: lost_to_others(&series, counted.disturbed),
                disturbed: counted.disturbed,
                ..figures(measured.point, &series)
            };
        }
    }
    let costs: Vec<_> =
        (0..records.len()).map(|index| costs::of(measured.point, counted, index)).collect();
    judge_at_look(&mut records, &costs, error_share);
    records
}

/// Gives `records` their figures at each further distance. The point's error rate is spent on its
/// usual one, so these have intervals but no verdicts.
pub(super) fn add_other_distances(records: &mut [Record], measured: &Measured, counted: &Counted) {
    for other in &counted.elsewhere {
        for (record, there) in records.iter_mut().zip(verdicts(measured, other, 1.0)) {
            let (Some(rate), Some(core_distance_ns), Status::Ok) =
                (there.throughput.ops_per_sec, other.distance_ns, record.status)
            else {
                continue;
            };
            let mut vs_baseline = there.standing.vs_baseline;
            vs_baseline.iter_mut().for_each(|versus| versus.verdict = Verdict::Unclear);
            let (rounds, ops_per_sec) = (other.rounds.len(), rate.value());
            record.throughput.other_distances.push(OtherDistance {
                core_distance_ns,
                rounds,
                ops_per_sec,
                vs_baseline,
            });
        }
    }
}

/// How much of one CPU's time the workers lost: in all of `series` or, if that `is_disturbed`, in its worst round.
fn lost_to_others(series: &Series, is_disturbed: bool) -> Option<f64> {
    let rounds = series.rounds.iter();
    match is_disturbed {
        true => rounds
            .map(|(round, slices)| round.others_share.max(lost_share(slices.iter().copied())))
            .reduce(f64::max),
        false => median(rounds.map(|(round, _)| round.others_share))
            .map(|share| share.max(lost_share(series.all()))),
    }
}

fn too_few_operations(point: &Point, series: &Series) -> Option<String> {
    // Workers that stall in step can finish a burst inside a window, and show their pace only in its drain.
    let timed_ns = series.all().map(|slice| slice.window_ns + slice.drain_ns).sum::<f64>();
    let ops = series.ops();
    let few = ops < LEAST_OPS_IN_WINDOW * series.all().count() as f64;
    if point.timing.crowded || !few || timed_ns < ops * SLOW_OPERATION_NS {
        return None;
    }
    let window_ns = 100.0 * timed_ns / ops.max(1.0);
    Some(format!(
        "only {ops} operations ended in {:.1} s, which is too few to time; a window would need about {}: \
         raise --time, or shorten the work",
        timed_ns / 1e9,
        format_duration((window_ns / 1e9).ceil() * 1e9)
    ))
}

fn figures(point: &Point, series: &Series) -> Throughput {
    let mut rounds = series.by_round(|done| done.ops);
    if point.timing.crowded {
        // Workers that share a CPU cannot tell what they lost, which is not to have lost nothing.
        rounds.iter_mut().for_each(|round| round.lost_ns.clear());
    }
    let ops_per_sec = Rate::of(&rounds);
    let typical = ops_per_sec.map_or(0.0, |rate| rate.median);
    let total_ops = series.ops().max(1.0);
    let share_of = |thread: usize| {
        series.all().map(|slice| slice.done[thread].ops).sum::<u64>() as f64 / total_ops
    };
    let shares: Vec<_> = (0..point.threads()).map(share_of).collect();
    // Slice by slice: a lock that starves another thread each time is fair only on average.
    let fairness = |slice: &Slice| {
        stats::fairness(&slice.done.iter().map(|done| done.ops as f64).collect::<Vec<_>>())
    };
    // Threads take turns at some locks, which a short window would mistake for starving.
    let has_long = series.all().any(|slice| slice.is_long);
    let longest = series.all().filter(|slice| slice.is_long == has_long);
    Throughput {
        ops_per_sec,
        collapsed: point.offer.is_none()
            && point.timing.crowded
            && collapsed(point.pace(), typical),
        ops_by_thread: Some(shares.iter().map(|share| typical * share).collect()),
        // Under an offered rate, the threads' shares are those of their arrivals.
        fairness: median(longest.filter_map(fairness)).filter(|_| point.offer.is_none()),
        drain_ns: series.all().map(|slice| slice.drain_ns).reduce(f64::max),
        rounds,
        ..Throughput::default()
    }
}
