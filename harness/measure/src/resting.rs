//! Finds the contenders that are so far behind that further rounds would tell nothing of them.
//!
//! A contender rests if its ratios are known as well as a settled point's, and its interval is
//! wholly under 0.8 of the leader. It does so until some look finds that it no longer is, and the
//! baseline never does. A ratio is of the rounds that both sides had, so it may differ a little
//! from the quotient of their rates.

use contend_results::verdicts::has_settled_ratios;
use contend_results::{Field, Goal, Record};
use std::collections::HashSet;

/// A contender is far behind if the whole interval of its ratio to the leader is below this.
const FAR_BEHIND: f64 = 0.8;

/// The places of those in a judged `point` that need no rounds before its next look. The baseline
/// always does, since every ratio is to it.
pub(super) fn far_behind(point: &[Record]) -> Vec<usize> {
    let field = Field::advisable(point, &HashSet::new());
    // The intervals of other goals take both contenders to have had every round.
    let Some(leader) = field.leader().filter(|one| one.standing.goal == Goal::Throughput) else {
        return Vec::new();
    };
    let may_rest = |record: &Record| {
        record.standing.vs_best.is_some()
            && field.loses(record, leader)
            && field.versus(record, leader).high.is_none_or(|high| high < FAR_BEHIND)
            && has_settled_ratios(record, point)
    };
    (1..point.len()).filter(|&index| may_rest(&point[index])).collect()
}
