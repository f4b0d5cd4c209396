//! Compares the contenders of a point, from the rates of their paired slices.

use super::figures::Comparison;
use super::record::{Record, Status};
use super::stats::Verdict;
use crate::results::stats::{self, Ratio, median};

/// Fills in the comparisons and winners of a point whose `rounds` are there. The baseline comes first.
pub fn judge(records: &mut [Record]) {
    let measured: Vec<_> =
        (0..records.len()).filter(|&index| records[index].status == Status::Ok).collect();
    // One number for both comparisons, or they would disagree where the baseline is the best.
    let comparisons = measured.len().saturating_sub(1);
    if let [0, others @ ..] = &measured[..] {
        for &index in others {
            records[index].standing.vs_baseline =
                Some(comparison(&records[index], &records[0], comparisons));
        }
    }

    let judged = |&index: &usize| {
        !records[index].control && records[index].throughput.rounds.len() >= stats::LEAST_ROUNDS
    };
    let field: Vec<_> = measured.into_iter().filter(judged).collect();
    let speed = |index: usize| ratio(&records[index], &records[field[0]], 1).estimate;
    let running = field.iter().filter(|&&index| !records[index].throughput.collapsed);
    let Some(&best) = running.max_by(|&&a, &&b| speed(a).total_cmp(&speed(b))) else { return };
    records[best].standing.winner = true;
    for &index in field.iter().filter(|&&index| index != best) {
        let versus = comparison(&records[index], &records[best], comparisons);
        records[index].standing.winner =
            versus.verdict != Verdict::Slower && !records[index].throughput.collapsed;
        records[index].standing.vs_best = Some(versus);
    }
}

fn ratio(ours: &Record, theirs: &Record, comparisons: usize) -> Ratio {
    // A slice that completed nothing has no logarithm. It counts as one operation in a tenth of a
    // second, or as the slowest that did complete any.
    let all = [ours, theirs]
        .into_iter()
        .flat_map(|record| &record.throughput.rounds)
        .flat_map(|round| &round.slices);
    let least = all.copied().filter(|&rate| rate > 0.0).fold(10.0, f64::min);
    let by_round = ours.throughput.rounds.iter().zip(&theirs.throughput.rounds).filter_map(
        |(ours, theirs)| {
            median(
                ours.slices
                    .iter()
                    .zip(&theirs.slices)
                    .map(|(ours, theirs)| (ours.max(least) / theirs.max(least)).ln()),
            )
        },
    );
    stats::compare(&by_round.collect::<Vec<_>>(), comparisons)
}

/// `ours` against `theirs`, as one of so many `comparisons`.
fn comparison(ours: &Record, theirs: &Record, comparisons: usize) -> Comparison {
    let ratio = ratio(ours, theirs, comparisons);
    // A collapsed rate is set by the scheduler's luck, and differs tenfold between runs.
    let precise = !ours.throughput.collapsed && !theirs.throughput.collapsed;
    let (low, high) = ratio.interval.filter(|_| precise).unzip();
    let verdict = if ours.throughput.collapsed && theirs.throughput.collapsed {
        Verdict::Unclear
    } else {
        ratio.verdict
    };
    Comparison {
        id: theirs.id.clone(),
        ratio: precise.then_some(ratio.estimate),
        low,
        high,
        verdict,
    }
}
