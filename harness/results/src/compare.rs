//! What changed between two runs. They were not interleaved, so each contender is judged
//! against the others at its point, and their common shift is taken for drift.
//!
//! Results match by id, threads, CPUs, memory node and parameters. Results whose work differs only
//! in shape match too, if neither has an exact match. If the topology or the allowed CPUs differ,
//! the placement's name stands for the CPUs. Modelled results are never compared.
//!
//! | Others | The change | Its interval allows for |
//! |---|---|---|
//! | Three or more | Is divided by their median change, shown as `others` | Its variation over rounds in both runs, less what each round did to everybody; and the standard deviation of the others' changes |
//! | Fewer | Is absolute, with a warning | Its variation over rounds, and a further factor of 1.2 either way for drift |
//!
//! The variation over rounds and the scatter of the others each give a margin from Student's
//! distribution, with their own degrees of freedom and corrected for the number of results at the
//! point. The interval is the root of the sum of their squares. Three others say little about
//! drift, so each further contender narrows the interval a good deal. Once a contender is shown to
//! have changed, the rest are judged again without it.
//!
//! Verdicts follow the usual rules, with these additions:
//!
//! - A result with fewer than three rounds in either run is `unclear`, whatever its ratio. So is
//!   one that was disturbed or unsteady in either, or timed from a cold start in only one.
//! - A result whose work changed shape is `unclear`, with a note such as "think was constant, is
//!   exp:200ns". So is one that kept up with a `--rate` in either run, since its throughput is what
//!   was offered.
//! - If the distance measured between the cores changed by more than a factor of 1.5, the interval
//!   widens by that factor, with a note.
//! - A result that failed or collapsed has no ratio. It is `slower` if it went down the order ok,
//!   collapsed, failed; `faster` if it went up; and otherwise `unclear`. Between ok and collapsed,
//!   the rate must also have changed tenfold. Stalled counts as failed.

#[cfg(test)]
mod tests;

mod gate;
mod pairing;

pub use gate::Gate;

use super::figures::RoundFigures;
use super::goal::Goal;
use super::params::Params;
use super::record::{CONTROL_SUFFIX, Record, Status};
use super::run::Run;
use super::stats::{
    LEAST_ROUNDS, Verdict, conclude, critical, mean_and_variance, median, student, weighted_mean,
};
use pairing::Pairing;
use serde::Serialize;
use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

/// The median change of fewer other contenders than this says too little about drift.
pub const LEAST_OTHERS: usize = 3;
/// A result with too few others is allowed this factor either way for drift.
pub const ALLOWANCE: f64 = 1.2;

/// The comparison of two runs.
#[derive(Default, Serialize)]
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
    /// Whether the new run measured every point of its plan.
    #[serde(skip)]
    new_is_complete: bool,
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
    pub shapes: BTreeMap<String, String>,
}

/// The change in one result from the old run to the new.
#[derive(Serialize)]
pub struct Change {
    /// The contender and the point at which it was measured.
    #[serde(flatten)]
    pub identity: Identity,
    /// What the result is judged by.
    pub goal: Goal,
    /// The cost in the old run, if the goal is one.
    pub old_ns: Option<f64>,
    /// The cost in the new run, if the goal is one.
    pub new_ns: Option<f64>,
    /// Operations a second in the old run, as the mean of its rounds.
    pub old: Option<f64>,
    /// Operations a second in the new run, as the mean of its rounds.
    pub new: Option<f64>,
    /// The new rate divided by the old, or the old cost by the new, with the other contenders' shift taken out.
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
    #[serde(skip)]
    pub note: Option<Note>,
    /// The chief obstacle to a verdict. A result that was not ok in the old run has none.
    #[serde(skip)]
    pub doubt: Option<Doubt>,
}

/// What bears on a verdict besides the rates.
#[derive(Debug, PartialEq)]
pub enum Note {
    /// How well it worked in the old run and the new, where one of them has no precise rate.
    Health([Health; 2]),
    /// It failed or stalled, in a run that has no older one.
    Broken,
    /// The runs had different goals.
    OtherGoal,
    /// Each parameter whose shape differs, with the old and the new as typed. A constant has none.
    Shapes(Vec<(String, [Option<String>; 2])>),
    /// The distance between the cores in the old run and the new.
    CoresMoved([f64; 2]),
    /// The rate was offered, so it says nothing of the contender.
    OfferedRate,
    /// Something else kept using the workers' CPUs in one of the runs.
    Disturbed,
    /// The contender's rate did not settle in one of the runs.
    Unsteady,
    /// Only one of the runs waited for a steady state.
    ColdStart,
}

/// The chief reason why a loss could be neither confirmed nor excluded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// One of the runs has too few rounds of the result for any verdict.
    FewRounds,
    /// The distance between the cores differs between the runs.
    CoresMoved,
    /// The result varies too much from round to round.
    Noise,
    /// The other contenders are too few, or their changes too scattered, to rule out drift.
    Drift,
    /// The result was ok, and now makes too little progress to have a ratio.
    NoRatio,
    /// Something else kept using the workers' CPUs in one of the runs.
    Disturbed,
    /// The contender's rate did not settle in one of the runs.
    Unsteady,
    /// Only one of the runs waited for a steady state.
    OtherMethod,
    /// The runs had different goals.
    OtherGoal,
    /// Neither side kept up with its rate, so neither has a cost.
    Saturated,
    /// There is no figure for the goal, of the contender or of what it is compared with.
    NoFigure,
    /// The work has the same means in both runs, but other shapes.
    OtherShapes,
    /// The rate was offered, so it says nothing of the contender.
    OfferedRate,
}

fn identity(record: &Record) -> Identity {
    let Record { id, threads, placement, memory_node, params, shapes, .. } = record;
    Identity {
        id: id.clone(),
        threads: *threads,
        placement: placement.clone(),
        memory_node: *memory_node,
        params: params.clone(),
        shapes: shapes.clone(),
    }
}

/// How well a contender worked, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Failed,
    Collapsed,
    Ok,
}

impl Health {
    fn of(record: &Record) -> Self {
        match (record.status, record.is_overwhelmed()) {
            (Status::Ok, false) => Health::Ok,
            (Status::Ok, true) => Health::Collapsed,
            _ => Health::Failed,
        }
    }
}

/// Gives the mean rate of a record's rounds, in which a stall counts for all that it cost, and each
/// round's part in its error.
fn mean_of_rounds(record: &Record) -> (f64, Vec<f64>) {
    weighted_mean(record.throughput.rounds.iter().map(RoundFigures::rate_and_weight))
}

fn mean_rate(record: &Record) -> Option<f64> {
    let stated = record.throughput.ops_per_sec?;
    Some(if record.throughput.rounds.is_empty() {
        stated.value()
    } else {
        mean_of_rounds(record).0
    })
}

/// Finds how the shapes of the work differ between a `pair` of records, if they do.
fn changed_shapes(pair @ [old, new]: [&Record; 2]) -> Option<Note> {
    let changed =
        new.params.0.keys().filter(|name| old.shape_identity(name) != new.shape_identity(name));
    let change =
        |name: &String| (name.clone(), pair.map(|record| record.shapes.get(name).cloned()));
    Some(changed.map(change).collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(Note::Shapes)
}

/// Gives the reason why a `pair` of records supports no verdict, whatever its figures say.
fn unfit(pair: [&Record; 2]) -> Option<(Doubt, Note)> {
    let [old, new] = pair.map(|record| &record.throughput);
    let goals = pair.map(|record| record.standing.goal);
    if let Some(note) = changed_shapes(pair) {
        Some((Doubt::OtherShapes, note))
    } else if goals[0] != goals[1] {
        Some((Doubt::OtherGoal, Note::OtherGoal))
    } else if goals[0] == Goal::Throughput
        && pair.iter().any(|one| one.load.offered_per_sec.is_some() && !one.load.saturated)
    {
        Some((Doubt::OfferedRate, Note::OfferedRate))
    } else if old.disturbed || new.disturbed {
        Some((Doubt::Disturbed, Note::Disturbed))
    } else if !old.is_sound() || !new.is_sound() {
        Some((Doubt::Unsteady, Note::Unsteady))
    } else {
        (old.cold_start != new.cold_start).then_some((Doubt::OtherMethod, Note::ColdStart))
    }
}

/// One contender's rounds in one run.
struct RoundSample {
    /// The logarithm of the mean rate, or of one over the cost.
    log_mean: f64,
    /// Each round's distance from the mean, as a share of the mean. The standard error of these
    /// is that of `log_mean` (the delta method), and a round whose rate is 0 needs no exception.
    deviations: Vec<f64>,
    /// A cost has no figure for each round, but the squared standard error that its interval implies.
    cost_variance: Option<f64>,
}

impl RoundSample {
    /// Gives the samples of a `pair` of records, by their goal if they have the same, unless one has
    /// no figure that is precise enough for a ratio.
    fn of_both(pair @ [old, new]: [&Record; 2]) -> Option<[Self; 2]> {
        let by_cost =
            old.standing.goal == new.standing.goal && new.standing.goal != Goal::Throughput;
        let [old, new] = pair.map(|record| Self::of(record, by_cost));
        Some([old?, new?])
    }

    fn of(record: &Record, by_cost: bool) -> Option<Self> {
        let (mean, rounds) = (mean_rate(record)?, &record.throughput.rounds);
        if Health::of(record) != Health::Ok || rounds.is_empty() || mean <= 0.0 {
            return None;
        } else if !by_cost {
            return Some(RoundSample {
                log_mean: mean.ln(),
                deviations: mean_of_rounds(record).1,
                cost_variance: None,
            });
        }
        let (cost, log) = (record.standing.goal_ns?, |ns: f64| ns.max(1.0).ln());
        let reach = cost
            .low
            .zip(cost.high)
            .map(|(low, high)| (log(high) - log(cost.value)).max(log(cost.value) - log(low)));
        let error = reach
            .zip(student(rounds.len() as f64 - 1.0, 0.05))
            .map_or(f64::INFINITY, |(reach, t)| reach / t);
        Some(RoundSample {
            log_mean: -log(cost.value),
            deviations: Vec::new(),
            cost_variance: Some(error * error),
        })
    }

    /// Gives the squared standard error of `log_mean`, less what each round did to the `others`
    /// too. Only those with as many rounds are known to have shared the same ones.
    fn variance<'a>(&self, others: impl Iterator<Item = &'a RoundSample>) -> f64 {
        let others: Vec<_> =
            others.filter(|other| other.deviations.len() == self.deviations.len()).collect();
        let own = |(round, deviation): (usize, &f64)| {
            deviation - median(others.iter().map(|other| other.deviations[round])).unwrap_or(0.0)
        };
        let of_rounds = || {
            mean_and_variance(&self.deviations.iter().enumerate().map(own).collect::<Vec<_>>()).1
        };
        self.cost_variance.unwrap_or_else(of_rounds)
    }
}

/// Gives the margin by which one more unchanged contender may miss the median of `shifts`, the
/// others' log ratios, as one of so many `comparisons`.
///
/// This is Student's prediction interval, in which the median of m values has at most pi/2 times
/// the variance of their mean. A median deviation would resist an other that really changed, but
/// that of so few values is often far too small, and then gives false verdicts.
fn drift_margin(shifts: &[f64], comparisons: usize) -> Option<f64> {
    let count = shifts.len() as f64;
    let variance = mean_and_variance(shifts).1 * count;
    Some(critical(count - 1.0, comparisons)? * (variance * (1.0 + FRAC_PI_2 / count)).sqrt())
}

impl Changes {
    /// Compares `new` with `old`.
    pub fn between(old: &Run, new: &Run) -> Self {
        let Pairing { points, only_old, only_new } = Pairing::of(old, new);
        let mut results: Vec<_> = points.iter().flat_map(|pairs| changes_at_point(pairs)).collect();
        let rank = |change: &Change| {
            (
                change.verdict != Verdict::Slower,
                change.ratio.unwrap_or(f64::from(change.verdict != Verdict::Slower)),
            )
        };
        results.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));
        Changes {
            common_shift: median(
                results
                    .iter()
                    .filter(|change| change.ratio.is_some())
                    .filter_map(|change| Some(change.new? / change.old?)),
            ),
            only_old: only_old.into_iter().map(identity).collect(),
            host_differences: old.host.differences(&new.host),
            results,
            only_new: only_new.into_iter().map(identity).collect(),
            new_is_complete: new.complete,
        }
    }
}

/// Judges each pair of old and new records at a `point`. One that is shown to have changed says
/// nothing of the host's drift, so the rest are then judged again without it.
fn changes_at_point(point: &[[&Record; 2]]) -> Vec<Change> {
    let first: Vec<_> = point.iter().map(|&pair| change(pair, point, point.len())).collect();
    let changed = |change: &Change| matches!(change.verdict, Verdict::Faster | Verdict::Slower);
    let unchanged: Vec<_> =
        point.iter().zip(&first).filter(|(_, one)| !changed(one)).map(|(&pair, _)| pair).collect();
    let again = |(&pair, first): (&[&Record; 2], Change)| {
        if changed(&first) { first } else { change(pair, &unchanged, point.len()) }
    };
    point.iter().zip(first).map(again).collect()
}

/// Judges one `pair` against the other pairs among `witnesses`, as one of so many `comparisons`.
fn change(
    pair @ [old, new]: [&Record; 2],
    witnesses: &[[&Record; 2]],
    comparisons: usize,
) -> Change {
    let [before, after] = pair.map(mean_rate);
    let [was, is] = pair.map(Health::of);
    let rounds = old.throughput.rounds.len().min(new.throughput.rounds.len());
    let blank = Change::unjudged(pair);
    let Some([old_sample, new_sample]) = RoundSample::of_both(pair) else {
        // Collapse is a threshold on a rate that differs tenfold between runs.
        let near = before
            .zip(after)
            .filter(|_| !new.load.saturated)
            .is_some_and(|(a, b)| a.max(b) < 10.0 * a.min(b));
        let reshaped = changed_shapes(pair).filter(|_| was.min(is) > Health::Failed);
        let verdict = match is.cmp(&was) {
            _ if reshaped.is_some() => Verdict::Unclear,
            _ if near && was.min(is) > Health::Failed => Verdict::Unclear,
            std::cmp::Ordering::Less => Verdict::Slower,
            std::cmp::Ordering::Equal => Verdict::Unclear,
            std::cmp::Ordering::Greater => Verdict::Faster,
        };
        let doubt = match (was, is) {
            (Health::Ok, _) if reshaped.is_some() => Some(Doubt::OtherShapes),
            (Health::Ok, Health::Ok) if rounds < LEAST_ROUNDS => Some(Doubt::FewRounds),
            (Health::Ok, Health::Ok) if blank.goal != Goal::Throughput => Some(Doubt::NoFigure),
            (Health::Ok, _) => Some(Doubt::NoRatio),
            (Health::Collapsed, Health::Collapsed) if new.load.saturated => Some(Doubt::Saturated),
            _ => None,
        };
        let note = reshaped.or(Some(Note::Health([was, is])));
        return Change { verdict, note, doubt, ..blank };
    };
    // A copy changes with its original, and so is no second witness.
    let mut others: Vec<_> = witnesses
        .iter()
        .filter(|[_, other]| !other.id.ends_with(CONTROL_SUFFIX))
        .filter(|[_, other]| other.id != new.id.trim_end_matches(CONTROL_SUFFIX))
        .filter_map(|&pair| RoundSample::of_both(pair))
        .collect();
    let relative = others.len() >= LEAST_OTHERS;
    if !relative {
        others.clear();
    }
    let shifts: Vec<_> = others.iter().map(|[old, new]| new.log_mean - old.log_mean).collect();
    let shift = median(shifts.iter().copied());

    let variance = old_sample.variance(others.iter().map(|[old, _]| old))
        + new_sample.variance(others.iter().map(|[_, new]| new));
    let own = critical(rounds as f64 - 1.0, comparisons).map(|t| t * variance.sqrt());
    let between = if relative { drift_margin(&shifts, comparisons) } else { Some(0.0) };

    // Where the cores have moved, a lock's speed may change by as much as their distance.
    let [near, far] = pair.map(|record| {
        median(record.throughput.rounds.iter().filter_map(|round| round.core_distance_ns))
    });
    let moved = near.zip(far).filter(|&(a, b)| new.threads > 1 && a.max(b) > 1.5 * a.min(b));
    let allowed = moved.map_or(0.0, |(a, b)| (a / b).ln().abs())
        + if relative { 0.0 } else { ALLOWANCE.ln() };
    let half = own.zip(between).map(|(own, between)| own.hypot(between) + allowed);
    let ratio =
        conclude(new_sample.log_mean - old_sample.log_mean - shift.unwrap_or(0.0), half, rounds);
    let unfit = unfit(pair);
    let doubt = if rounds < LEAST_ROUNDS {
        Doubt::FewRounds
    } else if let Some(&(doubt, _)) = unfit.as_ref().filter(|(doubt, _)| {
        moved.is_none()
            || matches!(
                doubt,
                Doubt::Disturbed | Doubt::OtherShapes | Doubt::OtherGoal | Doubt::OfferedRate
            )
    }) {
        doubt
    } else if moved.is_some() {
        Doubt::CoresMoved
    } else if own.zip(between).is_some_and(|(own, between)| own > between + allowed) {
        Doubt::Noise
    } else {
        Doubt::Drift
    };
    Change {
        ratio: Some(ratio.estimate),
        low: ratio.interval.map(|interval| interval.0),
        high: ratio.interval.map(|interval| interval.1),
        verdict: if unfit.is_some() { Verdict::Unclear } else { ratio.verdict },
        shift: shift.map(f64::exp),
        note: unfit.map(|(_, note)| note).or(moved.map(|(a, b)| Note::CoresMoved([a, b]))),
        doubt: Some(doubt),
        ..blank
    }
}
