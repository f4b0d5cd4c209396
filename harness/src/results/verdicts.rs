//! Compares the contenders of a point, from their rates in the same rounds.

use super::figures::Comparison;
use super::record::{Record, Status};
use super::stats::{self, LEAST_ROUNDS, Ratio, Verdict};

/// Fills in the comparisons and winners of a point whose number of rounds was fixed
/// beforehand. The baseline comes first in `records`.
pub fn judge(records: &mut [Record]) {
    judge_at_look(records, 1.0);
}

/// Does what [`judge`] does, at a look that may spend `error_share` of the point's error rate.
pub(crate) fn judge_at_look(records: &mut [Record], error_share: f64) {
    let measured: Vec<_> =
        (0..records.len()).filter(|&index| records[index].status == Status::Ok).collect();
    // The best is chosen afterwards, so any two candidates may turn out to be compared.
    let rivals = measured.iter().skip(1).filter(|&&index| !records[index].control).count();
    let pairs = measured.len().saturating_sub(1) + rivals * rivals.saturating_sub(1) / 2;
    let error_share = error_share / pairs.max(1) as f64;
    if let [0, others @ ..] = &measured[..] {
        for &index in others {
            let versus = comparison(&records[index], &records[0], error_share);
            records[index].standing.vs_baseline = Some(versus);
        }
    }

    let judged = |&index: &usize| {
        !records[index].control && records[index].throughput.rounds.len() >= LEAST_ROUNDS
    };
    let field: Vec<_> = measured.into_iter().filter(judged).collect();
    let may_win = |record: &Record| record.throughput.is_sound() && !record.throughput.collapsed;
    let rate =
        |index: usize| records[index].throughput.ops_per_sec.map_or(0.0, |rate| rate.value());
    let candidates = field.iter().copied().filter(|&index| may_win(&records[index]));
    let Some(best) = candidates.max_by(|&a, &b| rate(a).total_cmp(&rate(b))) else { return };
    records[best].standing.winner = true;
    for index in field.into_iter().filter(|&index| index != best) {
        let versus = comparison(&records[index], &records[best], error_share);
        records[index].standing.winner =
            versus.verdict != Verdict::Slower && may_win(&records[index]);
        records[index].standing.vs_best = Some(versus);
    }
}

/// Whether a judged point has every verdict that further rounds could give it.
pub(crate) fn is_settled(records: &[Record]) -> bool {
    let open = |ours: &Record, versus: &Comparison| {
        let Some(theirs) = records.iter().find(|record| record.id == versus.id) else {
            return false;
        };
        let pair = [&ours.throughput, &theirs.throughput];
        versus.verdict == Verdict::Unclear
            && pair.iter().all(|one| one.steady != Some(false))
            && pair.iter().any(|one| !one.collapsed)
    };
    records.iter().all(|record| {
        let comparisons = [&record.standing.vs_baseline, &record.standing.vs_best];
        !record.throughput.disturbed
            && !comparisons.into_iter().flatten().any(|versus| open(record, versus))
    })
}

/// The ratio of two throughputs over all their rounds. What a round did to both cancels.
fn ratio_of_means(ours: &Record, theirs: &Record, error_share: f64) -> Ratio {
    let [(our_mean, our_errors), (their_mean, their_errors)] = [ours, theirs].map(|record| {
        stats::weighted_mean(record.throughput.rounds.iter().map(|round| round.rate_and_weight()))
    });
    let estimate = (our_mean.max(LEAST_RATE) / their_mean.max(LEAST_RATE)).ln();
    let by_round =
        our_errors.iter().zip(their_errors).map(|(ours, theirs)| estimate + ours - theirs);
    stats::compare(&by_round.collect::<Vec<_>>(), error_share)
}

/// The typical ratio in a round. One lucky round can be most of a collapsed contender's mean.
fn ratio_in_rounds(ours: &Record, theirs: &Record, error_share: f64) -> Ratio {
    let rounds = ours.throughput.rounds.iter().zip(&theirs.throughput.rounds);
    let logs = rounds.map(|(ours, theirs)| {
        (ours.ops_per_sec.max(LEAST_RATE) / theirs.ops_per_sec.max(LEAST_RATE)).ln()
    });
    stats::compare(&logs.collect::<Vec<_>>(), error_share)
}

/// Stands for a rate of zero, which has no logarithm.
const LEAST_RATE: f64 = 0.01;

fn comparison(ours: &Record, theirs: &Record, error_share: f64) -> Comparison {
    let pair = [&ours.throughput, &theirs.throughput];
    // A collapsed rate is set by the scheduler's luck, and differs tenfold between runs.
    let precise = pair.iter().all(|one| !one.collapsed);
    let ratio = if precise {
        ratio_of_means(ours, theirs, error_share)
    } else {
        ratio_in_rounds(ours, theirs, error_share)
    };
    let decidable = pair.iter().all(|one| one.is_sound()) && pair.iter().any(|one| !one.collapsed);
    let (low, high) = ratio.interval.filter(|_| precise).unzip();
    Comparison {
        id: theirs.id.clone(),
        ratio: precise.then_some(ratio.estimate),
        low,
        high,
        verdict: if decidable { ratio.verdict } else { Verdict::Unclear },
    }
}
