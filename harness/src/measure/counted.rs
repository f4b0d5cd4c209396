//! The slices of a point that count.

use super::protocol::Round;
use crate::round::orders::Pass;
use crate::round::slice::Slice;

/// A round, and those of its slices that count.
pub(super) type CountedRound<'a> = (&'a Round, Vec<&'a Slice>);

/// The slices of a point that count.
pub(super) struct Counted<'a> {
    /// Every round that was run.
    pub all: &'a [Round],
    pub rounds: Vec<CountedRound<'a>>,
    /// The core distance in those slices.
    pub distance_ns: Option<f64>,
    /// Whether so much was disturbed that even these slices support no verdict.
    pub disturbed: bool,
}

impl<'a> Counted<'a> {
    /// Every slice of `rounds`.
    pub fn of(rounds: &'a [Round]) -> Self {
        let whole = |round: &'a Round| (round, round.turns.iter().flatten().collect());
        Counted {
            all: rounds,
            rounds: rounds.iter().map(whole).collect(),
            distance_ns: None,
            disturbed: false,
        }
    }

    /// The number of rounds that have throughput to count.
    pub fn len(&self) -> usize {
        let has_throughput =
            |slices: &[&Slice]| slices.iter().any(|slice| slice.pass == Pass::Throughput);
        self.rounds.iter().filter(|(_, slices)| has_throughput(slices)).count()
    }
}
