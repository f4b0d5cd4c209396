//! Whole runs of the real suites on a scripted host with 256 CPUs, and what their reports say.

mod curves;
mod scripted;

use contend_measure::{Plan, Point, Request, Watcher, Worth, measure_from};
use contend_report::terminal;
use contend_results::adviser::advise;
use contend_results::{Build, Crossing, Field, Record, Run, is_weaker, median};
use contend_round::{Placement, Suite, Topology};
use curves::Curves;
use scripted::{BigHost, TOPOLOGY};
use std::sync::LazyLock;

const MINUTE_NS: f64 = 60e9;
/// What checking the host takes, before the first point.
const EXAMINING_NS: f64 = 5e9;

static CATALOG: LazyLock<Vec<Suite>> = LazyLock::new(contend_suites::catalog);
static CURVES: LazyLock<Curves> = LazyLock::new(Curves::new);
/// What `make bench` would measure, and how long it would take.
static WHOLE: LazyLock<(Run, f64)> = LazyLock::new(|| measure(None, 18.0, f64::INFINITY));

struct Silent;

impl Watcher for Silent {
    fn interrupted(&self) -> bool {
        false
    }
}

/// Lets `use_it` have the default plan, under a deadline of so many `minutes`.
fn with_plan<T>(minutes: f64, use_it: impl FnOnce(&Plan) -> T) -> T {
    let topology = Topology::described(TOPOLOGY.as_ref()).unwrap();
    let request =
        Request { control: true, deadline_ns: Some(minutes * MINUTE_NS), ..Request::default() };
    use_it(&Plan::new(&CATALOG, &topology, &request).unwrap())
}

/// A run that goes on from an `earlier` one, with a deadline and a Ctrl-C after so many minutes, and its time.
fn measure(earlier: Option<Run>, deadline_minutes: f64, cut_minutes: f64) -> (Run, f64) {
    with_plan(deadline_minutes, |plan| {
        let build = Build { optimised: true, ..Build::default() };
        let mut run =
            earlier.unwrap_or_else(|| plan.begin(vec!["contend".into(), "run".into()], build));
        (run.events, run.counts_kernel) = (scripted::events(), Some(true));
        let (rng, cut_ns) = (fastrand::Rng::with_seed(1), cut_minutes * MINUTE_NS);
        let mut host = BigHost {
            curves: &CURVES,
            events: run.events.clone(),
            rng,
            now_ns: EXAMINING_NS,
            cut_ns,
        };
        let outcome = measure_from(&mut host, plan, &mut run, &Silent, |_, _| Ok(()));
        assert_eq!(outcome.is_ok(), host.now_ns <= cut_ns);
        (run, host.now_ns / MINUTE_NS)
    })
}

/// The ids of those at `point` that could be advised, with their true rates over the best one's.
fn truth(point: &Point, run: &Run) -> Vec<(String, f64)> {
    let any = run.points().find(|records| records[0].suite() == point.suite.name).unwrap();
    let may_be_advised = |&index: &usize| !any[index].control && !is_weaker(&any[index], any);
    let times =
        (0..any.len()).filter(may_be_advised).map(|index| (index, CURVES.ns_per_op(point, index)));
    let least_ns = times.clone().map(|(_, ns)| ns).fold(f64::MAX, f64::min);
    times.map(|(index, ns)| (any[index].id.clone(), least_ns / ns)).collect()
}

/// Checks that `run` has a choice or a shortlist for every suite at its telling point, and no bad choice anywhere.
#[track_caller]
fn assert_answers_every_suite(run: &Run) {
    let advice: Vec<_> = advise(run).into_iter().map(|(advice, _)| advice).collect();
    with_plan(18.0, |plan| {
        let telling: Vec<_> =
            plan.points.iter().filter(|point| point.worth == Worth::Telling).collect();
        assert_eq!(telling.len(), CATALOG.len());
        let mut choices = 0;
        for point in telling {
            let own = advice.iter().find(|one| one.points.contains(&point.number));
            assert!(own.is_some_and(|one| !one.shortlist.is_empty()), "{}", point.label());
            choices += usize::from(own.unwrap().choice.is_some());
        }
        println!("{} points; {choices} suites have one choice", run.points().count());
        for (one, &number) in
            advice.iter().flat_map(|one| one.points.iter().map(move |at| (one, at)))
        {
            let rates = truth(&plan.points[number], run);
            let chosen = rates.iter().find(|(id, _)| Some(id) == one.choice.as_ref());
            assert!(chosen.is_none_or(|&(_, share)| share > 0.95), "{one:?}");
        }
    });
}

#[test]
fn a_run_that_is_stopped_early_has_advice_for_every_suite() {
    for minutes in [2.0, 5.0] {
        let (run, _) = measure(None, 18.0, minutes);
        assert!(!run.complete && !run.left_out.is_empty());
        assert_answers_every_suite(&run);
    }
}

#[test]
fn a_deadline_is_kept_and_a_resumed_run_measures_what_it_left_out() {
    let [_, run] = [2.0, 5.0].map(|minutes| {
        let (run, took) = measure(None, minutes, f64::INFINITY);
        assert!((0.9 * minutes..minutes).contains(&took) && !run.complete, "{took}");
        assert_answers_every_suite(&run);
        run
    });
    let (kept, left_out) =
        (run.points().map(|point| point[0].clone()).collect::<Vec<_>>(), run.left_out.clone());
    let (resumed, _) = measure(Some(run), 18.0, f64::INFINITY);
    assert!(resumed.complete && left_out.iter().all(|one| !resumed.point(one.point).is_empty()));
    for first in kept {
        assert_eq!(resumed.point(first.point)[0].throughput.point_ns, first.throughput.point_ns);
    }
}

#[test]
fn a_whole_run_finds_each_change_of_leader_within_a_step() {
    let (run, took) = &*WHOLE;
    println!("it took {took:.1} minutes, and left out {}", run.left_out.len());
    assert!(run.complete && *took < 18.0);
    assert_answers_every_suite(run);
    let (mut changes, mut missed) = (0, Vec::new());
    with_plan(18.0, |plan| {
        for workload in plan.points.chunk_by(|a, b| a.workload == b.workload) {
            let on_curve = |point: &&Point| {
                point.is_placed_by(Placement::Compact) && point.worth != Worth::Aside
            };
            let curve: Vec<_> = workload.iter().filter(on_curve).collect();
            let is_measured =
                |step: usize| curve.get(step).is_some_and(|one| !run.point(one.number).is_empty());
            let leaders = |step: usize| {
                let near = truth(curve[step], run).into_iter().filter(|&(_, share)| share > 0.95);
                near.map(|(id, _)| id).collect::<Vec<_>>()
            };
            // The leader has changed once nobody has been near the best ever since the last change.
            let mut so_far = leaders(0);
            for (step, point) in curve.iter().enumerate().skip(1) {
                so_far.retain(|id| leaders(step).contains(id));
                if so_far.is_empty() {
                    (so_far, changes) = (leaders(step), changes + 1);
                    let is_found = (is_measured(step - 1)
                        && (is_measured(step) || is_measured(step + 1)))
                        || (is_measured(step) && is_measured(step.saturating_sub(2)));
                    missed.extend((!is_found).then(|| point.label()));
                }
            }
        }
    });
    println!("the leader changes {changes} times");
    assert!(changes > 0 && missed.is_empty(), "of {changes} changes, it missed {missed:?}");
}

#[test]
fn the_time_that_is_left_goes_to_the_telling_points_and_to_close_races() {
    let rounds = |is_one: &dyn Fn(&[Record]) -> bool| {
        let points = WHOLE.0.points().filter(|point| is_one(point));
        median(points.map(|point| point[0].throughput.rounds.len() as f64)).unwrap()
    };
    let is_close = |point: &[Record]| {
        let field = Field::advisable(point, &Default::default());
        let (ranked, leader) = (field.ranked(), field.leader().unwrap());
        ranked.get(1).is_some_and(|second| field.versus(second, leader).ratio > Some(0.97))
    };
    let is_telling = |point: &[Record]| point[0].threads == 256 && point[0].suite() == "mutex";
    let (telling, close, clear) =
        (rounds(&is_telling), rounds(&is_close), rounds(&|point| !is_close(point)));
    assert!(telling.min(close) >= 1.5 * clear, "{telling}, {close} and {clear}");
}

/// The whole run, with its advice and causes. It is also saved where `CONTEND_SCRIPTED_RUN` says, to be looked at.
fn concluded() -> Run {
    let mut run = WHOLE.0.clone();
    contend_report::conclude(&mut run);
    if let Some(path) = std::env::var_os("CONTEND_SCRIPTED_RUN") {
        std::fs::write(path, serde_json::to_vec(&run).unwrap()).unwrap();
    }
    run
}

#[test]
fn the_answer_fits_in_150_lines_and_prices_the_crossing_of_sockets() {
    let run = concluded();
    let answer = terminal::heading(&run) + "\n" + &terminal::conclusion(&run, false);
    println!("{answer}");
    assert!(answer.lines().count() <= 147, "{}", answer.lines().count());
    let words = answer.split_whitespace().collect::<Vec<_>>().join(" ");
    // Only catcache shares nothing.
    assert!(
        words.matches("With 64 threads, 2 sockets in place of one cost ").count()
            >= CATALOG.len() - 1
    );

    let crossing = Crossing::of(&run, &run.workloads()[0]).unwrap();
    let baseline = crossing.ratio("mutex/s_lock").unwrap();
    let truth = with_plan(18.0, |plan| {
        let [near, far] = [crossing.near, crossing.far]
            .map(|point| CURVES.ns_per_op(&plan.points[point[0].point], 0));
        near / far
    });
    assert!((baseline.estimate / truth - 1.0).abs() < 0.03, "{baseline:?} for {truth}");
    assert!(words.contains(&format!("s_lock {:.0}\u{b1}", 100.0 * (1.0 - baseline.estimate))));
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn its_page_has_the_crossing_and_the_counters_against_threads() {
    crate::page::made_up::page(&[("run", &concluded())])
        .shows("#answer-mutex", "With 64 threads, 2 sockets in place of one cost")
        .counts("#answer-mutex .line", "ttas falls to", 1)
        .counts("#suite-mutex .chart", "Cache-line transfers per operation", 1)
        .counts("#suite-mutex .chart", "Transfers between sockets per operation", 1)
        .counts("#suite-mutex .chart", "Cycles per operation", 1)
        .counts("#suite-mutex .chart", "spent spinning", 1)
        .check();
}
