//! Decides what to use over each range of thread counts.
//!
//! A contender is *near the best* at a point if the lower end of its ratio to the best is at least
//! 0.97, and that of its ratio to any other at least 0.95. The best itself must reach 0.97 against
//! everybody, so one noisy rival that may be well ahead leaves nobody near the best. Ratios that
//! the tables lack are found in the same way, with 0.3% of error shared among the contenders.
//!
//! 1. Each workload and placement is cut into the fewest ranges of thread counts in which some
//!    contender is always near the best. A placement with fewer than three points of its own is
//!    advised on those alone.
//! 2. The baseline is kept if it is one of those. Any other must be `faster` than it somewhere in
//!    the range, and `slower` nowhere. An unsteady baseline has no verdicts, and counts as beaten
//!    where its whole interval is under 0.9.
//! 3. Where nobody can be chosen, the *shortlist* has the leader and all that are not `slower` than
//!    it, and the others are ruled out. The lowest end of the leader's intervals gives the most
//!    that choosing it could lose. A budget or a number of rounds is named only if it would
//!    probably give a choice.
//! 4. A contender with a weaker contract than some other takes no part in that, even as the
//!    baseline. It gets advice of its own, with its caveat, only where it is over 3% faster than
//!    the best of the others.
//! 5. A contender that failed anywhere in the run is advised nowhere.
//!
//! The margin is the ratio to the baseline where that is greatest, with a CPU for each thread if it
//! gains there. The advice also names the point at which its choice does worst, if it there
//! collapses or falls under 0.8 of the best: in the same workload or, if there is none, in any.
//! Failing that, it names the point at which the choice is furthest behind the baseline, if it is
//! `slower` there and that is in another workload. Reports add a sentence if its fairness is under
//! 0.75 with a CPU for each thread.
//!
//! Advice is computed once, when a run ends, since a choice depends on all its points.

mod doubt;
#[cfg(test)]
mod tests;

pub use doubt::{MoreRounds, NoChoice};

use super::advice::{Advice, Loss};
use super::field::{Field, NEAR_BEST, is_weaker};
use super::figures::Comparison;
use super::record::{Record, Source, Status};
use super::run::Run;
use super::series::ThreadSeries;
use super::stats::Verdict;
use std::collections::{HashMap, HashSet};

/// A contender loses badly where it is slower than the best, with a ratio under this.
const BAD_RATIO: f64 = 0.8;

/// The worst loss of each contender that loses badly, by its id.
type Losses<'a> = HashMap<&'a str, Loss>;

/// The advice for every workload of `run` that compares measured contenders. Where it has no choice,
/// it comes with the reason, which a report words as its `doubt`.
pub fn advise(run: &Run) -> Vec<(Advice, Option<NoChoice>)> {
    let adviser = Adviser { broken: run.broken_contenders() };
    let compares = |workload: &Vec<&[Record]>| {
        let first = &workload[0][0];
        (first.source == Source::Measured && first.status != Status::Planned)
            && workload[0].iter().filter(|record| !record.control).count() > 1
    };
    let workloads: Vec<_> = run.workloads().into_iter().filter(compares).collect();
    let anywhere = adviser.losses(&workloads.concat());
    let prices = prices(&workloads);
    let mut all = Vec::new();
    for workload in &workloads {
        let here = adviser.losses(workload);
        let is_here = |loss: &Loss| workload.iter().any(|point| point[0].point == loss.point);
        for (mut advice, doubt) in series(workload).iter().flat_map(|series| adviser.advise(series))
        {
            let price = |id: &str| prices.get(id)?.iter().find(|loss| !is_here(loss));
            let loss_of = |id: &str| here.get(id).or(anywhere.get(id)).or(price(id)).cloned();
            advice.loses = advice.choice.as_deref().and_then(loss_of);
            all.push((advice, doubt));
        }
    }
    all
}

/// Each point of `workloads` at which a contender is clearly behind the baseline, worst first, by its id.
/// A patch that gains in one workload has such a price in another, however small.
fn prices<'a>(workloads: &[Vec<&'a [Record]>]) -> HashMap<&'a str, Vec<Loss>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for record in workloads.iter().flatten().copied().flatten() {
        let versus = record.standing.vs_baseline.as_ref();
        if let Some(Comparison { id, ratio, verdict: Verdict::Slower, .. }) = versus {
            let (point, threads, to) = (record.point, record.threads, id.clone());
            all.entry(&*record.id).or_default().push(Loss { point, threads, to, ratio: *ratio });
        }
    }
    let depth = |loss: &Loss| loss.ratio.unwrap_or(0.0);
    all.values_mut().for_each(|own| own.sort_by(|a, b| depth(a).total_cmp(&depth(b))));
    all
}

/// A placement needs so many points of its own to make a curve.
pub const LEAST_CURVE_POINTS: usize = 3;

/// The series of `workload` that are advised on, longest first. A placement that makes no curve has
/// only its own points, since the advice for those that it shares would repeat another's.
pub fn series<'a>(workload: &[&'a [Record]]) -> Vec<ThreadSeries<'a>> {
    let mut all = ThreadSeries::of(workload);
    for ThreadSeries { placement, points } in &mut all {
        let is_own = |point: &&[Record]| point[0].placement == *placement;
        if points.iter().copied().filter(is_own).count() < LEAST_CURVE_POINTS {
            points.retain(is_own);
        }
    }
    all.sort_by_key(|series| std::cmp::Reverse(series.points.len()));
    all
}

/// Whether further rounds could give a judged `point` the advice that it lacks. Its verdicts may all
/// be clear without that, when the best has a weaker contract and the race behind it is close.
pub fn is_open(point: &[Record]) -> bool {
    let adviser = Adviser { broken: HashSet::new() };
    let field = adviser.field(point);
    field.members().iter().all(|record| record.throughput.is_sound())
        && field.leader().is_some()
        && adviser.choices(point).is_empty()
}

fn ids_of(records: &[&Record]) -> Vec<String> {
    records.iter().map(|record| record.id.clone()).collect()
}

struct Adviser<'a> {
    /// The ids of contenders that failed somewhere in the run.
    broken: HashSet<&'a str>,
}

/// Neighbouring points, and the contenders that may be chosen at all of them. There may be none.
type Range<'a> = (Vec<&'a [Record]>, Vec<&'a str>);

/// Cuts `points` into the fewest ranges in each of which some contender is always among the `choices`.
fn ranges<'a>(
    points: &[&'a [Record]],
    choices: impl Fn(&'a [Record]) -> Vec<&'a Record>,
) -> Vec<Range<'a>> {
    let mut ranges: Vec<Range> = Vec::new();
    for &point in points {
        let ids: Vec<_> = choices(point).into_iter().map(|record| record.id.as_str()).collect();
        let goes_on = |(_, so_far): &&mut Range| {
            so_far.iter().any(|id| ids.contains(id)) || (so_far.is_empty() && ids.is_empty())
        };
        match ranges.last_mut().filter(goes_on) {
            Some((points, so_far)) => {
                points.push(point);
                // The order is that of the most threads, where contenders differ most.
                *so_far = ids.into_iter().filter(|id| so_far.contains(id)).collect();
            }
            None => ranges.push((vec![point], ids)),
        }
    }
    ranges
}

impl<'a> Adviser<'a> {
    /// The contenders of `point` that may be advised without a caveat.
    fn field(&self, point: &'a [Record]) -> Field<'a> {
        Field::advisable(point, &self.broken)
    }

    /// Those near the best. Any that would replace the baseline must be shown to be faster, unless
    /// the baseline is as good here and a change is only worth it for other thread counts.
    fn choices(&self, point: &'a [Record]) -> Vec<&'a Record> {
        let (field, baseline) = (self.field(point), &point[0]);
        let competes = |records: &[&Record]| records.iter().any(|record| record.id == baseline.id);
        let mut choices = field.near_best();
        let must_be_faster = competes(field.members()) && !competes(&choices);
        choices.retain(|record| match record.standing.vs_baseline.as_ref() {
            Some(_) if must_be_faster => field.loses(baseline, record),
            Some(versus) => versus.verdict != Verdict::Slower || !competes(field.members()),
            None => true,
        });
        choices
    }

    /// Those with a weaker contract that gain more than 3% by it.
    fn weaker_choices(&self, point: &'a [Record]) -> Vec<&'a Record> {
        let field = Field::of(point, |record| !self.broken.contains(&*record.id));
        let leader = self.field(point).leader();
        let gains = |record: &&Record| {
            leader.map(|leader| field.versus(record, leader)).is_none_or(|versus| {
                versus.verdict == Verdict::Faster && versus.ratio > Some(1.0 / NEAR_BEST)
            })
        };
        field
            .near_best()
            .into_iter()
            .filter(|record| is_weaker(record, point))
            .filter(gains)
            .collect()
    }

    fn advise(&self, series: &ThreadSeries<'a>) -> Vec<(Advice, Option<NoChoice>)> {
        let weaker = ranges(&series.points, |point| self.weaker_choices(point));
        // Neighbours that have no choice stay together only if the same is said of them.
        let said = |point| {
            let field = self.field(point);
            let listed: HashSet<_> = field.shortlist().into_iter().map(|one| &one.id).collect();
            (std::mem::discriminant(&doubt::of(&field)), listed, field.most_loss())
        };
        let by_reason = |(points, ids): Range<'a>| -> Vec<Range<'a>> {
            let together =
                |a: &&'a [Record], b: &&'a [Record]| !ids.is_empty() || said(a) == said(b);
            points.chunk_by(together).map(|points| (points.into(), ids.clone())).collect()
        };
        let all =
            (ranges(&series.points, |point| self.choices(point)).into_iter().flat_map(by_reason))
                .chain(weaker.into_iter().filter(|(_, ids)| !ids.is_empty()));
        all.map(|range| self.of_range(series.placement, range)).collect()
    }

    fn of_range(&self, placement: &str, (points, ids): Range<'a>) -> (Advice, Option<NoChoice>) {
        let last = points[points.len() - 1];
        let baseline = &last[0];
        let mut advice = Advice {
            suite: baseline.suite().into(),
            params: baseline.params.clone(),
            shapes: baseline.shapes.clone(),
            placement: placement.into(),
            memory_node: baseline.memory_node,
            threads: points.iter().map(|point| point[0].threads).collect(),
            points: points.iter().map(|point| point[0].point).collect(),
            baseline: baseline.id.clone(),
            ..Advice::default()
        };
        let Some(&choice) = ids.iter().find(|&&id| id == baseline.id).or(ids.first()) else {
            let field = self.field(last);
            (advice.shortlist, advice.most_loss) = (ids_of(&field.shortlist()), field.most_loss());
            advice.ruled_out = ids_of(field.members());
            advice.ruled_out.retain(|id| !advice.shortlist.contains(id));
            return (advice, Some(doubt::of(&field)));
        };
        let own = || {
            points
                .iter()
                .filter_map(|&point| Some((point, point.iter().find(|one| one.id == choice)?)))
        };
        advice.choice = Some(choice.into());
        advice.ties = ids.iter().filter(|&&id| id != choice).map(|&id| id.into()).collect();
        advice.shortlist = advice.choice.iter().chain(&advice.ties).cloned().collect();
        advice.caveat = own().find_map(|(_, record)| record.weaker_contract.clone());
        // A gain with no ratio is over a baseline that collapsed, and so is the greatest.
        let gain = |versus: &Comparison| versus.ratio.unwrap_or(f64::MAX);
        let compared = || {
            own().filter_map(|(point, record)| {
                let is_clear = self.field(point).loses(&point[0], record);
                Some((is_clear, record, record.standing.vs_baseline.as_ref()?))
            })
        };
        // With more threads than CPUs, a gain is largely the scheduler's doing.
        let greatest = compared().filter(|one| one.0).max_by(|a, b| {
            b.1.is_crowded().cmp(&a.1.is_crowded()).then(gain(a.2).total_cmp(&gain(b.2)))
        });
        let greatest = greatest.or(compared().next_back());
        if choice == baseline.id {
            (advice.ratio, advice.low, advice.high) = (Some(1.0), Some(1.0), Some(1.0));
        } else if let Some((_, record, versus)) = greatest {
            (advice.ratio, advice.low, advice.high) = (versus.ratio, versus.low, versus.high);
            advice.at_threads = Some(record.threads);
        }
        (advice, None)
    }

    fn losses(&self, points: &[&'a [Record]]) -> Losses<'a> {
        let mut worst = Losses::new();
        for &point in points {
            let field = self.field(point);
            // A collapse is plain even where there are too few rounds for a verdict.
            let standing = field.members().iter().copied().find(|record| !record.is_overwhelmed());
            let Some(leader) = field.leader().or(standing) else { continue };
            for record in point.iter().filter(|record| !record.control && record.id != leader.id) {
                let has_figures = record.status == Status::Ok;
                let ratio = has_figures.then(|| field.versus(record, leader).ratio).flatten();
                // No ratio is less than any ratio.
                if (!has_figures || record.is_overwhelmed() || field.loses(record, leader))
                    && ratio < worst.get(&*record.id).map_or(Some(BAD_RATIO), |loss| loss.ratio)
                {
                    let (point, threads, to) = (record.point, record.threads, leader.id.clone());
                    worst.insert(&record.id, Loss { point, threads, to, ratio });
                }
            }
        }
        worst
    }
}
