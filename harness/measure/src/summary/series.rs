//! One contender's slices of one pass.

use crate::counted::{Counted, CountedRound, DISTURBED_SHARE, distances};
use contend_results::{RoundFigures, median};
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
    /// The slices that count. Of an observation those are the undisturbed ones or, if there are none, all.
    pub fn new(counted: &Counted<'a>, contender: usize, pass: Pass) -> Self {
        let own = |rounds: &[CountedRound<'a>], admit: &dyn Fn(&Slice) -> bool| -> Vec<_> {
            let is_own =
                |slice: &&Slice| slice.contender == contender && slice.pass == pass && admit(slice);
            let rounds = rounds.iter().map(|(round, slices)| {
                (*round, slices.iter().copied().filter(is_own).collect::<Vec<_>>())
            });
            rounds.filter(|(_, slices)| !slices.is_empty()).collect()
        };
        let rounds = own(&counted.rounds, &|slice| {
            pass == Pass::Throughput || slice.lost_share() <= DISTURBED_SHARE
        });
        if !rounds.is_empty() {
            return Series { rounds, makeshift: false };
        }
        let all: Vec<_> = counted
            .all
            .iter()
            .map(|round| (round, round.turns.iter().flatten().collect()))
            .collect();
        Series { rounds: own(&all, &|_| true), makeshift: true }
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

    /// What each round's weight in a mean is multiplied by. Luck lasts for a whole round, so one that
    /// has a long slice tells little more than another, and weighs the same but for its stalls.
    pub fn scales(&self) -> Vec<f64> {
        let planned_ns = |slices: &[&Slice]| {
            slices.iter().map(|slice| slice.window_ns - slice.overrun_ns).sum::<f64>()
        };
        let has_long = |slices: &[&Slice]| slices.iter().any(|slice| slice.is_long);
        let rounds = || self.rounds.iter().map(|(_, slices)| slices);
        let usual_ns =
            median(rounds().filter(|slices| !has_long(slices)).map(|slices| planned_ns(slices)));
        let scale = |slices: &Vec<&Slice>| {
            usual_ns.filter(|_| has_long(slices)).map_or(1.0, |ns| ns / planned_ns(slices).max(ns))
        };
        rounds().map(scale).collect()
    }

    /// The figures of each round, whose rates are of `count`.
    pub fn by_round(&self, count: fn(Done) -> u64) -> Vec<RoundFigures> {
        let figures = |((round, slices), scale): (&CountedRound, f64)| {
            let timed_ns: f64 = slices.iter().map(|slice| slice.window_ns).sum();
            let total: u64 = slices.iter().map(|slice| count(slice.total())).sum();
            RoundFigures {
                number: Some(round.number),
                ops_per_sec: total as f64 * 1e9 / timed_ns,
                slices: slices.iter().map(|slice| slice.ops_per_sec()).collect(),
                lost_ns: slices.iter().map(|slice| slice.lost_ns as u64).collect(),
                timed_ns: Some(timed_ns),
                weight_ns: (scale < 1.0).then_some(scale * timed_ns),
                core_distance_ns: median(distances(slices.iter().copied())).or(round.distance_ns),
            }
        };
        self.rounds.iter().zip(self.scales()).map(figures).collect()
    }
}
