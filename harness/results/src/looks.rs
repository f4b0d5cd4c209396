//! When to look at a point's verdicts, and how much of its error rate each look may spend.
//!
//! Stopping at the first clear answer would make false ones common if every look had the whole
//! error rate. The looks therefore come after fixed numbers of rounds, and their shares sum to 1.

/// The share of the look that is taken when a point's time is spent.
pub const LAST_SHARE: f64 = 0.3;
/// No look comes sooner than this. Student's t is too wide before it to settle anything.
pub const FIRST_LOOK_ROUNDS: usize = 6;
/// Nor does one come before each contender has been timed for this long: a stall that has not
/// yet happened is in no interval.
const FIRST_LOOK_NS: f64 = 500e6;

/// The rounds after which a point may end, each with its share of the error rate. Every
/// contender is timed for at least `round_ns` in a round.
pub fn early_looks(round_ns: f64) -> impl Iterator<Item = (usize, f64)> {
    let first = FIRST_LOOK_ROUNDS.max((FIRST_LOOK_NS / round_ns).ceil() as usize);
    // Each has half as many rounds again as the one before, and half of the share that is left.
    let next = |&(rounds, share): &(usize, f64)| Some((rounds + rounds.div_ceil(2), share / 2.0));
    std::iter::successors(Some((first, (1.0 - LAST_SHARE) / 2.0)), next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_sum_to_the_whole_error_rate() {
        assert!(
            (early_looks(1e9).take(50).map(|(_, share)| share).sum::<f64>() + LAST_SHARE - 1.0)
                .abs()
                < 1e-12
        );
        let rounds =
            |round_ns| early_looks(round_ns).take(3).map(|look| look.0).collect::<Vec<_>>();
        assert_eq!((rounds(20e6), rounds(1e9)), (vec![25, 38, 57], vec![6, 9, 14]));
    }
}
