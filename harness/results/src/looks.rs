//! When to look at a point's verdicts, and how much of its error rate each look may spend.
//!
//! Stopping at the first clear answer would make false ones common if every look had the whole
//! error rate. The looks therefore come after fixed numbers of rounds, and their shares sum to 1.

/// The shares of the looks that may end a point early. Later ones are seldom reached.
const EARLY_SHARES: [f64; 10] = [0.12, 0.12, 0.12, 0.12, 0.12, 0.02, 0.02, 0.02, 0.02, 0.02];
/// The share of the look that is taken when a point's time is spent.
pub const LAST_SHARE: f64 = 0.3;
/// No look comes sooner than this. Student's t is too wide before it to settle anything.
pub const FIRST_LOOK_ROUNDS: usize = 6;
/// Nor does one come before each contender has been timed for this long: a stall that has not
/// yet happened is in no interval.
const FIRST_LOOK_NS: f64 = 400e6;

/// The rounds after which a point may end, each with its share of the error rate. Every
/// contender is timed for at least `round_ns` in a round.
pub fn early_looks(round_ns: f64) -> impl Iterator<Item = (usize, f64)> {
    let first = FIRST_LOOK_ROUNDS.max((FIRST_LOOK_NS / round_ns).round() as usize);
    std::iter::successors(Some(first), |rounds| Some(rounds + rounds.div_ceil(2))).zip(EARLY_SHARES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up::simulate;
    use crate::{Record, Verdict};

    #[test]
    fn the_shares_sum_to_the_whole_error_rate() {
        assert!(
            (early_looks(1e9).map(|(_, share)| share).sum::<f64>() + LAST_SHARE - 1.0).abs()
                < 1e-12
        );
        let rounds =
            |round_ns| early_looks(round_ns).take(3).map(|look| look.0).collect::<Vec<_>>();
        assert_eq!((rounds(20e6), rounds(1e9)), (vec![20, 30, 45], vec![6, 9, 14]));
    }

    fn has_false_verdict(records: &[Record], rates: &[f64]) -> bool {
        records.iter().zip(rates).any(|(record, ours)| {
            let comparisons = [&record.standing.vs_baseline, &record.standing.vs_best];
            comparisons.into_iter().flatten().any(|versus| {
                let truth = ours / rates[versus.id["toy/".len()..].parse::<usize>().unwrap()];
                match versus.verdict {
                    Verdict::Faster => truth <= 1.0,
                    Verdict::Slower => truth >= 1.0,
                    Verdict::Same => truth.ln().abs() > 1.03f64.ln(),
                    Verdict::Unclear => false,
                }
            })
        })
    }

    #[test]
    fn the_whole_procedure_is_wrong_at_under_one_point_in_a_hundred() {
        let mut rng = fastrand::Rng::with_seed(10);
        for (contenders, points) in [(2, 2000), (3, 1000), (8, 500), (30, 200)] {
            // All equal is the worst case for `faster`, and just over 3% apart for `same`.
            for gap in [1.0, 0.97] {
                let rates: Vec<_> =
                    (0..contenders).map(|index| if index % 2 == 0 { 1.0 } else { gap }).collect();
                let wrong = (0..points).filter(|point| {
                    has_false_verdict(
                        &simulate(&rates, &[[0.01, 0.04][point % 2]], point % 4 > 1, &mut rng),
                        &rates,
                    )
                });
                let wrong = wrong.count();
                println!("{contenders} contenders, gap {gap}: {wrong} of {points} points");
                assert!(100 * wrong <= points, "{contenders} contenders: {wrong} of {points}");
            }
        }
    }

    #[test]
    fn a_clear_point_ends_early_and_a_close_one_goes_on() {
        let mut rng = fastrand::Rng::with_seed(11);
        let clear = simulate(&[1.0, 0.5], &[0.02], false, &mut rng);
        assert_eq!(clear[1].throughput.rounds.len(), FIRST_LOOK_ROUNDS);
        assert_eq!(clear[1].standing.vs_baseline.as_ref().unwrap().verdict, Verdict::Slower);
        let close = simulate(&[1.0, 1.0], &[0.02], false, &mut rng);
        assert!(close[1].throughput.rounds.len() > FIRST_LOOK_ROUNDS);
        assert_eq!(close[1].standing.vs_baseline.as_ref().unwrap().verdict, Verdict::Same);
    }
}
