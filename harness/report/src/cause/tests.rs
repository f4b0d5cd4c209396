//! Causes of made-up gaps.

use super::*;
use contend_results::made_up::{record, rounds};
use contend_results::verdicts::judge;

/// A result of two threads with these parts, in the order of [`Part::ALL`], each with this `margin`.
fn with_parts(name: &str, parts: [f64; 8], margin: f64) -> Record {
    with_threads(name, 2, parts, margin)
}

/// The same for so many `threads`, on two CPUs.
fn with_threads(name: &str, threads: usize, parts: [f64; 8], margin: f64) -> Record {
    let millions = 1e3 * threads as f64 / parts.iter().sum::<f64>();
    let mut record = record(name, threads, rounds(millions, 0.0));
    record.cpus = (0..threads).map(|thread| thread % 2).collect();
    record.observed.ns_per_op = Some(Part::ALL.into_iter().zip(parts.map(Some)).collect());
    record.observed.ns_per_op_margin = Some(Part::ALL.map(|part| (part, Some(margin))).into());
    record
}

/// The cause of the first of `point`, which must be the only one to have a cause.
fn cause(mut point: Vec<Record>) -> String {
    judge(&mut point);
    explain_losers(&mut point);
    assert!(point[1..].iter().all(|record| record.standing.cause.is_none()));
    point[0].standing.cause.clone().unwrap()
}

const WINNER: [f64; 8] = [200.0, 50.0, 10.0, 40.0, 50.0, 0.0, 0.0, 0.0];

fn against_winner(parts: [f64; 8], margin: f64) -> String {
    cause(vec![with_parts("a", parts, margin), with_parts("b", WINNER, margin)])
}

#[test]
fn the_largest_differences_are_named() {
    assert_eq!(
        against_winner([200.0, 50.0, 9.0, 49.0, 83.0, 0.0, 0.0, 0.0], 2.0),
        "a is 41.0ns slower than b: 33.0ns spinning, about 9ns moving cache lines."
    );
    assert_eq!(
        against_winner([200.0, 50.0, 10.0, 40.0, 0.0, 0.0, 150.0, 0.0], 2.0),
        "a is 100ns slower than b: 150ns in the kernel, less 50.0ns spinning."
    );
}

#[test]
fn a_difference_within_its_margin_is_no_cause() {
    let parts = [200.0, 50.0, 10.0, 60.0, 70.0, 0.0, 0.0, 0.0];
    assert_eq!(
        against_winner(parts, 15.0),
        "a is 40.0ns slower than b: about 40ns spinning or moving cache lines."
    );
    assert!(against_winner(parts, 30.0).ends_with("; no one part of that is beyond its margin."));
}

#[test]
fn what_a_control_shows_too_is_no_cause() {
    let loser = [200.0, 50.0, 10.0, 40.0, 50.0, 0.0, 0.0, 60.0];
    let none = [200.0, 50.0, 0.0, 0.0, 0.0, 0.0, 0.0, 60.0];
    let control = Record { control: true, ..with_parts("none", none, 2.0) };
    assert!(against_winner(loser, 2.0).contains("waiting for a CPU"));
    let point = vec![with_parts("a", loser, 2.0), with_parts("b", WINNER, 2.0), control];
    assert!(cause(point).contains("no one part"));
}

#[test]
fn with_more_threads_than_cpus_the_wait_for_one_is_blamed_on_what_keeps_them_busy() {
    let crowded = |name, spin: f64| {
        let on_cpu = 300.0 + spin;
        with_threads(name, 8, [200.0, 50.0, 10.0, 40.0, spin, 0.0, 0.0, 3.0 * on_cpu], 5.0)
    };
    assert_eq!(
        cause(vec![crowded("a", 650.0), crowded("b", 50.0)]),
        "a is 600ns slower than b on each CPU: 600ns spinning."
    );
}

#[test]
fn one_that_never_settled_has_a_cause_only_if_it_is_far_behind() {
    let with_spin = |spin| {
        let mut point = vec![
            with_parts("a", [200.0, 50.0, 10.0, 40.0, spin, 0.0, 0.0, 0.0], 2.0),
            with_parts("b", WINNER, 2.0),
        ];
        point[0].throughput.steady = Some(false);
        judge(&mut point);
        explain_losers(&mut point);
        point.swap_remove(0).standing.cause
    };
    assert_eq!(with_spin(60.0), None);
    assert!(with_spin(450.0).unwrap().starts_with("a, which never settled, is 400ns slower"));
}

#[test]
fn a_suites_own_mechanism_comes_first() {
    let slow = [200.0, 50.0, 3000.0, 40.0, 50.0, 0.0, 0.0, 0.0];
    let mut point = vec![with_parts("a", slow, 2.0), with_parts("b", WINNER, 2.0)];
    for (record, misses) in point.iter_mut().zip([0.69, 0.0]) {
        record.observed.metrics.insert("miss_ratio".into(), Some(misses));
    }
    assert_eq!(cause(point), "a is 2.99us slower than b: it misses on 69% of lookups, against 0%.");
}
