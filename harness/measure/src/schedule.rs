//! The seeded, balanced order in which contenders take their slices.

use contend_round::orders::Pass;
use contend_round::seed::subseed;

/// `contenders` in an order that depends only on `seed`.
pub(crate) fn shuffled(contenders: &[usize], seed: u64) -> Vec<usize> {
    let mut order = contenders.to_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order
}

/// Gives each of a round's `passes` its order. Throughput passes go in pairs, the
/// second the reverse of the first (ABC CBA), so a steady drift favours nobody. With
/// an odd number a round, pairs span rounds.
pub(crate) fn arrange(
    passes: &[Pass],
    contenders: &[usize],
    point_seed: u64,
    round: usize,
) -> Vec<(Pass, Vec<usize>)> {
    let each_round = passes.iter().filter(|&&pass| pass == Pass::Throughput).count();
    let arrange_one = |(index, &pass): (usize, &Pass)| {
        let turn = round * each_round + index;
        let mut order = shuffled(contenders, subseed(!point_seed, turn / 2));
        if turn % 2 == 1 {
            order.reverse();
        }
        (pass, order)
    };
    passes.iter().enumerate().map(arrange_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_contender_has_the_same_mean_position() {
        for slices in 1..=4 {
            let passes = vec![Pass::Throughput; slices];
            let mut positions = [0; 5];
            for (_, order) in (0..10).flat_map(|round| arrange(&passes, &[0, 1, 2, 3, 4], 7, round))
            {
                order
                    .iter()
                    .enumerate()
                    .for_each(|(position, &contender)| positions[contender] += position);
            }
            assert_eq!(positions, [20 * slices; 5]);
        }
    }

    #[test]
    fn the_seed_decides_the_order() {
        let order = |seed, round| arrange(&[Pass::Throughput; 4], &[0, 1, 2, 3, 4, 5], seed, round);
        assert_eq!(order(1, 0), order(1, 0));
        assert_ne!(order(1, 0), order(2, 0));
        assert_ne!(order(1, 0), order(1, 1));
    }
}
