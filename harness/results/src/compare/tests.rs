use super::*;
use crate::{Rate, RoundFigures, Throughput, made_up};
use fastrand::Rng;

/// Makes the record of contender number `index` from the rate in each of its rounds.
fn record(index: usize, rates: &[f64]) -> Record {
    let round = |&ops_per_sec| RoundFigures { ops_per_sec, ..RoundFigures::default() };
    Record {
        id: format!("toy/{index}"),
        threads: 2,
        status: Status::Ok,
        throughput: Throughput {
            ops_per_sec: Some(Rate {
                mean: None,
                mean_low: None,
                mean_high: None,
                median: rates[0],
                low: None,
                high: None,
            }),
            rounds: rates.iter().map(round).collect(),
            ..Default::default()
        },
        ..Record::default()
    }
}

fn run_of(results: Vec<Record>) -> Run {
    made_up::run(results)
}

/// Makes a point whose contenders have these `rates`, within 1%. A rate of 0 is a failure.
fn run(rates: &[f64]) -> Run {
    let mut rng = Rng::with_seed(rates[0] as u64);
    let contender = |(index, &rate): (usize, &f64)| Record {
        status: if rate > 0.0 { Status::Ok } else { Status::Failed },
        ..record(index, &[(); 10].map(|()| rate * (0.99 + 0.02 * rng.f64())))
    };
    run_of(rates.iter().enumerate().map(contender).collect())
}

fn regressions(old: &[f64], new: &[f64]) -> Vec<String> {
    let changes = Changes::between(&run(old), &run(new));
    let regressed = changes.results.into_iter().filter(|change| change.regressed(5.0));
    regressed.map(|change| change.identity.id).collect()
}

#[test]
fn drift_is_no_regression_and_hides_none() {
    let old = [100.0, 200.0, 300.0, 400.0, 500.0];
    assert_eq!(regressions(&old, &old.map(|rate| 0.8 * rate)), [""; 0]);
    assert_eq!(regressions(&old, &[120.0, 240.0, 310.0, 480.0, 600.0]), ["toy/2"]);
    assert_eq!(regressions(&old, &[100.0, 0.0, 300.0, 400.0, 500.0]), ["toy/1"]);
    // Where the others scatter as much, a loss of 14% proves nothing.
    assert_eq!(regressions(&old, &[86.0, 230.0, 270.0, 440.0, 500.0]), [""; 0]);
}

#[test]
fn with_few_others_an_allowance_applies() {
    assert_eq!(regressions(&[100.0, 200.0], &[85.0, 140.0]), ["toy/1"]);
    let changes = Changes::between(&run(&[100.0, 200.0]), &run(&[100.0]));
    assert!(changes.results[0].shift.is_none() && changes.only_old[0].id == "toy/1");
}

#[test]
fn a_round_without_progress_counts_in_the_mean() {
    let old = run_of(vec![record(0, &[100.0; 8])]);
    let new = run_of(vec![record(0, &[100.0, 100.0, 0.0, 100.0, 100.0])]);
    let change = &Changes::between(&old, &new).results[0];
    assert_eq!((change.old, change.new), (Some(100.0), Some(80.0)));
    assert!((change.ratio.unwrap() - 0.8).abs() < 1e-12);
    // The standard error is 20 in 80, and t is 4.604 at 99% with 4 degrees of freedom.
    assert!(((change.high.unwrap() / 0.8 / ALLOWANCE).ln() - 4.604 * 0.25).abs() < 1e-3);
}

#[test]
fn the_margin_for_drift_matches_a_t_table() {
    // The standard deviation is 0.01, and t is 9.925 at 99% with 2 degrees of freedom.
    let expected = 9.925 * 0.01 * (1.0 + FRAC_PI_2 / 3.0).sqrt();
    assert!((drift_margin(&[0.09, 0.10, 0.11], 1).unwrap() - expected).abs() < 1e-5);
}

/// Simulates one point of one run, with 5 to 12 rounds. Each contender drifts by its own amount,
/// with a standard deviation of `drift`, and the first has its rate multiplied by `factor`. The
/// host moves them all by 10% from run to run and 2% from round to round, and each has 2% of noise.
fn simulate(rng: &mut Rng, contenders: usize, drift: f64, factor: f64) -> Run {
    let rounds = rng.usize(5..=12);
    // This is the Box-Muller transform.
    let mut noise = |deviation: f64| {
        let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
        (deviation * radius * (std::f64::consts::TAU * rng.f64()).cos()).exp()
    };
    let host = 1e6 * noise(0.1);
    let by_round: Vec<_> = (0..rounds).map(|_| host * noise(0.02)).collect();
    let contender = |index| {
        let own = noise(drift) * if index == 0 { factor } else { 1.0 };
        record(index, &by_round.iter().map(|rate| rate * own * noise(0.02)).collect::<Vec<_>>())
    };
    run_of((0..contenders).map(contender).collect())
}

/// Compares so many `pairs` of simulated runs, in which the first contender changed by `factor`.
fn simulated(
    pairs: usize,
    contenders: usize,
    drift: f64,
    factor: f64,
) -> impl Iterator<Item = Changes> {
    let mut rng = Rng::with_seed(contenders as u64 ^ drift.to_bits());
    (0..pairs).map(move |_| {
        let [old, new] = [1.0, factor].map(|factor| simulate(&mut rng, contenders, drift, factor));
        Changes::between(&old, &new)
    })
}

#[test]
fn at_most_one_unchanged_point_in_a_hundred_gets_a_verdict() {
    const POINTS: usize = 2000;
    for drift in [0.0, 0.02, 0.05] {
        for contenders in 4..=7 {
            let is_false =
                |change: &Change| matches!(change.verdict, Verdict::Faster | Verdict::Slower);
            let fooled = simulated(POINTS, contenders, drift, 1.0)
                .filter(|changes| changes.results.iter().any(is_false))
                .count();
            println!("drift {drift}, {contenders} contenders: {fooled} of {POINTS} points");
            assert!(fooled <= POINTS / 100);
        }
    }
}

/// Gives the doubts that keep `new` from passing a limit of 5%, or `None` for a confirmed loss.
fn doubts(old: &Run, new: &Run) -> Option<Vec<Doubt>> {
    match Changes::between(old, new).gate(5.0) {
        Gate::Passed => Some(Vec::new()),
        Gate::Unsettled(found) => Some(found.into_iter().map(|(_, doubt)| doubt).collect()),
        Gate::Regressed(_) => None,
        Gate::CutShort | Gate::Missing(_) => panic!("the run is complete"),
    }
}

#[test]
fn a_loss_beyond_the_limit_never_passes_for_want_of_proof() {
    let old = run(&[100.0, 200.0]);
    assert_eq!(doubts(&old, &run(&[97.0, 200.0])), Some(vec![]));
    assert_eq!(doubts(&old, &run(&[90.0, 200.0])), Some(vec![Doubt::Drift]));
    assert_eq!(doubts(&old, &run(&[90.0, 100.0])), None);

    let (old, only) = (run(&[100.0]), |rates: &[f64]| run_of(vec![record(0, rates)]));
    assert_eq!(doubts(&old, &only(&[100.0, 0.0].repeat(3))), Some(vec![Doubt::Noise]));
    assert_eq!(doubts(&old, &only(&[0.0; 6])), Some(vec![Doubt::NoRatio]));
    assert_eq!(doubts(&old, &only(&[100.0; 2])), Some(vec![Doubt::FewRounds]));
    assert_eq!(doubts(&old, &only(&[100.0])), Some(vec![Doubt::FewRounds]));

    let mut collapsed = only(&[50.0; 6]);
    collapsed.results[0].throughput.collapsed = true;
    assert_eq!(doubts(&old, &collapsed), Some(vec![Doubt::NoRatio]));
    assert_eq!(doubts(&collapsed, &collapsed), Some(vec![]));

    let cut_short = Run { complete: false, ..old.clone() };
    assert!(matches!(Changes::between(&old, &cut_short).gate(5.0), Gate::CutShort));
}

#[test]
fn cores_that_moved_pass_only_where_a_loss_is_still_excluded() {
    let at = |distance, rate| {
        let mut run = run(&[rate]);
        for round in &mut run.results[0].throughput.rounds {
            round.core_distance_ns = Some(distance);
        }
        run
    };
    let old = at(120.0, 100.0);
    assert_eq!(doubts(&old, &at(110.0, 100.0)), Some(vec![]));
    // A lock that is half as fast may well double its rate on cores that are four times closer.
    assert_eq!(doubts(&old, &at(30.0, 200.0)), Some(vec![Doubt::CoresMoved]));
    assert_eq!(doubts(&old, &at(30.0, 600.0)), Some(vec![]));
    assert_eq!(doubts(&old, &at(30.0, 10.0)), None);
}

#[test]
fn a_halved_lock_never_passes() {
    const PAIRS: usize = 500;
    for drift in [0.0, 0.02, 0.05] {
        for contenders in 4..=7 {
            let mut confirmed = 0;
            for changes in simulated(PAIRS, contenders, drift, 0.5) {
                let is_halved = |change: &Change| change.identity.id == "toy/0";
                match changes.gate(5.0) {
                    Gate::Regressed(_) => confirmed += 1,
                    Gate::Unsettled(found) => assert!(found.iter().any(|(one, _)| is_halved(one))),
                    Gate::Passed | Gate::CutShort | Gate::Missing(_) => {
                        panic!("drift {drift}, {contenders} contenders")
                    }
                }
            }
            println!("drift {drift}, {contenders} contenders: {confirmed} of {PAIRS} confirmed");
            // Intervals that were wide enough to confirm nothing would satisfy the rest.
            assert!(contenders == 4 || drift > 0.02 || confirmed >= PAIRS * 9 / 10);
        }
    }
}

#[test]
fn a_disturbed_unsteady_or_cold_result_has_no_verdict_and_its_loss_does_not_pass() {
    let rates = [100.0, 200.0, 300.0, 400.0, 500.0];
    let flaws: [(fn(&mut Throughput), _); 3] = [
        (|figures| figures.disturbed = true, Doubt::Disturbed),
        (|figures| figures.steady = Some(false), Doubt::Unsteady),
        (|figures| figures.cold_start = true, Doubt::OtherMethod),
    ];
    for (flaw, doubt) in flaws {
        let mut new = run(&[100.0, 200.0, 150.0, 400.0, 500.0]);
        flaw(&mut new.results[2].throughput);
        let changes = Changes::between(&run(&rates), &new);
        let Gate::Unsettled(unsettled) = changes.gate(5.0) else { panic!("{doubt:?}") };
        assert_eq!((unsettled[0].0.verdict, unsettled[0].1), (Verdict::Unclear, doubt));
    }
}

#[test]
fn a_confirmed_change_does_not_widen_the_others_intervals() {
    let old = run(&[100.0, 200.0, 300.0, 400.0, 500.0, 600.0]);
    let changes = Changes::between(&old, &run(&[101.0, 201.0, 150.0, 402.0, 503.0, 604.0]));
    let (halved, others) = changes.results.split_first().unwrap();
    assert_eq!((halved.identity.id.as_str(), halved.verdict), ("toy/2", Verdict::Slower));
    assert!(others.iter().all(|other| other.low.unwrap() > 0.9 && other.high.unwrap() < 1.1));
}

/// Makes a run with a point for each of `thinks`, where an empty one is constant.
fn run_with_thinks(rate: f64, thinks: &[&str]) -> Run {
    let point = |think: &&str| Record {
        params: Params([("think".into(), crate::Value::Number(200.0))].into()),
        shapes: (!think.is_empty())
            .then(|| ("think".into(), think.to_string()))
            .into_iter()
            .collect(),
        ..record(0, &[rate; 10])
    };
    run_of(thinks.iter().map(point).collect())
}

fn think_went(shapes: [Option<&str>; 2]) -> Option<Note> {
    Some(Note::Shapes(vec![("think".into(), shapes.map(|shape| shape.map(String::from)))]))
}

#[test]
fn a_constant_run_pairs_with_a_drawn_one_but_gives_no_verdict() {
    let old = run_with_thinks(1000.0, &[""]);
    let changes = Changes::between(&old, &run_with_thinks(100.0, &["exp:200ns"]));
    let [change] = &changes.results[..] else { panic!("the results were not paired") };
    assert_eq!(change.verdict, Verdict::Unclear);
    assert_eq!(change.note, think_went([None, Some("exp:200ns")]));
    assert!(
        matches!(changes.gate(5.0), Gate::Unsettled(doubts) if doubts[0].1 == Doubt::OtherShapes)
    );

    // The same shape comes first, wherever it is in the run.
    let changes = Changes::between(&old, &run_with_thinks(100.0, &["exp:200ns", ""]));
    assert_eq!(changes.results[0].verdict, Verdict::Slower);
    assert_eq!(changes.only_new[0].shapes["think"], "exp:200ns");
}

#[test]
fn a_file_of_durations_is_known_by_its_contents() {
    let drawn_from = |file: &str, digest: &str| {
        let mut run = run_with_thinks(1000.0, &[file]);
        run.results[0].shape_digests.insert("think".into(), digest.into());
        run
    };
    let note = |new| Changes::between(&drawn_from("@a", "1"), &new).results.remove(0).note;
    assert_eq!(note(drawn_from("@./a", "1")), None);
    assert_eq!(note(drawn_from("@a", "2")), think_went([Some("@a"); 2]));
}

/// One contender whose p99 is `ns`, to within 5%, at a rate that never changes.
fn with_p99(ns: f64) -> Run {
    let mut run = run(&[100.0]);
    run.results[0].standing.goal = Goal::P99;
    run.results[0].standing.goal_ns =
        Some(crate::Bounded { value: ns, low: Some(0.95 * ns), high: Some(1.05 * ns) });
    run
}

#[test]
fn runs_are_judged_by_their_goal() {
    assert_eq!(doubts(&with_p99(131.0), &with_p99(8400.0)), None);
    assert_eq!(doubts(&with_p99(8400.0), &with_p99(131.0)), Some(Vec::new()));
    assert_eq!(doubts(&run(&[100.0]), &with_p99(131.0)), Some(vec![Doubt::OtherGoal]));
}

#[test]
fn a_judged_contender_that_is_missing_or_was_always_broken_fails() {
    let mut changes = Changes::between(&run(&[100.0, 200.0]), &run(&[100.0]));
    assert!(matches!(changes.gate(5.0), Gate::Missing(ids) if ids == ["toy/1"]));
    changes.keep(|id| id == "toy/0");
    assert!(matches!(changes.gate(5.0), Gate::Passed));
    assert_eq!(doubts(&run(&[100.0, 0.0]), &run(&[100.0, 0.0])), None);
}

#[test]
fn within_one_run_each_contender_is_judged_against_the_baseline() {
    let passes = |rates: &[f64]| {
        let mut run = run(rates);
        crate::judge(&mut run.results);
        matches!(Changes::within(&run).gate(5.0), Gate::Passed)
    };
    assert!(passes(&[100.0, 100.0, 97.0, 150.0]));
    assert!(!passes(&[100.0, 90.0]) && !passes(&[100.0, 0.0]) && !passes(&[0.0, 100.0]));
}
