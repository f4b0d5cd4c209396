//! What changed between two runs. They were not interleaved, so each contender is judged
//! against the others at its point, and their common shift is taken for drift.

use super::params::Params;
use super::record::{CONTROL_SUFFIX, Record, Source, Status};
use super::run::Run;
use super::stats::{Verdict, conclude, critical, mean_and_variance, median};
use serde::Serialize;
use std::collections::HashMap;

/// The median change of fewer other contenders than this says too little about drift.
const LEAST_OTHERS: usize = 3;
/// A result with too few others is allowed this factor either way for drift.
const ALLOWANCE: f64 = 1.2;

/// The comparison of two runs.
#[derive(Serialize)]
pub struct Changes {
    /// The results that both runs have, with regressions first.
    pub results: Vec<Change>,
    /// The median, over all results, of the new rate divided by the old.
    pub common_shift: Option<f64>,
    /// The results that only the old run has.
    pub only_old: Vec<Identity>,
    /// The results that only the new run has.
    pub only_new: Vec<Identity>,
    /// The differences between the two hosts and builds.
    pub host_differences: Vec<String>,
    /// The limits of this comparison, as sentences for the user.
    pub warnings: Vec<String>,
}

/// The fields of a [`Record`] that say which result is meant.
#[derive(Serialize)]
#[expect(missing_docs)]
pub struct Identity {
    pub id: String,
    pub threads: usize,
    pub placement: String,
    pub memory_node: Option<usize>,
    pub params: Params,
}

/// The change in one result from the old run to the new.
#[derive(Serialize)]
pub struct Change {
    /// The contender and the point at which it was measured.
    #[serde(flatten)]
    pub identity: Identity,
    /// Operations a second in the old run.
    pub old: Option<f64>,
    /// Operations a second in the new run.
    pub new: Option<f64>,
    /// The new rate divided by the old, with the other contenders' shift taken out.
    pub ratio: Option<f64>,
    /// The lower end of the ratio's interval.
    pub low: Option<f64>,
    /// The upper end of the ratio's interval.
    pub high: Option<f64>,
    /// The conclusion that the figures support.
    pub verdict: Verdict,
    /// The other contenders' median ratio. With too few of them, `ratio` is absolute instead.
    pub shift: Option<f64>,
    /// The reason why the verdict does not follow from the figures alone.
    pub note: Option<String>,
}

impl Change {
    /// Tells whether the result is shown to have lost more than `percent`, or has stopped working.
    pub fn regressed(&self, percent: f64) -> bool {
        self.verdict == Verdict::Slower
            && self.ratio.is_none_or(|ratio| 100.0 * (1.0 - ratio) > percent)
    }
}

fn identity(record: &Record) -> Identity {
    let Record { id, threads, placement, memory_node, params, .. } = record;
    Identity {
        id: id.clone(),
        threads: *threads,
        placement: placement.clone(),
        memory_node: *memory_node,
        params: params.clone(),
    }
}

/// One contender's log rate in each round, if it has precise ones.
fn logs(record: &Record) -> Option<Vec<f64>> {
    let precise = record.status == Status::Ok
        && !record.throughput.collapsed
        && !record.throughput.rounds.is_empty();
    record
        .throughput
        .rounds
        .iter()
        .map(|round| (round.ops_per_sec > 0.0).then(|| round.ops_per_sec.ln()))
        .collect::<Option<_>>()
        .filter(|_| precise)
}

impl Changes {
    /// Compares `new` with `old`.
    pub fn between(old: &Run, new: &Run) -> Self {
        let measured = |record: &&Record| {
            record.source == Source::Measured && record.status != Status::Planned
        };
        // Hosts number their CPUs differently, so a placement's name stands for them.
        let same_host = old.host.topology == new.host.topology
            && old.host.allowed_cpus == new.host.allowed_cpus;
        let key = |record: &Record| {
            let place =
                if same_host { format!("{:?}", record.cpus) } else { record.placement.clone() };
            format!(
                "{} {} {place} {:?} {:?}",
                record.id, record.threads, record.memory_node, record.params
            )
        };
        let mut earlier: HashMap<_, _> =
            old.results.iter().filter(measured).map(|record| (key(record), record)).collect();
        let (mut results, mut only_new) = (Vec::new(), Vec::new());
        for point in new.points() {
            let mut pairs = Vec::new();
            for record in point.iter().filter(measured) {
                match earlier.remove(&key(record)) {
                    Some(before) => pairs.push([before, record]),
                    None => only_new.push(identity(record)),
                }
            }
            results.extend(pairs.iter().map(|pair| change(*pair, &pairs)));
        }
        let rank = |change: &Change| {
            (
                change.verdict != Verdict::Slower,
                change.ratio.unwrap_or(f64::from(change.verdict != Verdict::Slower)),
            )
        };
        results.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));

        let absolute = results
            .iter()
            .filter(|change| change.ratio.is_some() && change.shift.is_none())
            .count();
        let mut warnings = Vec::new();
        if absolute > 0 {
            warnings.push(format!(
                "{absolute} results had fewer than {LEAST_OTHERS} others at their point, so they are absolute figures, with {:.0}% \
                 allowed for drift. Measure more contenders in both runs, or both versions in one.",
                100.0 * (ALLOWANCE - 1.0)
            ));
        }
        if !old.complete || !new.complete {
            warnings.push("A run was cut short; finish it with --resume.".into());
        }
        if old.rounds.min(new.rounds) < crate::LEAST_ROUNDS {
            warnings.push("With fewer than five rounds, no change can be shown.".into());
        }
        if old.results.iter().chain(&new.results).any(|record| record.source == Source::Model) {
            warnings.push("Modelled results are never compared.".into());
        }
        Changes {
            common_shift: median(
                results
                    .iter()
                    .filter(|change| change.ratio.is_some())
                    .filter_map(|change| Some(change.new? / change.old?)),
            ),
            only_old: old
                .results
                .iter()
                .filter(measured)
                .filter(|record| earlier.contains_key(&key(record)))
                .map(identity)
                .collect(),
            host_differences: old.host.differences(&new.host),
            warnings,
            results,
            only_new,
        }
    }
}

/// Judges one `pair` of old and new records against the other pairs at its `point`.
fn change(pair @ [old, new]: [&Record; 2], point: &[[&Record; 2]]) -> Change {
    let [before, after] = pair.map(|record| record.throughput.ops_per_sec.map(|rate| rate.median));
    let blank = Change {
        identity: identity(new),
        old: before,
        new: after,
        ratio: None,
        low: None,
        high: None,
        verdict: Verdict::Unclear,
        shift: None,
        note: None,
    };
    let (Some(old_logs), Some(new_logs)) = (logs(old), logs(new)) else {
        let health = |record: &Record| {
            u8::from(record.status == Status::Ok)
                + u8::from(record.status == Status::Ok && !record.throughput.collapsed)
        };
        // Collapse is a threshold on a rate that differs tenfold between runs.
        let near = before.zip(after).is_some_and(|(a, b)| a.max(b) < 10.0 * a.min(b));
        let verdict = match health(new).cmp(&health(old)) {
            _ if near && health(new).min(health(old)) > 0 => Verdict::Unclear,
            std::cmp::Ordering::Less => Verdict::Slower,
            std::cmp::Ordering::Equal => Verdict::Unclear,
            std::cmp::Ordering::Greater => Verdict::Faster,
        };
        let [was, is] =
            pair.map(|record| ["failed", "collapsed", "ok"][usize::from(health(record))]);
        return Change { verdict, note: Some(format!("was {was}, is {is}")), ..blank };
    };
    // A copy changes with its original, and so is no second witness.
    let others: Vec<_> = point
        .iter()
        .filter(|[_, other]| !other.id.ends_with(CONTROL_SUFFIX))
        .filter(|[_, other]| other.id != new.id.trim_end_matches(CONTROL_SUFFIX))
        .filter_map(|&[old, new]| Some([logs(old)?, logs(new)?]))
        .collect();
    let relative = others.len() >= LEAST_OTHERS;
    let mean = |logs: &[f64]| mean_and_variance(logs).0;
    let shifts: Vec<_> =
        others.iter().filter(|_| relative).map(|[old, new]| mean(new) - mean(old)).collect();
    let shift = median(shifts.iter().copied());

    // Within a run, what a round did to everybody is no uncertainty about this one.
    let variance = |side: usize, own: &[f64]| {
        let centred = |round: usize| {
            others
                .iter()
                .filter(|_| relative)
                .filter_map(move |logs| Some(logs[side].get(round)? - mean(&logs[side])))
        };
        mean_and_variance(
            &own.iter()
                .enumerate()
                .map(|(round, log)| log - median(centred(round)).unwrap_or(0.0))
                .collect::<Vec<_>>(),
        )
        .1
    };
    // 1.48 times the median deviation estimates a standard deviation, whatever else has changed.
    let scatter = shift
        .and_then(|shift| median(shifts.iter().map(|other| 1.48 * (other - shift).abs())))
        .unwrap_or(0.0);
    let error = (variance(0, &old_logs)
        + variance(1, &new_logs)
        + scatter.powi(2) * (1.0 + 1.0 / shifts.len().max(1) as f64))
        .sqrt();
    let rounds = old_logs.len().min(new_logs.len());
    // Welch and Satterthwaite: a scatter of few others is itself uncertain.
    let between = scatter.powi(2) * (1.0 + 1.0 / shifts.len().max(1) as f64);
    let of_scatter = between.powi(2) / shifts.len().saturating_sub(1).max(1) as f64;
    let freedom = (error.powi(4) / of_scatter).min(rounds as f64 - 1.0);

    // Where the cores have moved, a lock's speed may change by as much as their distance.
    let [near, far] = pair.map(|record| {
        median(record.throughput.rounds.iter().filter_map(|round| round.core_distance_ns))
    });
    let moved = near.zip(far).filter(|&(a, b)| new.threads > 1 && a.max(b) > 1.5 * a.min(b));
    let allowed = moved.map_or(0.0, |(a, b)| (a / b).ln().abs())
        + if relative { 0.0 } else { ALLOWANCE.ln() };
    let half = critical(freedom, point.len()).map(|t| t * error + allowed);
    let ratio = conclude(mean(&new_logs) - mean(&old_logs) - shift.unwrap_or(0.0), half, rounds);
    Change {
        ratio: Some(ratio.estimate),
        low: ratio.interval.map(|interval| interval.0),
        high: ratio.interval.map(|interval| interval.1),
        verdict: ratio.verdict,
        shift: shift.map(f64::exp),
        note: moved.map(|(a, b)| format!("core distance went from {a:.0} to {b:.0} ns")),
        ..blank
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Throughput;
    use crate::results::{Estimate, RoundFigures};
    use crate::{Build, Topology};

    fn run(rates: &[f64]) -> Run {
        let mut rng = fastrand::Rng::with_seed(rates[0] as u64);
        let record = |(index, &rate): (usize, &f64)| Record {
            id: format!("toy/{index}"),
            status: if rate > 0.0 { Status::Ok } else { Status::Failed },
            throughput: Throughput {
                ops_per_sec: Estimate::of(&[rate]),
                rounds: (0..10)
                    .map(|_| RoundFigures {
                        ops_per_sec: rate * (0.99 + 0.02 * rng.f64()),
                        slices: Vec::new(),
                        core_distance_ns: None,
                    })
                    .collect(),
                ..Default::default()
            },

            ..Record::default()
        };
        let begun = Run::begin(
            Vec::new(),
            &Topology::described("pu:1".as_ref()).unwrap(),
            Build::default(),
        );
        Run { rounds: 10, results: rates.iter().enumerate().map(record).collect(), ..begun }
    }

    fn regressions(old: &[f64], new: &[f64]) -> Vec<String> {
        let changes = Changes::between(&run(old), &run(new));
        changes
            .results
            .into_iter()
            .filter(|change| change.regressed(5.0))
            .map(|change| change.identity.id)
            .collect()
    }

    #[test]
    fn drift_is_no_regression_and_hides_none() {
        let old = [100.0, 200.0, 300.0, 400.0, 500.0];
        assert_eq!(regressions(&old, &old.map(|rate| 0.8 * rate)), [""; 0]);
        assert_eq!(regressions(&old, &[120.0, 240.0, 310.0, 480.0, 600.0]), ["toy/2"]);
        assert_eq!(regressions(&old, &[100.0, 0.0, 300.0, 400.0, 500.0]), ["toy/1"]);
        // Where the others scatter as much, a loss of 14% proves nothing.
        assert_eq!(regressions(&old, &[86.0, 230.0, 270.0, 440.0, 500.0]), [""; 0]);
    }

    #[test]
    fn with_few_others_an_allowance_applies() {
        assert_eq!(regressions(&[100.0, 200.0], &[85.0, 140.0]), ["toy/1"]);
        let changes = Changes::between(&run(&[100.0, 200.0]), &run(&[100.0]));
        assert!(changes.warnings[0].contains("20%") && changes.only_old[0].id == "toy/1");
    }
}
