//! A suite's own figures, from its workload's tallies, levels and histograms.

use super::series::Series;
use crate::counted::CountedRound;
use crate::plan::Point;
use contend_results::{LEAST_ROUNDS, Record, median};
use contend_round::Per;
use std::collections::BTreeMap;

/// `audited` is the pass whose probe [`AUDITS`](contend_round::Probe::AUDITS).
pub(super) fn add_metrics(
    record: &mut Record,
    point: &Point,
    throughput: &Series,
    audited: &Series,
) {
    let rounds = || throughput.rounds.iter().map(|(round, _)| round);
    let overrun_ns = throughput.observed().overruns.mean_ns();
    let slowing = slowing(throughput) * super::work::stretch(throughput).value;
    let shapes = point.shapes_of(record);
    for name in rounds().take(1).flat_map(|round| round.achieved.keys()) {
        // A round times the point's work, of which a remedy has more or less.
        let means = shapes
            .get(name)
            .zip(point.shapes.get(name))
            .map(|(own, usual)| (own.mean_ns(), usual.mean_ns()));
        let more_ns = means.map_or(0.0, |(own, usual)| own - usual);
        let timed =
            rounds().filter_map(|round| Some(((*round.achieved.get(name)?)? + more_ns).max(0.0)));
        let (asleep_ns, late_ns) = (shapes.get(name))
            .map_or((0.0, 0.0), |shape| (shape.asleep_ns(), shape.asleep_share() * overrun_ns));
        let in_slices = |ns: f64| (ns - asleep_ns) * slowing + asleep_ns + late_ns;
        record.observed.achieved.insert(name.clone(), median(timed).map(in_slices));
    }
    record.observed.histograms = throughput.observed().histograms;
    let (tallies, audited) = (throughput.tallies(), audited.tallies());
    let tally = |tallies: &BTreeMap<String, f64>, name: &str| tallies.get(name).copied();
    let metered_ops = throughput.all().map(|slice| slice.metered.ops).sum();
    let quotient =
        |count: Option<f64>, all: Option<f64>| Some(count? / all.filter(|&all| all > 0.0)?);
    for metric in point.suite.metrics {
        let levels = throughput
            .rounds
            .iter()
            .filter_map(|(_, slices)| slices.last()?.levels.get(metric.tally));
        let (level, total) = (median(levels.copied()), tally(&tallies, metric.tally));
        if level.is_none() && total.is_none() {
            continue;
        }
        let value = match metric.per {
            Per::Level => level,
            Per::Op => quotient(total, Some(metered_ops)),
            Per::Second => quotient(total, Some(throughput.timed_ns() / 1e9)),
            Per::Tally(other) => quotient(total, tally(&tallies, other)),
            Per::Audited(other) => quotient(tally(&audited, metric.tally), tally(&audited, other)),
        };
        let figures = if point.params.0.contains_key(metric.name) {
            &mut record.observed.achieved
        } else {
            &mut record.observed.metrics
        };
        figures.insert(metric.name.into(), value);
    }
}

/// How many times longer busy work took in `throughput` than with every worker busy, if that is clear.
/// Under a lock that sleeps, a CPU may get more turbo, or be slow to leave a low frequency.
fn slowing(throughput: &Series) -> f64 {
    /// A smaller change than this cannot be told from the noise of so short a timing.
    const CLEAR: f64 = 0.04;
    let of_round = |(round, slices): &CountedRound| {
        let paces = slices.iter().flat_map(|slice| slice.observed.paces.iter().copied());
        Some(median(paces)? / round.busy_pace?)
    };
    let rounds: Vec<_> = throughput.rounds.iter().filter_map(of_round).collect();
    let is_clear = |slowing: &f64| rounds.len() >= LEAST_ROUNDS && (slowing - 1.0).abs() > CLEAR;
    median(rounds.iter().copied()).filter(is_clear).unwrap_or(1.0)
}
