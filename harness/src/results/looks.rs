//! When to look at a point's verdicts, and how much of its error rate each look may spend.
//!
//! Stopping at the first clear answer would make false ones common if every look had the whole
//! error rate. The looks therefore come after fixed numbers of rounds, and their shares sum to 1.

/// The shares of the looks that may end a point early. Later ones are seldom reached.
const EARLY_SHARES: [f64; 10] = [0.12, 0.12, 0.12, 0.12, 0.12, 0.02, 0.02, 0.02, 0.02, 0.02];
/// The share of the look that is taken when a point's time is spent.
pub(crate) const LAST_SHARE: f64 = 0.3;
/// No look comes sooner than this. Student's t is too wide before it to settle anything.
pub(crate) const FIRST_LOOK_ROUNDS: usize = 6;
/// Nor does one come before each contender has been timed for this long: a stall that has not
/// yet happened is in no interval.
const FIRST_LOOK_NS: f64 = 400e6;

/// The rounds after which a point may end, each with its share of the error rate. Every
/// contender is timed for at least `round_ns` in a round.
pub(crate) fn early_looks(round_ns: f64) -> impl Iterator<Item = (usize, f64)> {
    let first = FIRST_LOOK_ROUNDS.max((FIRST_LOOK_NS / round_ns).round() as usize);
    std::iter::successors(Some(first), |rounds| Some(rounds + rounds.div_ceil(2))).zip(EARLY_SHARES)
}
