//! Compares the contenders of a point, from their figures in the same rounds.

use super::figures::{Comparison, RoundFigures};
use super::goal::{Cost, Goal};
use super::record::{Record, Status};
use super::stats::{self, LEAST_FIGURE, LEAST_ROUNDS, Ratio, SAME_WITHIN, Verdict};

/// Fills in the comparisons and winners of a point whose number of rounds was fixed
/// beforehand. The baseline comes first in `records`.
pub fn judge(records: &mut [Record]) {
    judge_at_look(records, &[], 1.0);
}

/// Does what [`judge`] does, at a look that may spend `error_share` of the point's error rate.
/// Where the goal is a cost, `costs` has each record's.
pub fn judge_at_look(records: &mut [Record], costs: &[Option<Cost>], error_share: f64) {
    let cost = |index: usize| costs.get(index)?.as_ref();
    for (index, record) in records.iter_mut().enumerate() {
        let known = record.status == Status::Ok && !record.is_overwhelmed();
        record.standing.goal_ns = cost(index).filter(|_| known).and_then(Cost::bounded);
    }
    let measured: Vec<_> =
        (0..records.len()).filter(|&index| records[index].status == Status::Ok).collect();
    // The best is chosen afterwards, so any two candidates may turn out to be compared.
    let rivals = measured.iter().skip(1).filter(|&&index| !records[index].control).count();
    let pairs = measured.len().saturating_sub(1) + rivals * rivals.saturating_sub(1) / 2;
    let error_share = error_share / pairs.max(1) as f64;
    let comparison = |records: &[Record], ours: usize, theirs: usize| {
        comparison((&records[ours], cost(ours)), (&records[theirs], cost(theirs)), error_share)
    };
    if let [0, others @ ..] = &measured[..] {
        for &index in others {
            let versus = comparison(records, index, 0);
            records[index].standing.vs_baseline = Some(versus);
        }
    }

    let judged = |&index: &usize| {
        !records[index].control && records[index].throughput.rounds.len() >= LEAST_ROUNDS
    };
    let field: Vec<_> = measured.into_iter().filter(judged).collect();
    let candidates = field.iter().filter_map(|&index| Some((index, merit(&records[index])?)));
    let Some((best, _)) = candidates.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    records[best].standing.winner = true;
    for index in field.into_iter().filter(|&index| index != best) {
        let versus = comparison(records, index, best);
        records[index].standing.winner =
            versus.verdict != Verdict::Slower && merit(&records[index]).is_some();
        records[index].standing.vs_best = Some(versus);
    }
}

/// A figure of which more is better by the goal, if `record` may win at all.
pub(super) fn merit(record: &Record) -> Option<f64> {
    let is_precise = record.standing.goal_ns.is_none_or(|cost| cost.high.is_some());
    figure(record).filter(|_| record.throughput.is_sound() && is_precise)
}

/// A figure of which more is better by the goal, however unsure, unless `record` is overwhelmed.
pub(super) fn figure(record: &Record) -> Option<f64> {
    match record.standing.goal {
        _ if record.is_overwhelmed() => None,
        Goal::Throughput => Some(record.throughput.ops_per_sec.map_or(0.0, |rate| rate.value())),
        _ => record.standing.goal_ns.map(|cost| -cost.value),
    }
}

/// Whether every 99th percentile that a point is judged by is known well enough to quote.
pub fn is_precise(records: &[Record]) -> bool {
    /// The most that the ends of its 95% interval may differ by.
    const WIDEST: f64 = 1.25;
    let judged = records.iter().filter(|record| record.standing.goal == Goal::P99);
    judged
        .filter_map(|record| record.standing.goal_ns)
        .all(|p99| p99.low.zip(p99.high).is_some_and(|(low, high)| high <= WIDEST * low + 10.0))
}

/// Whether every ratio of a judged point is clear or known to 3%, as far as further rounds could help.
pub fn is_settled(records: &[Record]) -> bool {
    records.iter().all(|record| has_settled_ratios(record, records))
}

/// Whether that is so of the ratios of one `record` among them.
pub fn has_settled_ratios(record: &Record, records: &[Record]) -> bool {
    /// A clear ratio must still be known to this, since stopping picks those that luck has exaggerated.
    const QUOTABLE: f64 = 1.25;
    let open = |ours: &Record, versus: &Comparison| {
        let Some(theirs) = records.iter().find(|record| record.id == versus.id) else {
            return false;
        };
        let pair = [ours, theirs];
        let reach = versus.low.zip(versus.high).map(|(low, high)| (high / low).sqrt());
        let is_open = match versus.verdict {
            Verdict::Unclear => reach.is_none_or(|reach| reach > SAME_WITHIN),
            _ => reach > Some(QUOTABLE),
        };
        is_open
            && pair.iter().all(|one| one.throughput.steady != Some(false))
            && pair.iter().any(|one| !one.is_overwhelmed())
    };
    let comparisons = [&record.standing.vs_baseline, &record.standing.vs_best];
    !record.throughput.disturbed
        && !comparisons.into_iter().flatten().any(|versus| open(record, versus))
}

/// The figures of two contenders in each round that both took part in.
fn shared_rounds<'a>(ours: &'a Record, theirs: &'a Record) -> Vec<[&'a RoundFigures; 2]> {
    let mut others = theirs.throughput.rounds.iter().peekable();
    let pair = |own: &'a RoundFigures| {
        while others.next_if(|other| other.number < own.number).is_some() {}
        Some([own, others.next_if(|other| other.number == own.number)?])
    };
    ours.throughput.rounds.iter().filter_map(pair).collect()
}

/// The typical ratio in a round. One lucky round can be most of a collapsed contender's mean.
fn ratio_in_rounds(rounds: &[[&RoundFigures; 2]], error_share: f64) -> Ratio {
    /// A greater ratio counts as this one, since the rest is only the scheduler's luck.
    const PLAIN: f64 = 10.0;
    let log_ratio = |[ours, theirs]: &[&RoundFigures; 2]| {
        (ours.ops_per_sec.max(LEAST_FIGURE) / theirs.ops_per_sec.max(LEAST_FIGURE))
            .clamp(1.0 / PLAIN, PLAIN)
            .ln()
    };
    stats::compare(&rounds.iter().map(log_ratio).collect::<Vec<_>>(), error_share)
}

/// How many times better `ours` is than `theirs`, by the goal. Each comes with its cost, if that is one.
pub(super) fn comparison(
    (ours, our_cost): (&Record, Option<&Cost>),
    (theirs, their_cost): (&Record, Option<&Cost>),
    error_share: f64,
) -> Comparison {
    // A collapsed rate is set by the scheduler's luck, and differs tenfold between runs.
    let overwhelmed = [ours, theirs].map(Record::is_overwhelmed);
    let precise = overwhelmed == [false; 2];
    let rounds = &shared_rounds(ours, theirs);
    let ratio = match ours.standing.goal {
        Goal::Throughput if precise => {
            let of = |side: usize| rounds.iter().map(move |pair| pair[side].rate_and_weight());
            Some(stats::compare_means([0, 1].map(of), error_share))
        }
        Goal::Throughput => Some(ratio_in_rounds(rounds, error_share)),
        _ if precise => {
            our_cost.zip(their_cost).and_then(|(a, b)| a.advantage_over(b, error_share))
        }
        _ => None,
    };
    let verdict = match (ratio, overwhelmed) {
        _ if !ours.throughput.is_sound() || !theirs.throughput.is_sound() => Verdict::Unclear,
        (_, [true, true]) => Verdict::Unclear,
        (Some(ratio), _) => ratio.verdict,
        (None, _) if precise || ours.throughput.rounds.len() < LEAST_ROUNDS => Verdict::Unclear,
        (None, [true, _]) => Verdict::Slower,
        (None, _) => Verdict::Faster,
    };
    let ratio = ratio.filter(|_| precise);
    let (low, high) = ratio.and_then(|ratio| ratio.interval).unzip();
    Comparison {
        id: theirs.id.clone(),
        ratio: ratio.map(|ratio| ratio.estimate),
        low,
        high,
        verdict,
    }
}
