//! What contenders are ranked by, and the intervals of the goals that are costs.
//!
//! The round is the statistical unit here too. A tail is made of rare episodes, such as a stall that
//! delays hundreds of operations at once, so counting operations would overstate what is known of it.
//!
//! With `--goal cpu`, the ratio is that of CPU time for each operation, and its interval is found
//! as for throughput. Under `--rate`, a worker reads its CPU clock whenever it starts or stops
//! being busy, so its wait for a request is left out. Those readings add a few hundred nanoseconds
//! to latency.
//!
//! With `--goal p99`, the percentile is of all rounds' durations together. The interval holds every
//! duration whose share of longer ones cannot be told from 1%, given how that share varies between
//! rounds (Francisco and Fuller, 1991). It needs 1,000 durations. Two such intervals give the
//! ratio's (Zou and Donner, 2008), with no credit for pairing, so it errs on the wide side. Such a
//! point also goes on until each percentile's own 95% interval is within about 12%.

use super::figures::Bounded;
use super::stats::{self, Ratio, mean_and_variance, weighted_mean};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The share of durations that are longer than their 99th percentile.
const TAIL: f64 = 0.01;
/// With fewer durations than this, under ten are in the tail, and its percentile has no interval.
const LEAST_DURATIONS: u64 = 1000;
/// What a percentile may be off by from its histogram's bins alone: a factor, and then nanoseconds.
const RESOLUTION: (f64, f64) = (1.005, 1.0);

/// What verdicts rank contenders by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// The most operations a second.
    #[default]
    Throughput,
    /// The least 99th percentile: of latency under an offered rate, and otherwise of waits.
    P99,
    /// The least CPU time for each operation.
    Cpu,
}

/// One contender's evidence for a goal that is a cost, in nanoseconds.
pub enum Cost {
    /// The mean of each round, and its weight. Contenders of one point have the same rounds.
    Mean(Vec<(f64, f64)>),
    /// The 99th percentile of all rounds' durations together.
    Percentile(Tail),
}

/// How the share of long durations falls as the threshold rises.
pub struct Tail {
    rounds: usize,
    durations: u64,
    /// One for each duration that occurred, in rising order.
    steps: Vec<Step>,
}

struct Step {
    ns: f64,
    /// The share of all durations that are longer.
    longer: f64,
    /// The standard error of that share's logarithm.
    error: f64,
}

impl Tail {
    /// The tail of `rounds`, each of which counts its durations by their length.
    pub fn of(rounds: &[BTreeMap<u64, u64>]) -> Self {
        let rounds: Vec<_> = rounds.iter().filter(|counts| !counts.is_empty()).collect();
        let sizes: Vec<u64> = rounds.iter().map(|counts| counts.values().sum()).collect();
        let durations = sizes.iter().sum();
        let mut by_length = BTreeMap::<u64, Vec<(usize, u64)>>::new();
        for (round, counts) in rounds.iter().enumerate() {
            for (&ns, &count) in *counts {
                by_length.entry(ns).or_default().push((round, count));
            }
        }
        let mut left = sizes.clone();
        let step = |(ns, counts): (u64, Vec<(usize, u64)>)| {
            counts.into_iter().for_each(|(round, count)| left[round] -= count);
            let shares =
                left.iter().zip(&sizes).map(|(&left, &all)| (left as f64 / all as f64, all as f64));
            let (_, errors) = weighted_mean(shares);
            let count = left.iter().sum::<u64>() as f64;
            let longer = count / durations as f64;
            // Rounds that happen to agree cannot do better than independent durations would.
            let variance = mean_and_variance(&errors).1.max((1.0 - longer) / count.max(1.0));
            Step { ns: ns as f64, longer, error: variance.sqrt() }
        };
        Tail { rounds: rounds.len(), durations, steps: by_length.into_iter().map(step).collect() }
    }

    /// The percentile, and the durations whose share of longer ones cannot be told from 1%, with this
    /// chance of `error` (test inversion; Francisco and Fuller, 1991). Where the distribution has a
    /// gap near its percentile, the interval rightly spans the gap.
    fn bounded(&self, error: f64) -> Option<Bounded> {
        let at = self.steps.iter().position(|step| step.longer <= TAIL)?;
        let t = stats::student(self.rounds as f64 - 1.0, error);
        let interval = t.filter(|_| self.durations >= LEAST_DURATIONS).and_then(|t| {
            // Shares are skewed to the right, so each end takes the scale on which it is the wider.
            let above = |step: &Step| 1.0 - TAIL / step.longer > t * step.error;
            let below = |step: &&Step| (TAIL / step.longer).ln() > t * step.error;
            let low = self.steps[..at].iter().rposition(above).map_or(0, |index| index + 1);
            let high = self.steps[at..].iter().find(below)?;
            let (factor, ns) = RESOLUTION;
            Some(((self.steps[low].ns / factor - ns).max(0.0), high.ns * factor + ns))
        });
        let (low, high) = interval.unzip();
        Some(Bounded { value: self.steps[at].ns, low, high })
    }
}

impl Cost {
    /// The cost and its 95% interval, if anything was measured.
    pub fn bounded(&self) -> Option<Bounded> {
        match self {
            Cost::Mean(rounds) if rounds.is_empty() => None,
            Cost::Mean(rounds) => Some(Bounded::mean_of(rounds.iter().copied())),
            Cost::Percentile(tail) => tail.bounded(0.05),
        }
    }

    /// How many times cheaper this is than `other`, spending `error_share` of the point's error rate.
    pub fn advantage_over(&self, other: &Cost, error_share: f64) -> Option<Ratio> {
        match (self, other) {
            (Cost::Mean(ours), Cost::Mean(theirs))
                if ours.len() == theirs.len() && !ours.is_empty() =>
            {
                Some(stats::compare_means(
                    [theirs, ours].map(|rounds| rounds.iter().copied()),
                    error_share,
                ))
            }
            (Cost::Percentile(ours), Cost::Percentile(theirs)) => {
                let error = stats::ERROR_RATE * error_share;
                let rounds = ours.rounds.min(theirs.rounds);
                Some(ratio_of_bounded(theirs.bounded(error)?, ours.bounded(error)?, rounds))
            }
            _ => None,
        }
    }
}

/// The ratio of two estimates, with an interval from theirs (MOVER; Zou and Donner, 2008). It takes
/// them for independent, which only widens it: what a round does to one, it tends to do to the other.
pub(super) fn ratio_of_bounded(over: Bounded, under: Bounded, rounds: usize) -> Ratio {
    let log = |ns: f64| ns.max(1.0).ln();
    let reach =
        |one: Bounded| Some((log(one.value) - log(one.low?), log(one.high?) - log(one.value)));
    let margins = reach(over)
        .zip(reach(under))
        .map(|(over, under)| (over.0.hypot(under.1), over.1.hypot(under.0)));
    stats::conclude_within(log(over.value) - log(under.value), margins, rounds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verdict;
    use fastrand::Rng;

    /// The tail of so many `rounds` of 300 exponential durations with a mean of `mean_ns`. Each round
    /// has the chance `stalls` that a fifth of its durations are twenty times as long.
    fn tail(rounds: usize, mean_ns: f64, stalls: f64, rng: &mut Rng) -> Cost {
        let round = |_| {
            let stalled = if rng.f64() < stalls { 60 } else { 0 };
            let mut counts = BTreeMap::new();
            for index in 0..300 {
                let ns =
                    -mean_ns * (1.0 - rng.f64()).ln() * if index < stalled { 20.0 } else { 1.0 };
                // Bins of 2%, to keep the test quick.
                *counts.entry(((ns.ln() * 50.0).round() / 50.0).exp() as u64).or_default() += 1;
            }
            counts
        };
        Cost::Percentile(Tail::of(&(0..rounds).map(round).collect::<Vec<_>>()))
    }

    #[test]
    fn the_interval_covers_the_exponentials_percentile() {
        let (mut rng, truth) = (Rng::with_seed(1), 1e5 * 100f64.ln());
        let covers = |_: &usize| {
            let found = tail(10, 1e5, 0.0, &mut rng).bounded().unwrap();
            assert!(found.high.unwrap() < 2.0 * found.low.unwrap());
            (found.low.unwrap()..=found.high.unwrap()).contains(&truth)
        };
        let covered = (0..200).filter(covers).count();
        assert!(covered >= 190, "{covered}");
    }

    #[test]
    fn a_copy_is_not_told_from_its_original_though_rare_stalls_decide_the_tail() {
        let mut rng = Rng::with_seed(2);
        // With a stall in one round of 20, stalled durations are 1% of all: the worst case.
        for (rounds, stalls) in [(6, 0.2), (20, 0.05), (20, 0.15), (40, 0.05)] {
            let (mut fooled, mut far_apart) = (0, 0);
            for _ in 0..300 {
                let [ours, theirs] = [(); 2].map(|()| tail(rounds, 1e5, stalls, &mut rng));
                let ratio = ours.advantage_over(&theirs, 1.0).unwrap();
                fooled += usize::from(matches!(ratio.verdict, Verdict::Faster | Verdict::Slower));
                far_apart += usize::from(ratio.estimate.ln().abs() > 1.5f64.ln());
            }
            println!("{rounds} rounds, stalls {stalls}: {fooled} fooled, {far_apart} far apart");
            assert!(fooled <= 3 && far_apart > 60, "{fooled} fooled, {far_apart} far apart");
        }
    }

    #[test]
    fn a_lower_cost_is_faster_and_too_few_durations_are_unclear() {
        let mut rng = Rng::with_seed(3);
        let [quick, slow, few] =
            [(20, 1e5), (20, 2e5), (3, 9e5)].map(|(rounds, ns)| tail(rounds, ns, 0.0, &mut rng));
        let ratio = quick.advantage_over(&slow, 0.1).unwrap();
        assert!(ratio.verdict == Verdict::Faster && (1.8..2.2).contains(&ratio.estimate));
        assert_eq!(quick.advantage_over(&few, 1.0).unwrap().verdict, Verdict::Unclear);

        let mean =
            |ns: f64| Cost::Mean((1..=10).map(|round| (ns * f64::from(round), 1.0)).collect());
        let ratio = mean(300.0).advantage_over(&mean(100.0), 1.0).unwrap();
        assert!(ratio.verdict == Verdict::Slower && (3.0 * ratio.estimate - 1.0).abs() < 1e-9);
    }
}
