//! When to look at a point's verdicts, and how much of its error rate each look may spend.
//!
//! Stopping at the first clear answer would make false ones common if every look had the whole
//! error rate. The looks therefore come after fixed numbers of rounds, and their shares sum to 1.
//!
//! | Look | When | Share of the 1% |
//! |---|---|---|
//! | The first | After six rounds, and 500 ms of windows for each contender | 35% |
//! | Each further one | After half as many rounds again | Half that of the one before |
//! | The last | When the budget is spent | 30% |
//! | The last of a further visit | When its time is spent | That of the next look, which then halves |
//!
//! `--rounds` fixes the number of rounds, and its one look has the whole 1%.

/// The share of the look that is taken when a point's time is spent.
pub const LAST_SHARE: f64 = 0.3;
/// No look comes sooner than this. Student's t is too wide before it to settle anything.
pub const FIRST_LOOK_ROUNDS: usize = 6;
/// Nor does one come before each contender has been timed for this long: a stall that has not
/// yet happened is in no interval.
const FIRST_LOOK_NS: f64 = 500e6;

/// A moment at which a point may end early.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// The rounds after which it comes.
    pub rounds: usize,
    /// Its share of the error rate.
    pub error_share: f64,
}

impl Look {
    /// The first, where every contender is timed for `round_ns` in a round.
    pub fn first(round_ns: f64) -> Self {
        let rounds = FIRST_LOOK_ROUNDS.max((FIRST_LOOK_NS / round_ns).ceil() as usize);
        Look { rounds, error_share: (1.0 - LAST_SHARE) / 2.0 }
    }

    /// Gives its share to a look that comes before it, and keeps half as much. The shares of all that
    /// follow halve with it, so their sum stays the same.
    pub fn take_share(&mut self) -> f64 {
        self.error_share /= 2.0;
        2.0 * self.error_share
    }

    /// The one after this, which has half as many rounds again, and half of the share that is left.
    pub fn next(self) -> Self {
        Look { rounds: self.rounds + self.rounds.div_ceil(2), error_share: self.error_share / 2.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_sum_to_the_whole_error_rate() {
        let looks =
            |round_ns| std::iter::successors(Some(Look::first(round_ns)), |look| Some(look.next()));
        let shares: f64 = looks(1e9).take(50).map(|look| look.error_share).sum();
        assert!((shares + LAST_SHARE - 1.0).abs() < 1e-12);
        let rounds = |round_ns| looks(round_ns).take(3).map(|look| look.rounds).collect::<Vec<_>>();
        assert_eq!((rounds(20e6), rounds(1e9)), (vec![25, 38, 57], vec![6, 9, 14]));
    }
}
