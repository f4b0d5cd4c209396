//! Turns the slices of a point into its results.

mod causes;
mod series;
pub(crate) mod shares;

use super::protocol::Slice;
use super::supervise::{Failure, Round};
use crate::plan::Point;
use crate::plan::catalog::Per;
use crate::plan::timing::{Pass, collapsed};
use crate::results::stats::{self, median};
use crate::results::verdicts::judge;
use crate::results::{EventNotes, Method, Record, RoleFigures, RoundFigures, Status};
use crate::round::distribution::Distribution;
use crate::round::observed::Observed;
use crate::round::workload::Role;
use series::Series;

/// What a summary needs to know of the host.
#[derive(Default)]
pub(crate) struct Setting<'a> {
    /// How many NUMA nodes it has.
    pub nodes: usize,
    pub events: &'a [EventNotes],
    pub sampling: Option<Method>,
}

/// The results of `point`, in the order of its entrants.
pub(crate) fn summarise(
    point: &Point,
    rounds: &[Round],
    failures: &[Failure],
    setting: &Setting,
) -> Vec<Record> {
    let mut records = point.planned();
    let series: Vec<_> =
        (0..records.len()).map(|index| Series::new(rounds, index, Pass::Throughput)).collect();
    for (index, record) in records.iter_mut().enumerate() {
        record.memory_node = if setting.nodes > 1 && !rounds.is_empty() {
            observed_node(rounds)
        } else {
            point.memory_node
        };
        if let Some(failure) = failures.iter().find(|failure| failure.contender == index) {
            (record.status, record.reason) = (failure.status, Some(failure.reason.clone()));
            continue;
        }
        record.status = Status::Ok;
        add_throughput(record, point, &series[index], rounds);
        add_waits(record, &series[index], &Series::new(rounds, index, Pass::Latency));
        add_metrics(
            record,
            point,
            &series[index],
            &Series::new(rounds, index, Pass::Handoffs),
            rounds,
        );
        causes::add_counters(record, rounds, index, setting.events);
        causes::add_shares(
            record,
            &series[index],
            &Series::new(rounds, index, Pass::Sampling),
            setting.sampling,
        );
        causes::add_handoffs(record, rounds, index);
    }
    causes::distrust_zeros(&mut records, setting.events);
    judge(&mut records);
    records
}

/// The one node that held the shared state in every round, if there was one.
fn observed_node(rounds: &[Round]) -> Option<usize> {
    let mut seen = rounds.iter().map(|round| round.conditions.memory_nodes.as_deref());
    let first = seen.next()??;
    (first.len() == 1 && seen.all(|nodes| nodes == Some(first))).then(|| first[0])
}

fn add_throughput(record: &mut Record, point: &Point, series: &Series, rounds: &[Round]) {
    record.throughput.ops_per_sec = series.estimate(|done| done.ops);
    let rate = record.throughput.ops_per_sec.map_or(0.0, |estimate| estimate.median);
    record.throughput.collapsed = point.timing.crowded() && collapsed(point.pace(), rate);

    let ops_of =
        |thread: usize| series.all().map(|slice| slice.done[thread].ops).sum::<u64>() as f64;
    let ops: Vec<_> = (0..record.threads).map(ops_of).collect();
    let total = ops.iter().sum::<f64>().max(1.0);
    record.throughput.ops_by_thread = Some(ops.iter().map(|ops| rate * ops / total).collect());
    // Slice by slice: a lock that starves another thread each time is fair only on average.
    let shares = |slice: &Slice| slice.done.iter().map(|done| done.ops as f64).collect::<Vec<_>>();
    record.throughput.fairness =
        median(series.all().filter_map(|slice| stats::fairness(&shares(slice))));

    let figures = |(slices, round): (Vec<f64>, &Round)| RoundFigures {
        ops_per_sec: slices.iter().sum::<f64>() / slices.len() as f64,
        timed_ns: None,
        slices,
        core_distance_ns: round.conditions.core_distance_ns,
    };
    record.throughput.rounds =
        series.rates(|done| done.ops).into_iter().zip(rounds).map(figures).collect();
}

fn add_waits(record: &mut Record, throughput: &Series, latency: &Series) {
    let waits = latency.observed().waits;
    record.observed.wait_ns = Distribution::percentiles(&waits);
    record.throughput.drain_ns =
        throughput.all().chain(latency.all()).map(|slice| slice.drain_ns).reduce(f64::max);
    if let Some([readers, writers]) = throughput.all().find_map(|slice| slice.roles.clone()) {
        let figures = |role: Role, count| RoleFigures {
            ops_per_sec: throughput.estimate(count),
            wait_ns: Distribution::percentiles([&waits[role as usize]]),
        };
        record.observed.roles.insert(readers, figures(Role::Reader, |done| done.ops - done.writes));
        record.observed.roles.insert(writers, figures(Role::Writer, |done| done.writes));
    }
}

/// `audited` is the pass whose probe [`AUDITS`](crate::Probe::AUDITS).
fn add_metrics(
    record: &mut Record,
    point: &Point,
    series: &Series,
    audited: &Series,
    rounds: &[Round],
) {
    for name in rounds.iter().take(1).flat_map(|round| round.conditions.achieved.keys()) {
        let timed = rounds.iter().filter_map(|round| *round.conditions.achieved.get(name)?);
        record.observed.achieved.insert(name.clone(), median(timed));
    }
    let (Observed { tallies: totals, histograms, .. }, audited) =
        (series.observed(), audited.observed().tallies);
    record.observed.histograms = histograms;
    for metric in point.suite.metrics {
        let level = |round: &Vec<&Slice>| round.last()?.levels.get(metric.tally).copied();
        let level = median(series.0.iter().filter_map(level));
        let Some(total) = totals.get(metric.tally).map(|&total| total as f64).or(level) else {
            continue;
        };
        let total_over = |all: f64| (all > 0.0).then(|| total / all);
        let value = match metric.per {
            Per::Level => level,
            Per::Op => total_over(series.ops()),
            Per::Tally(other) => total_over(totals.get(other).copied().unwrap_or(0) as f64),
            Per::Audited(other) => audited
                .get(other)
                .zip(audited.get(metric.tally))
                .filter(|(all, _)| **all > 0)
                .map(|(&all, &count)| count as f64 / all as f64),
            // The median of medians, like throughput, so that the two can be set side by side.
            Per::Second => {
                let rate = |slice: &&Slice| {
                    Some(slice.per_second(*slice.observed.tallies.get(metric.tally)?))
                };
                median(series.0.iter().filter_map(|round| median(round.iter().filter_map(rate))))
            }
        };
        let figures = if point.params.0.contains_key(metric.name) {
            &mut record.observed.achieved
        } else {
            &mut record.observed.metrics
        };
        figures.insert(metric.name.into(), value);
    }
}

#[cfg(test)]
mod tests;
