//! From per-round figures to intervals and verdicts. `docs/method.md` explains the choices.

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// The chance of any false verdict at one point.
pub(crate) const ERROR_RATE: f64 = 0.01;
/// A smaller ratio than this is not worth calling faster.
const LEAST_EFFECT: f64 = 1.01;
/// An interval inside this ratio, either way, is called the same.
pub(crate) const SAME_WITHIN: f64 = 1.03;
/// Stands for a figure of zero, which has no logarithm.
pub(crate) const LEAST_FIGURE: f64 = 0.01;
/// With fewer rounds than this, every verdict is unclear.
pub const LEAST_ROUNDS: usize = 3;

/// How one contender compares with another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The interval lies above no change, and the effect exceeds 1%.
    Faster,
    /// The interval lies below no change, and the effect exceeds 1%.
    Slower,
    /// The whole interval is within 3% of no change.
    Same,
    /// The figures support no other verdict.
    Unclear,
}

/// A ratio, of which more is better.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub estimate: f64,
    /// The interval of the ratio. A single round has none.
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

/// The middle value, or `None` of nothing.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let sorted = sorted(values.into_iter().collect());
    let upper = sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2.0)
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// The narrowest pair of order statistics that holds the true median with 95%
/// confidence, whatever the distribution. Under six values none does, and this is
/// their range.
pub(crate) fn median_interval(values: &[f64]) -> Option<(f64, f64)> {
    let n = values.len();
    let below = Binomial::new(0.5, n as u64).ok().filter(|_| n > 1)?;
    let trimmed = (1..n / 2).take_while(|&k| 2.0 * below.cdf(k as u64) <= 0.05).count();
    let sorted = sorted(values.to_vec());
    Some((sorted[trimmed], sorted[n - 1 - trimmed]))
}

/// Judges one log ratio a round, spending `error_share` of the point's error rate.
pub(crate) fn compare(log_ratios: &[f64], error_share: f64) -> Ratio {
    let (mean, variance) = mean_and_variance(log_ratios);
    let t = student(log_ratios.len() as f64 - 1.0, ERROR_RATE * error_share);
    let margins = t.map(|t| {
        // A few bad rounds are a sign of more that were missed, so the interval reaches further their way.
        // This is Johnson's correction (1978), on that side alone.
        let further = clear_skewness(log_ratios) * (2.0 * t * t + 1.0)
            / 6.0
            / (log_ratios.len() as f64).sqrt();
        ((t - further.min(0.0)) * variance.sqrt(), (t + further.max(0.0)) * variance.sqrt())
    });
    conclude_within(mean, margins, log_ratios.len())
}

/// The skewness of `values`, less the standard error that it has when they are normal.
fn clear_skewness(values: &[f64]) -> f64 {
    let (count, mean) = (values.len() as f64, mean_and_variance(values).0);
    let moment = |power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / count;
    let skewness = moment(3) / moment(2).powf(1.5).max(f64::MIN_POSITIVE);
    (skewness.abs() - (6.0 / count).sqrt()).max(0.0).copysign(skewness)
}

/// Judges the first of two means over the second, each of a value and its weight in each of the same
/// rounds. What a round did to both cancels.
pub(crate) fn compare_means(
    pair: [impl Iterator<Item = (f64, f64)> + Clone; 2],
    error_share: f64,
) -> Ratio {
    let [(first, first_errors), (second, second_errors)] = pair.map(weighted_mean);
    let estimate = (first.max(LEAST_FIGURE) / second.max(LEAST_FIGURE)).ln();
    let by_round = first_errors.iter().zip(second_errors).map(|(a, b)| estimate + a - b);
    compare(&by_round.collect::<Vec<_>>(), error_share)
}

/// Judges the log ratio `mean`, give or take `half`, from so many `rounds`.
pub(crate) fn conclude(mean: f64, half: Option<f64>, rounds: usize) -> Ratio {
    conclude_within(mean, half.map(|half| (half, half)), rounds)
}

/// Judges the log ratio `mean`, which may be too high and too low by these `margins`.
pub(crate) fn conclude_within(mean: f64, margins: Option<(f64, f64)>, rounds: usize) -> Ratio {
    let interval = margins.map(|(down, up)| ((mean - down).exp(), (mean + up).exp()));
    // Two wild rounds can overflow, and JSON has no infinity.
    let interval = interval.filter(|(_, high)| high.is_finite());
    let estimate = mean.exp();
    let verdict = match interval.filter(|_| rounds >= LEAST_ROUNDS) {
        Some((low, _)) if low > 1.0 && estimate > LEAST_EFFECT => Verdict::Faster,
        Some((_, high)) if high < 1.0 && estimate < 1.0 / LEAST_EFFECT => Verdict::Slower,
        Some((low, high)) if low >= 1.0 / SAME_WITHIN && high <= SAME_WITHIN => Verdict::Same,
        _ => Verdict::Unclear,
    };
    Ratio { estimate, interval, verdict }
}

/// How many standard errors make an interval, at so many degrees of `freedom` and `comparisons`.
pub(crate) fn critical(freedom: f64, comparisons: usize) -> Option<f64> {
    student(freedom, ERROR_RATE / comparisons.max(1) as f64)
}

/// The value that Student's t exceeds, either way, with the probability `error`.
pub fn student(freedom: f64, error: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - error / 2.0))
}

/// The mean of values that each come with a weight, and each value's part in its relative error.
/// The parts average to 0, and their standard error is that of the mean's logarithm (the delta
/// method for a ratio estimator).
pub(crate) fn weighted_mean(values: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, Vec<f64>) {
    let count = values.clone().count() as f64;
    let total: f64 = values.clone().map(|(value, weight)| value * weight).sum();
    let mean = total / values.clone().map(|(_, weight)| weight).sum::<f64>();
    let part = |(value, weight): (f64, f64)| {
        if total > 0.0 { (value - mean) * weight * count / total } else { 0.0 }
    };
    (mean, values.map(part).collect())
}

/// The mean, and the square of its standard error.
pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let n = values.len() as f64;
    let mean = values.iter().sum::<f64>() / n;
    (mean, values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (n - 1.0) / n)
}

/// Jain's fairness index: 1 when all shares are equal, 1/n when one thread has all.
pub fn fairness(shares: &[f64]) -> Option<f64> {
    let squares: f64 = shares.iter().map(|share| share * share).sum();
    (squares > 0.0).then(|| shares.iter().sum::<f64>().powi(2) / (shares.len() as f64 * squares))
}

/// Splits positive values wherever one is half as much again as the next smaller,
/// and gives each group's median and size.
pub fn modes(values: impl IntoIterator<Item = f64>) -> Vec<(f64, usize)> {
    let sorted = sorted(values.into_iter().collect());
    let groups = sorted.chunk_by(|a, b| *b < a * 1.5);
    groups.filter_map(|group| Some((median(group.iter().copied())?, group.len()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten log ratios with the given mean ratio, alternately `spread` above and below.
    fn rounds(ratio: f64, spread: f64) -> Vec<f64> {
        (0..10).map(|i| ratio.ln() + if i % 2 == 0 { spread } else { -spread }).collect()
    }

    #[test]
    fn the_interval_matches_a_t_table() {
        // The standard error is 0.03 / 3. With 9 degrees of freedom, t is 3.250 at
        // 99% and 4.781 at 99.9%.
        for (comparisons, t) in [(1.0, 3.250), (10.0, 4.781)] {
            let (low, high) = compare(&rounds(1.0, 0.03), 1.0 / comparisons).interval.unwrap();
            assert!((high.ln() - t * 0.01).abs() < 1e-5);
            assert!((low.ln() + t * 0.01).abs() < 1e-5);
        }
    }

    #[test]
    fn one_bad_round_reaches_about_as_far_as_poissons_table_allows() {
        // One event is seen in under 0.5% of the cases where 7.43 are expected.
        let log_ratios = [vec![-0.2], vec![0.0; 19]].concat();
        let (low, high) = compare(&log_ratios, 1.0).interval.unwrap();
        assert!((6.0..7.5).contains(&(low.ln() / -0.01)) && high.ln() < 0.02);
    }

    #[test]
    fn verdicts_need_both_certainty_and_size() {
        let verdict = |ratio, spread| compare(&rounds(ratio, spread), 1.0).verdict;
        assert_eq!(verdict(1.05, 0.01), Verdict::Faster);
        assert_eq!(verdict(0.95, 0.01), Verdict::Slower);
        assert_eq!(verdict(1.005, 0.0001), Verdict::Same);
        assert_eq!(verdict(1.05, 0.1), Verdict::Unclear);
        assert_eq!(compare(&rounds(2.0, 0.001)[..2], 1.0).verdict, Verdict::Unclear);
        assert!(compare(&[0.1], 1.0).interval.is_none());
    }

    #[test]
    fn noise_alone_rarely_gets_a_verdict() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut noise = || ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0) * 0.1;
        let fooled = (0..2000).filter(|_| {
            (0..5).any(|_| {
                let ratios: Vec<_> = (0..10).map(|_| noise()).collect();
                matches!(compare(&ratios, 0.2).verdict, Verdict::Faster | Verdict::Slower)
            })
        });
        // 1% of 2,000 points is 20.
        assert!((8..=35).contains(&fooled.count()));
    }

    #[test]
    fn median_intervals_match_the_sign_test_table() {
        let interval = |n: u32| median_interval(&(1..=n).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!(interval(1), None);
        assert_eq!(interval(5), Some((1.0, 5.0)));
        assert_eq!(interval(10), Some((2.0, 9.0)));
        assert_eq!(interval(20), Some((6.0, 15.0)));
        assert_eq!(median([4.0, 1.0, 2.0, 3.0]), Some(2.5));
        assert_eq!(median([]), None);
    }

    #[test]
    fn fairness_runs_from_one_thread_to_all() {
        assert_eq!(fairness(&[5.0, 5.0]), Some(1.0));
        assert_eq!(fairness(&[8.0, 0.0, 0.0, 0.0]), Some(0.25));
        assert_eq!(fairness(&[0.0, 0.0]), None);
    }

    #[test]
    fn distances_split_into_modes() {
        assert_eq!(modes([115.0, 13.0, 28.0, 14.0, 117.0]), [(13.5, 2), (28.0, 1), (116.0, 2)]);
        assert_eq!(modes([50.0, 55.0, 70.0]).len(), 1);
    }
}
