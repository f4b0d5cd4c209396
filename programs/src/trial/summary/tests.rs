//! Verdicts on made-up turns, whose true ratios are known.

use super::*;

/// A slice of 8 ms in which each of so many `threads` made so many `acquisitions`.
fn slice(threads: usize, acquisitions: f64) -> Option<Slice> {
    Some(Slice { ns: 8_000_000, by_thread: vec![acquisitions as u64; threads], ..Slice::default() })
}

/// The second entrant's comparison with the first.
fn versus(turns: &[Turn]) -> contend_results::Comparison {
    let mut records = ["own", "other"].map(|name| Record {
        id: format!("mutex/{name}"),
        status: Status::Ok,
        ..Record::default()
    });
    Counted::of(turns).fill(&mut records, &HashSet::new());
    records[1].standing.vs_baseline.clone().unwrap()
}

#[test]
fn a_start_up_on_one_thread_decides_nothing() {
    let alone = vec![Turn(vec![slice(1, 4e5), slice(1, 8e5)]); 50];
    let together = vec![Turn(vec![slice(2, 1e4), slice(2, 0.8e4)]); 50];
    assert!((versus(&[alone.clone(), together].concat()).ratio.unwrap() - 0.8).abs() < 1e-9);
    assert!((versus(&alone).ratio.unwrap() - 2.0).abs() < 1e-9);
}

#[test]
fn the_programs_own_count_wins_over_acquisitions() {
    let with =
        |acquisitions, progress| slice(2, acquisitions).map(|slice| Slice { progress, ..slice });
    assert_eq!(
        versus(&vec![Turn(vec![with(1e4, 200), with(3e4, 100)]); 20])
            .ratio
            .map(|ratio| (ratio * 1e3).round()),
        Some(500.0)
    );
}

#[test]
fn phases_and_idle_spells_rarely_set_a_lock_apart_from_itself() {
    let mut rng = fastrand::Rng::with_seed(1);
    let is_fooled = |_: &u32| {
        let (mut level, mut order) = (1e4, [0, 1]);
        let turn = |number: usize| {
            if number.is_multiple_of(2) {
                rng.shuffle(&mut order)
            } else {
                order.reverse()
            }
            let mut turn = Turn(vec![None; 2]);
            for entrant in order {
                // A phase lasts for some 20 slices.
                level =
                    if rng.u8(..20) == 0 { [0.0, 1e3, 1e4, 1e5][rng.usize(..4)] } else { level };
                turn.0[entrant] = slice(2, level * (0.95 + 0.1 * rng.f64()));
            }
            turn
        };
        let turns: Vec<_> = (0..200).map(turn).collect();
        matches!(versus(&turns).verdict, Verdict::Faster | Verdict::Slower)
    };
    assert!((0..300).filter(is_fooled).count() <= 6);
}

#[test]
fn a_thread_that_loses_while_another_gains_is_seen() {
    let with = |by_thread: [u64; 2]| {
        Some(Slice { ns: 1, by_thread: by_thread.into(), ..Slice::default() })
    };
    let turns = vec![Turn(vec![with([1000, 400]), with([3000, 100])]); 10];
    assert_eq!(Counted::of(&turns).worst_thread(1), Some(0.25));
}
