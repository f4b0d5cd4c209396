//! Advice on made-up results, whose true rates are known.

use super::*;
use crate::made_up::{self, record, rounds};
use crate::verdicts::judge;

/// A judged point of `a`, `b`, `c` and so on, each with its rate and its noise.
fn point(threads: usize, contenders: &[(f64, f64)]) -> Vec<Record> {
    let named = ('a'..).zip(contenders);
    let mut records: Vec<_> = named
        .map(|(name, &(rate, noise))| record(&name.to_string(), threads, rounds(rate, noise)))
        .collect();
    judge(&mut records);
    records
}

fn quiet(threads: usize, rates: &[f64]) -> Vec<Record> {
    point(threads, &rates.iter().map(|&rate| (rate, 0.0)).collect::<Vec<_>>())
}

fn advise(points: &[Vec<Record>]) -> Vec<Advice> {
    super::advise(&made_up::run(points.concat())).into_iter().map(|(advice, _)| advice).collect()
}

/// Why the last of `points` has no choice.
fn last_doubt(points: &[Vec<Record>]) -> NoChoice {
    super::advise(&made_up::run(points.concat())).pop().unwrap().1.unwrap()
}

fn choices(advice: &[Advice]) -> Vec<(&[usize], Option<&str>)> {
    advice.iter().map(|one| (&one.threads[..], one.choice.as_deref().map(|id| &id[4..]))).collect()
}

#[test]
fn a_tie_keeps_the_baseline() {
    let advice = advise(&[quiet(1, &[1.0, 1.005, 0.9]), quiet(2, &[1.0, 1.02, 1.0])]);
    assert_eq!(choices(&advice), [(&[1, 2][..], Some("a"))]);
    assert_eq!(advice[0].shortlist, ["toy/a", "toy/b"]);
    assert_eq!((&advice[0].ties[..], advice[0].ratio), (&["toy/b".to_owned()][..], Some(1.0)));
}

#[test]
fn a_range_is_split_where_no_one_contender_serves() {
    let points =
        [quiet(1, &[1.0, 1.0, 0.9]), quiet(2, &[1.0, 1.5, 1.0]), quiet(8, &[1.0, 0.4, 2.0])];
    let advice = advise(&points);
    assert_eq!(choices(&advice), [(&[1, 2][..], Some("b")), (&[8], Some("c"))]);
    assert!((advice[0].ratio.unwrap() - 1.5).abs() < 1e-9 && advice[0].at_threads == Some(2));
    let loss = advice[0].loses.clone().unwrap();
    assert!((loss.threads, &*loss.to) == (8, "toy/c") && (loss.ratio.unwrap() - 0.2).abs() < 1e-9);
}

#[test]
fn nobody_is_advised_where_its_row_says_slower() {
    let advice = advise(&[quiet(1, &[1.0, 0.98]), quiet(2, &[1.0, 3.0])]);
    assert_eq!(choices(&advice), [(&[1][..], Some("a")), (&[2], Some("b"))]);
}

#[test]
fn noise_is_no_merit() {
    // `c` is a winner, since it cannot be told from `b`; and it may be better than `b`.
    let noisy = point(2, &[(1.0, 0.0), (1.2, 0.0), (1.15, 0.15)]);
    assert!(noisy[2].standing.winner);
    let advice = advise(std::slice::from_ref(&noisy)).swap_remove(0);
    assert!(
        advice.choice.is_none()
            && advice.shortlist == ["toy/b", "toy/c"]
            && advice.ruled_out == ["toy/a"]
    );
    let high = noisy[2].standing.vs_best.as_ref().unwrap().high.unwrap();
    assert!((advice.most_loss.unwrap() - (1.0 - 1.0 / high)).abs() < 1e-9);
    assert!(matches!(last_doubt(&[noisy]), NoChoice::CloseRace { more: Some(_), stands: false }));
}

#[test]
fn a_weaker_contract_comes_with_its_caveat_and_only_if_it_pays() {
    let with_weak_rate = |rate| {
        let mut records = quiet(2, &[1.0, 1.2, rate]);
        records[2].weaker_contract = Some("reads are stale".into());
        advise(&[records])
    };
    assert_eq!(choices(&with_weak_rate(1.22)), [(&[2][..], Some("b"))]);
    let advice = with_weak_rate(2.0);
    assert_eq!(choices(&advice), [(&[2][..], Some("b")), (&[2], Some("c"))]);
    assert!(advice[0].caveat.is_none() && advice[0].loses.is_none() && advice[1].caveat.is_some());
}

#[test]
fn a_close_race_behind_a_weaker_contract_keeps_a_point_open() {
    let with_noise = |noise| {
        let mut records = point(2, &[(1.0, 0.0), (2.0, noise), (2.0, 0.0), (4.0, 0.0)]);
        records[3].weaker_contract = Some("reads are stale".into());
        assert!(crate::verdicts::is_settled(&records));
        is_open(&records)
    };
    assert!(with_noise(0.1) && !with_noise(0.001));
}

#[test]
fn a_weaker_baseline_does_not_hide_the_best_without_its_caveat() {
    let mut records = quiet(2, &[1.0, 0.8, 0.5]);
    records[0].weaker_contract = Some("reads are stale".into());
    let advice = advise(&[records]);
    assert_eq!(choices(&advice), [(&[2][..], Some("b")), (&[2], Some("a"))]);
    assert!((advice[0].ratio.unwrap() - 0.8).abs() < 1e-9 && advice[1].caveat.is_some());
}

#[test]
fn a_baseline_that_never_settled_is_replaced_if_it_is_far_behind() {
    let with_rival = |rate| {
        let mut records =
            vec![record("a", 8, rounds(1.0, 0.01)), record("b", 8, rounds(rate, 0.0))];
        records[0].throughput.steady = Some(false);
        judge(&mut records);
        [records]
    };
    let advice = advise(&with_rival(2.0)).swap_remove(0);
    assert!(advice.choice.as_deref() == Some("toy/b") && advice.low > Some(1.9));
    assert_eq!(last_doubt(&with_rival(0.7)), NoChoice::Unsteady(vec!["a".into()]));
    assert_eq!(advise(&with_rival(0.7))[0].most_loss, None);
}

#[test]
fn a_collapse_is_named_though_its_point_has_no_verdict_and_each_doubt_is_its_own() {
    let mut short = quiet(8, &[0.001, 1.0]);
    short.iter_mut().for_each(|record| record.throughput.rounds.truncate(2));
    short[0].throughput.collapsed = true;
    let points = [quiet(1, &[1.0, 1.0]), point(2, &[(1.0, 0.0), (1.0, 0.2)]), short];
    let advice = advise(&points);
    assert_eq!(choices(&advice), [(&[1][..], Some("a")), (&[2], None), (&[8], None)]);
    assert!(advice[0].loses.as_ref().is_some_and(|loss| loss.threads == 8));
    assert!(
        matches!(last_doubt(&points), NoChoice::FewRounds(_)) && advice[2].ruled_out == ["toy/a"]
    );
}

#[test]
fn one_that_failed_anywhere_is_advised_nowhere() {
    let mut later = quiet(2, &[1.0, 2.0]);
    later[1].status = Status::Failed;
    assert_eq!(choices(&advise(&[quiet(1, &[1.0, 2.0]), later])), [(&[1, 2][..], Some("a"))]);
}

#[test]
fn a_lone_contender_gets_no_advice() {
    assert!(advise(&[quiet(2, &[1.0])]).is_empty());
}

#[test]
fn a_placement_with_few_points_of_its_own_gets_advice_on_those_alone() {
    let at = |threads, placement: &str, same: &[&str]| {
        let mut point = quiet(threads, &[1.0, 0.5]);
        for record in &mut point {
            record.placement = placement.into();
            record.same_placements = same.iter().map(|&name| name.into()).collect();
        }
        point
    };
    let mut points =
        vec![at(2, "spread", &[]), at(1, "compact", &["spread"]), at(64, "compact", &["spread"])];
    assert_eq!(choices(&advise(&points)), [(&[1, 64][..], Some("a")), (&[2], Some("a"))]);
    points.extend([at(4, "spread", &[]), at(8, "spread", &[])]);
    assert_eq!(advise(&points)[0].threads, [1, 2, 4, 8, 64]);
}

#[test]
fn a_patch_that_gains_in_one_workload_is_given_its_price_in_another() {
    let mut hurt = quiet(4, &[1.0, 0.94]);
    hurt.iter_mut()
        .for_each(|one| _ = one.params.0.insert("drops".into(), crate::Value::Number(0.0)));
    let advice = advise(&[quiet(1, &[1.0, 0.9]), quiet(2, &[1.0, 1.12]), hurt]);
    let loss = advice[1].loses.clone().unwrap();
    assert_eq!((advice[1].choice.as_deref(), loss.threads, &*loss.to), (Some("toy/b"), 4, "toy/a"));
    assert!((loss.ratio.unwrap() - 0.94).abs() < 1e-9);
    // So small a loss is no news within the workload, whose table has it.
    assert!(advise(&[quiet(1, &[1.0, 0.9]), quiet(2, &[1.0, 1.12])])[1].loses.is_none());
}

#[test]
fn a_gain_is_quoted_from_threads_that_have_a_cpu_each() {
    let mut crowded = quiet(8, &[1.0, 9.0]);
    crowded.iter_mut().for_each(|one| one.cpus = [0, 1].repeat(4));
    assert_eq!(advise(&[quiet(2, &[1.0, 1.5]), crowded])[0].at_threads, Some(2));
}

#[test]
fn an_unsteady_contender_cannot_lead_but_may_be_in_front() {
    let mut point = [("a", 1.0), ("b", 3.0)].map(|(name, rate)| record(name, 2, rounds(rate, 0.0)));
    point[1].throughput.steady = Some(false);
    judge(&mut point);
    let field = Field::of(&point, |_| true);
    assert_eq!([field.leader(), field.front_runner()].map(|one| one.unwrap().name()), ["a", "b"]);
}
