//! Runs `lockmgr` under loom, and looks at its traffic in the model.

use super::{cpus, explore_seeds, params};
use crate::loom_memory::{Bug, Loom, plant};
use contend_model::simulate::{Scenario, simulate};
use contend_model::{Model, Rules};
use contend_round::Tuning;
use contend_round::shape::Shapes;
use contend_suites::lockmgr::{Design, LockMgrWorkload};
use contend_suites::postgres::lockmgr::{GroupedSlots, InlineSlots};
use std::sync::atomic::AtomicBool;

/// Explores one transaction by each thread, on one relation. `strong` says which are DDL.
fn explore<D: Design>(strong: &[bool]) {
    let seed = |thread| {
        let is_strong = |&seed: &u64| fastrand::Rng::with_seed(seed).f64() < 0.5;
        (0..).find(|seed| is_strong(seed) == (strong.get(thread) == Some(&true))).unwrap()
    };
    let params = params("lockmgr", &[("tables", 1.0), ("strong", 50.0), ("think", 0.0)]);
    explore_seeds::<LockMgrWorkload<D>>(&params, [0, 1, 2].map(seed), &[1, 1, 1][..strong.len()]);
}

#[test]
fn a_strong_lock_excludes_a_weak_one_and_another_strong_one() {
    for strong in [[false, true], [true, false], [true, true]] {
        explore::<InlineSlots<Loom>>(&strong);
        explore::<GroupedSlots<Loom>>(&strong);
    }
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_waiter_that_is_never_woken_is_found() {
    plant(Bug::DroppedWakeUps);
    explore::<InlineSlots<Loom>>(&[false, true]);
}

/// The names of the lines that move between two threads that lock so many `relations`.
fn moving_lines<D: Design>(relations: f64, tuning: &Tuning) -> Vec<&'static str> {
    let scenario = Scenario {
        params: &params("lockmgr", &[("tables", relations)]),
        shapes: &Shapes::new(),
        tuning,
        cpus: &cpus(2),
        host_cpus: 2,
        rules: Rules::ALL[0],
        seed: 1,
        warm_ops: 4,
        counted_ops: 20,
        most_events: u64::MAX,
        stop: &AtomicBool::new(false),
    };
    let lines = simulate::<LockMgrWorkload<D>>(scenario).unwrap().counted.lines;
    lines.iter().map(|line| line.name).collect()
}

#[test]
fn queries_meet_in_the_table_only_once_their_slots_are_full() {
    fn meet<D: Design>(relations: f64) -> bool {
        moving_lines::<D>(relations, Tuning::NONE).contains(&"partition lock")
    }
    assert_eq!([16.0, 17.0].map(meet::<InlineSlots<Model>>), [false, true]);
    assert_eq!([64.0, 65.0].map(meet::<GroupedSlots<Model>>), [false, true]);
}

#[test]
fn neighbours_slots_share_a_line_in_release_18_unless_they_are_padded() {
    let padded = Tuning([("slot_alignment".into(), 128)].into());
    assert_eq!(moving_lines::<GroupedSlots<Model>>(8.0, Tuning::NONE), ["fast-path slots"]);
    assert_eq!(moving_lines::<GroupedSlots<Model>>(8.0, &padded), [""; 0]);
}
