//! Summaries of made-up slices, whose right answers are known.

mod counters;

use super::*;
use crate::plan::tests::catalog;
use crate::protocol::Failure;
use crate::{Plan, Request};
use contend_results::input::ThreadCount;
use contend_results::{Part, Verdict, judge};
use contend_round::Topology;
use contend_round::metering::{ASLEEP_NS, CPU_NS, Metered};
use contend_round::slice::Slice;

/// Ten rounds of two turns of `a`, `b_b`, `c` and `none`, where contender `i` does `ops[i]`
/// operations a thread in 10 ms, times a drift that changes threefold between rounds.
fn rounds(threads: usize, ops: [u64; 4]) -> Vec<Round> {
    let round = |number: u64| {
        let slice = |contender: usize| Slice {
            contender,
            ..crate::made_up::slice(1e7, threads, ops[contender] * (1 + number % 3))
        };
        Round { turns: vec![(0..4).map(slice).collect(); 2], ..Round::default() }
    };
    (0..10).map(round).collect()
}

/// The results of `rounds` on two CPUs, where contender `i` is `steady[i]`.
fn summary_of(rounds: &[Round], failures: &[Failure], steady: [Option<bool>; 4]) -> Vec<Record> {
    summary_on("core:2 pu:1", &HostFacts::default(), rounds, failures, steady)
}

/// The same on any `machine`, which counts what `host` says.
fn summary_on(
    machine: &str,
    host: &HostFacts,
    rounds: &[Round],
    failures: &[Failure],
    steady: [Option<bool>; 4],
) -> Vec<Record> {
    let (catalog, topology) = (catalog(), Topology::described(machine.as_ref()).unwrap());
    let request = Request {
        selectors: vec!["toy/*".into()],
        threads: vec![ThreadCount::Exactly(rounds[0].turns[0][0].done.len() as u64)],
        ..Request::default()
    };
    let plan = Plan::new(&catalog, &topology, &request).unwrap();
    let point = &plan.points[0];
    let measured = Measured {
        point,
        failures,
        lengths: point.timing.lengths,
        steady: steady.into(),
        spent_ns: 0.0,
    };
    summarise(&measured, &Counted::of(rounds, false), 1.0, host)
}

fn summary(threads: usize, ops: [u64; 4], failures: &[Failure]) -> Vec<Record> {
    summary_of(&rounds(threads, ops), failures, [None; 4])
}

fn winners(records: &[Record]) -> Vec<&str> {
    records.iter().filter(|record| record.standing.winner).map(Record::name).collect()
}

#[test]
fn pairing_cancels_drift() {
    let records = summary(2, [1000, 1050, 1045, 9000], &[]);
    let rate = records[0].throughput.ops_per_sec.unwrap();
    assert_eq!((rate.median, rate.low, rate.high), (4e5, Some(2e5), Some(6e5)));
    assert_eq!(records[0].throughput.ops_by_thread, Some(vec![2e5, 2e5]));
    assert!(records[0].standing.vs_baseline.is_none());

    let versus = records[1].standing.vs_baseline.clone().unwrap();
    assert_eq!((versus.id.as_str(), versus.verdict), ("toy/a", Verdict::Faster));
    assert!(
        (versus.low.unwrap() - 1.05).abs() < 1e-9 && (versus.high.unwrap() - 1.05).abs() < 1e-9
    );
    // The control is fastest, and `c` is within 1% of the best of the rest.
    assert_eq!(winners(&records), ["b_b", "c"]);
}

#[test]
fn a_pair_has_one_interval_though_the_baseline_is_the_best() {
    let mut records = summary(2, [1000, 900, 800, 9000], &[]);
    records[1].throughput.rounds[0].ops_per_sec *= 0.9;
    judge(&mut records);
    let [baseline, best] = [&records[1].standing.vs_baseline, &records[1].standing.vs_best]
        .map(|versus| versus.as_ref().map(|versus| (versus.low.unwrap(), versus.high.unwrap())));
    assert!(baseline == best && baseline.is_some_and(|(low, high)| high > 1.01 * low));
}

#[test]
fn a_collapsed_contender_has_a_verdict_but_no_ratio() {
    let records = summary(8, [1000, 0, 1, 9000], &[]);
    for record in &records[1..3] {
        let versus = record.standing.vs_baseline.clone().unwrap();
        assert!(record.throughput.collapsed);
        assert_eq!((versus.ratio, versus.high, versus.verdict), (None, None, Verdict::Slower));
    }
    assert_eq!(winners(&records), ["a"]);
    assert!(!summary(2, [1000, 1, 1, 1], &[])[1].throughput.collapsed);
}

#[test]
fn time_that_crowded_workers_lost_is_unknown_and_not_zero() {
    let lost = |threads| summary(threads, [1000; 4], &[])[0].throughput.rounds[0].lost_ns.clone();
    assert_eq!([2, 8].map(lost), [vec![0, 0], vec![]]);
}

#[test]
fn a_failed_baseline_leaves_winners_but_no_comparisons() {
    let failure = Failure { contender: 0, status: Status::Stalled, reason: "stuck".into() };
    let records = summary(2, [5000, 1000, 2000, 9000], &[failure]);
    assert_eq!((records[0].status, records[0].reason.as_deref()), (Status::Stalled, Some("stuck")));
    assert!(records[0].throughput.ops_per_sec.is_none() && records[0].throughput.rounds.is_empty());
    assert!(records.iter().all(|record| record.standing.vs_baseline.is_none()));
    assert_eq!(winners(&records), ["c"]);
}

#[test]
fn a_contender_whose_cpus_ran_faster_achieves_a_shorter_hold() {
    let mut rounds = rounds(2, [1000; 4]);
    for round in &mut rounds {
        (round.achieved, round.busy_pace) = ([("hold".into(), Some(50.0))].into(), Some(1.25));
        for slice in round.turns.iter_mut().flatten() {
            slice.observed.paces = vec![if slice.contender == 1 { 1.0 } else { 1.26 }; 2];
        }
    }
    let records = summary_of(&rounds, &[], [None; 4]);
    let holds = [0, 1].map(|index| records[index].observed.achieved["hold"].map(f64::round));
    assert_eq!(holds, [Some(50.0), Some(40.0)]);
}

#[test]
fn the_memory_node_is_the_one_observed() {
    let on =
        |nodes: Option<&[usize]>| Round { memory_nodes: nodes.map(Vec::from), ..Round::default() };
    assert_eq!(observed_node(&[on(Some(&[3])), on(Some(&[3]))]), Some(3));
    assert_eq!(observed_node(&[on(Some(&[3])), on(Some(&[1]))]), None);
    assert_eq!(observed_node(&[on(Some(&[1, 3]))]), None);
    assert_eq!(observed_node(&[on(None)]), None);
}

#[test]
fn a_rare_stall_is_in_the_rate_and_the_ratio_is_that_of_the_rates() {
    let mut rounds = rounds(2, [1000; 4]);
    // One slice in twenty stalls for as long as five take.
    rounds[4].turns[0][1].window_ns *= 6.0;
    let records = summary_of(&rounds, &[], [None; 4]);
    let [baseline, stalling] = [0, 1].map(|index| records[index].throughput.ops_per_sec.unwrap());
    assert!((stalling.value() / baseline.value() - 0.8).abs() < 1e-9);
    let versus = records[1].standing.vs_baseline.clone().unwrap();
    assert!((versus.ratio.unwrap() - 0.8).abs() < 1e-9 && versus.verdict == Verdict::Unclear);
}

#[test]
fn an_unsteady_contender_has_no_verdict_and_does_not_win() {
    let records = summary_of(
        &rounds(2, [1000, 2000, 500, 9000]),
        &[],
        [Some(true), Some(false), Some(true), None],
    );
    let verdict = |index: usize| records[index].standing.vs_baseline.as_ref().unwrap().verdict;
    assert_eq!((verdict(1), verdict(2)), (Verdict::Unclear, Verdict::Slower));
    assert_eq!(winners(&records), ["a"]);
}

#[test]
fn a_second_distance_has_its_own_ratios() {
    let at = |ns: f64, ops, count: usize| {
        let mut rounds = rounds(2, ops);
        let slices = rounds.iter_mut().flat_map(|round| round.turns.iter_mut().flatten());
        slices.for_each(|slice| slice.distance_ns = [Some(ns); 2]);
        rounds[..count].to_vec()
    };
    let rounds =
        [at(28.0, [1000, 1500, 1000, 1000], 6), at(120.0, [1000, 500, 1000, 1000], 9)].concat();
    let record = &summary_of(&rounds, &[], [None; 4])[1];
    let [near] = &record.throughput.other_distances[..] else { panic!("{record:?}") };
    let ratio = |versus: &Option<contend_results::Comparison>| {
        (100.0 * versus.as_ref().unwrap().ratio.unwrap()).round()
    };
    assert_eq!(
        (record.throughput.core_distance_ns, ratio(&record.standing.vs_baseline)),
        (Some(120.0), 50.0)
    );
    assert_eq!((near.core_distance_ns, near.rounds, ratio(&near.vs_baseline)), (28.0, 6, 150.0));
}

#[test]
fn a_few_slow_operations_give_a_reason_and_no_figure() {
    for (window_ns, drain_ns) in [(1e9, 0.0), (1e7, 1e9)] {
        let mut rounds = rounds(2, [1000, 1, 1000, 1000]);
        for turn in rounds.iter_mut().flat_map(|round| &mut round.turns) {
            (turn[1].window_ns, turn[1].drain_ns) = (window_ns, drain_ns);
        }
        let record = &summary_of(&rounds, &[], [None; 4])[1];
        assert!(record.status == Status::Stalled && record.throughput.ops_per_sec.is_none());
        assert!(record.reason.as_ref().unwrap().contains("too few to time"));
    }
}

#[test]
fn a_pass_that_runs_at_another_rate_is_marked() {
    let perturbed = |ops: u64| {
        let mut rounds = rounds(2, [1000; 4]);
        let mut slice = Slice { pass: Pass::Handoffs, ..crate::made_up::slice(1e7, 2, ops) };
        slice.observed.handoffs = Some([0, ops, 0, 0]);
        rounds[0].turns.push(vec![slice]);
        summary_of(&rounds, &[], [None; 4]).swap_remove(0).observed.perturbed
    };
    assert_eq!((perturbed(1700), perturbed(700)), (vec![], vec!["handoffs_per_op".to_owned()]));
}

#[test]
fn a_part_that_nothing_sampled_is_unknown_and_not_zero() {
    let known = |samples: [u64; 4], ticks: f64| {
        let mut rounds = rounds(2, [1000; 4]);
        let observing = [(Pass::Sampling, 2), (Pass::Solo, 1)];
        rounds[0].turns.extend(observing.map(|(pass, threads)| {
            vec![Slice { pass, ..crate::made_up::slice(1e7, threads, 1000) }]
        }));
        for slice in rounds.iter_mut().flat_map(|round| round.turns.iter_mut().flatten()) {
            let counts = [(CPU_NS.into(), Some(1e7)), (ASLEEP_NS.into(), Some(0.0))].into();
            slice.metered = Metered { wall_ns: 1e7, counts, ticks, ..Metered::default() };
            slice.observed.samples = samples;
        }
        let host = HostFacts { sampling: Some(Method::Timer), ..HostFacts::default() };
        let record = summary_on("core:2 pu:1", &host, &rounds, &[], [None; 4]).swap_remove(0);
        [Part::Spin, Part::Kernel, Part::Bounce].map(|part| record.part_ns(part).is_some())
    };
    assert_eq!(known([9, 0, 0, 0], 5.0), [true; 3]);
    assert_eq!(known([0; 4], 5.0), [false, true, false]);
    assert_eq!(known([9, 0, 0, 0], 0.0), [true, false, false]);
}
