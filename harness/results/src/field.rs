//! The contenders of one point that compete for the advice, and how any two of them compare.

use super::figures::Comparison;
use super::goal::{Goal, ratio_of_bounded};
use super::looks::LAST_SHARE;
use super::record::{Record, Source, Status};
use super::stats::{LEAST_ROUNDS, Verdict};
use super::verdicts::{comparison, figure, merit};
use std::collections::HashSet;

/// A contender is near the best if its ratio to it is shown to be at least this.
pub const NEAR_BEST: f64 = 0.97;
/// Two that are both behind the leader are told apart less closely, since no round was spent on that.
const NEAR_ANY: f64 = 0.95;

/// An unsteady contender has no verdict, but lost all the same if its interval ends below this.
const FAR_BEHIND: f64 = 0.9;

/// Some of the measured contenders of a point, without its controls.
pub struct Field<'a> {
    /// The whole point, baseline first.
    pub point: &'a [Record],
    members: Vec<&'a Record>,
}

impl<'a> Field<'a> {
    /// Those of `point` that `admit` lets in.
    pub fn of(point: &'a [Record], admit: impl Fn(&Record) -> bool) -> Self {
        let competes = |record: &&Record| {
            (record.status, record.source) == (Status::Ok, Source::Measured)
                && !record.control
                && admit(record)
        };
        Field { point, members: point.iter().filter(competes).collect() }
    }

    /// Those of `point` that may be advised without a caveat, in a run whose `broken` ones have these ids.
    pub fn advisable(point: &'a [Record], broken: &HashSet<&str>) -> Self {
        Self::of(point, |record| !is_weaker(record, point) && !broken.contains(&*record.id))
    }

    /// The contenders, in the point's order.
    pub fn members(&self) -> &[&'a Record] {
        &self.members
    }

    /// Those whose figures may have a verdict, best first.
    pub fn ranked(&self) -> Vec<&'a Record> {
        let judged = self.members.iter().filter(|one| one.throughput.rounds.len() >= LEAST_ROUNDS);
        // The point's own best comes first, so that advice agrees with the stored verdicts.
        let is_best = |record: &Record| record.standing.winner && record.standing.vs_best.is_none();
        let mut ranked: Vec<_> =
            judged.filter_map(|&record| Some((is_best(record), merit(record)?, record))).collect();
        ranked.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        ranked.into_iter().map(|(.., record)| record).collect()
    }

    /// The one with the best figure.
    pub fn leader(&self) -> Option<&'a Record> {
        self.ranked().first().copied()
    }

    /// The one of the shortlist with the best figure, even if that is too unsure for it to be the leader.
    pub fn front_runner(&self) -> Option<&'a Record> {
        let figured = self.shortlist().into_iter().filter_map(|one| Some((figure(one)?, one)));
        figured.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, one)| one)
    }

    /// Those that are shown to be within 3% of the best, best first. Merely not being told from
    /// the best is not enough, and the leader itself is out if a noisy rival may be well ahead of it.
    pub fn near_best(&self) -> Vec<&'a Record> {
        let ranked = self.ranked();
        let is_leader = |record: &Record| record.id == ranked[0].id;
        let holds_up = |ours: &&Record| {
            self.rivals_of(ours).all(|rival| {
                let least = if is_leader(ours) || is_leader(rival) { NEAR_BEST } else { NEAR_ANY };
                self.versus(ours, rival).low.is_some_and(|low| low >= least)
            })
        };
        ranked.iter().copied().filter(holds_up).collect()
    }

    /// Those that may be the best, leader first.
    pub fn shortlist(&self) -> Vec<&'a Record> {
        let leader = self.leader();
        let is_leader = |one: &Record| leader.is_some_and(|leader| leader.id == one.id);
        let is_beaten =
            |one: &Record| leader.is_some_and(|leader| !is_leader(one) && self.loses(one, leader));
        let mut listed: Vec<_> = self
            .members
            .iter()
            .copied()
            .filter(|one| !one.is_overwhelmed() && !is_beaten(one))
            .collect();
        let rank =
            |one: &Record| if is_leader(one) { f64::MAX } else { figure(one).unwrap_or(f64::MIN) };
        listed.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        listed
    }

    /// The greatest share by which the leader may be behind any other, if all have sound intervals.
    pub fn most_loss(&self) -> Option<f64> {
        let leader = self.leader()?;
        let behind = |rival: &Record| {
            let is_sound = rival.throughput.is_sound() || self.loses(rival, leader);
            self.versus(leader, rival).low.filter(|_| is_sound).map(|low| 1.0 - low)
        };
        self.rivals_of(leader).map(behind).try_fold(0.0, |most: f64, share| Some(most.max(share?)))
    }

    /// The one with the best figure but for `ours`. It is overwhelmed only if all the others are.
    pub fn strongest_rival(&self, ours: &Record) -> Option<&'a Record> {
        let rank = |one: &Record| figure(one).unwrap_or(f64::MIN);
        let others = self.members.iter().copied().filter(|one| one.id != ours.id);
        others.max_by(|a, b| rank(a).total_cmp(&rank(b)))
    }

    /// The others that could be better than `ours`.
    pub(super) fn rivals_of(&self, ours: &Record) -> impl Iterator<Item = &'a Record> {
        self.members.iter().copied().filter(|rival| rival.id != ours.id && !rival.is_overwhelmed())
    }

    /// Whether `ours` clearly lost to `theirs`.
    pub fn loses(&self, ours: &Record, theirs: &Record) -> bool {
        let versus = self.versus(ours, theirs);
        let only_unsteady = ours.throughput.steady == Some(false)
            && ours.throughput.rounds.len() >= LEAST_ROUNDS
            && theirs.throughput.is_sound();
        versus.verdict == Verdict::Slower
            || (only_unsteady && versus.high.is_some_and(|high| high < FAR_BEHIND))
    }

    /// How many times better `ours` is than `theirs`: as the tables have it, if they do.
    pub fn versus(&self, ours: &Record, theirs: &Record) -> Comparison {
        if let Some(stored) = stored(ours, theirs) {
            return stored.clone();
        } else if let Some(stored) = stored(theirs, ours) {
            return inverse(stored, theirs);
        }
        // A choice is wrong only if it is wrongly placed against the one true best, so the
        // error is shared among the contenders and not among their pairs.
        let error_share = LAST_SHARE / self.members.len().max(1) as f64;
        let mut versus = comparison((ours, None), (theirs, None), error_share);
        let costs = ours.standing.goal_ns.zip(theirs.standing.goal_ns);
        if let Some((our_cost, their_cost)) =
            costs.filter(|_| ours.standing.goal != Goal::Throughput)
        {
            let ratio = ratio_of_bounded(their_cost, our_cost, ours.throughput.rounds.len());
            (versus.low, versus.high) = ratio.interval.unzip();
            versus.ratio = Some(ratio.estimate);
            if ours.throughput.is_sound() && theirs.throughput.is_sound() {
                versus.verdict = ratio.verdict;
            }
        }
        versus
    }
}

/// Whether `record` promises less than some other contender of its `point` does.
pub fn is_weaker(record: &Record, point: &[Record]) -> bool {
    record.weaker_contract.is_some()
        && point.iter().any(|other| !other.control && other.weaker_contract.is_none())
}

fn stored<'a>(ours: &'a Record, theirs: &Record) -> Option<&'a Comparison> {
    let both = [&ours.standing.vs_baseline, &ours.standing.vs_best];
    both.into_iter().flatten().find(|versus| versus.id == theirs.id)
}

/// The comparison with `owner`, from the one that `owner` has.
fn inverse(versus: &Comparison, owner: &Record) -> Comparison {
    let [ratio, low, high] =
        [versus.ratio, versus.high, versus.low].map(|end| end.map(|end| end.max(1e-9).recip()));
    let verdict = match versus.verdict {
        Verdict::Faster => Verdict::Slower,
        Verdict::Slower => Verdict::Faster,
        other => other,
    };
    Comparison { id: owner.id.clone(), ratio, low, high, verdict }
}
