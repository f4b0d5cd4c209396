//! The seeded, balanced order in which contenders take their slices.

use contend_round::seed::subseed;

/// `contenders` in an order that depends only on `seed`.
pub(crate) fn shuffled(contenders: &[usize], seed: u64) -> Vec<usize> {
    let mut order = contenders.to_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order
}

/// The order of a point's turn number `turn`. Turns go in pairs, the second the reverse of the
/// first (ABC CBA), so a steady drift favours nobody.
pub(crate) fn order_of_turn(contenders: &[usize], point_seed: u64, turn: usize) -> Vec<usize> {
    let mut order = shuffled(contenders, subseed(!point_seed, turn / 2));
    if turn % 2 == 1 {
        order.reverse();
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_contender_has_the_same_mean_position() {
        let mut positions = [0; 5];
        for order in (0..10).map(|turn| order_of_turn(&[0, 1, 2, 3, 4], 7, turn)) {
            order.iter().enumerate().for_each(|(position, &index)| positions[index] += position);
        }
        assert_eq!(positions, [20; 5]);
    }

    #[test]
    fn the_seed_decides_the_order() {
        let order = |seed, turn| order_of_turn(&[0, 1, 2, 3, 4, 5], seed, turn);
        assert_eq!(order(1, 0), order(1, 0));
        assert_ne!(order(1, 0), order(2, 0));
        assert_ne!(order(1, 0), order(1, 2));
    }
}
