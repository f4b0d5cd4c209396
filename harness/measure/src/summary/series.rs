//! One contender's slices of one pass.

use crate::counted::{Counted, CountedRound};
use contend_results::Rate;
use contend_round::Done;
use contend_round::observed::Observed;
use contend_round::orders::Pass;
use contend_round::slice::Slice;
use std::collections::BTreeMap;

/// One contender's slices of one pass, in each round that has any.
pub(super) struct Series<'a> {
    pub rounds: Vec<CountedRound<'a>>,
    /// Whether none of them counted, so that these are slices that were set aside.
    pub makeshift: bool,
}

impl<'a> Series<'a> {
    /// The slices that count.
    pub fn new(counted: &Counted<'a>, contender: usize, pass: Pass) -> Self {
        let of_round = |(round, slices): &CountedRound<'a>| {
            let own =
                slices.iter().filter(|slice| slice.contender == contender && slice.pass == pass);
            (*round, own.copied().collect::<Vec<_>>())
        };
        let rounds = counted.rounds.iter().map(of_round).filter(|(_, slices)| !slices.is_empty());
        Series { rounds: rounds.collect(), makeshift: false }
    }

    /// The slices that count or, if there are none, all that were taken.
    pub fn or_any(counted: &Counted<'a>, contender: usize, pass: Pass) -> Self {
        let series = Self::new(counted, contender, pass);
        match series.rounds.is_empty() {
            true => Series {
                makeshift: true,
                ..Self::new(&Counted::regardless(counted.all), contender, pass)
            },
            false => series,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Slice> {
        self.rounds.iter().flat_map(|(_, slices)| slices).copied()
    }

    /// What all the slices observed.
    pub fn observed(&self) -> Observed {
        Observed::sum(self.all().map(|slice| &slice.observed))
    }

    /// The totals of the workload's shared tallies, and of its workers' own.
    pub fn tallies(&self) -> BTreeMap<String, f64> {
        let mut totals = BTreeMap::new();
        for slice in self.all() {
            let shared = slice.observed.tallies.iter().map(|(name, &count)| (name, count as f64));
            for (name, count) in
                shared.chain(slice.metered.tallies.iter().map(|(name, &count)| (name, count)))
            {
                *totals.entry(name.clone()).or_default() += count;
            }
        }
        totals
    }

    /// The operations of all the slices.
    pub fn ops(&self) -> f64 {
        self.all().map(|slice| slice.total().ops).sum::<u64>() as f64
    }

    /// The length of all their windows.
    pub fn timed_ns(&self) -> f64 {
        self.all().map(|slice| slice.window_ns).sum()
    }

    /// The rate of `count` in each round, and the time that it is over.
    pub fn by_round(&self, count: fn(Done) -> u64) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.rounds.iter().map(move |(_, slices)| {
            let timed_ns: f64 = slices.iter().map(|slice| slice.window_ns).sum();
            let total: u64 = slices.iter().map(|slice| count(slice.total())).sum();
            (total as f64 * 1e9 / timed_ns, timed_ns)
        })
    }

    pub fn rate(&self, count: fn(Done) -> u64) -> Option<Rate> {
        Rate::of(self.by_round(count))
    }
}
