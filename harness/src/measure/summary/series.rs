//! One contender's slices of one pass.

use crate::measure::protocol::Slice;
use crate::measure::supervise::Round;
use crate::plan::timing::Pass;
use crate::results::Rate;
use crate::results::stats::median;
use crate::round::observed::Observed;
use crate::round::workload::Done;

/// One contender's slices of one pass, round by round.
pub(super) struct Series<'a>(pub Vec<Vec<&'a Slice>>);

impl<'a> Series<'a> {
    pub fn new(rounds: &'a [Round], contender: usize, pass: Pass) -> Self {
        let of_round = |round: &'a Round| {
            let own = round
                .slices
                .iter()
                .filter(|(index, slice)| *index == contender && slice.pass == pass);
            own.map(|(_, slice)| slice).collect()
        };
        Series(rounds.iter().map(of_round).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Slice> {
        self.0.iter().flatten().copied()
    }

    /// What all of them observed.
    pub fn observed(&self) -> Observed {
        Observed::sum(self.all().map(|slice| &slice.observed))
    }

    /// All their operations.
    pub fn ops(&self) -> f64 {
        self.all().map(|slice| slice.total().ops).sum::<u64>() as f64
    }

    /// The rate of `count` in each slice of each round.
    pub fn rates(&self, count: fn(Done) -> u64) -> Vec<Vec<f64>> {
        let rate = |slice: &&Slice| slice.per_second(count(slice.total()));
        self.0.iter().map(|round| round.iter().map(rate).collect()).collect()
    }

    pub fn estimate(&self, count: fn(Done) -> u64) -> Option<Rate> {
        Rate::of(
            self.rates(count)
                .iter()
                .map(|slices| (slices.iter().sum::<f64>() / slices.len() as f64, 1.0)),
        )
    }
}
