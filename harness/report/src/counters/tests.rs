//! The report of made-up counts.

use super::*;
use crate::document::{self, TextLayout};
use contend_results::made_up::{self, record, rounds};
use contend_results::{Attribution, Cpu, Distance, EventNotes, Method, Part, Trust};

const NAMES: [&str; 9] =
    ["s_lock", "s_lock+control", "ttas", "ticket", "mcs", "cohort", "pthread", "lwlock", "std"];
/// Where the first workload's results with twelve threads begin.
const BUSIEST: usize = 11 * NAMES.len();

/// So many `workloads` at twelve thread counts each, on two sockets.
fn counted(workloads: usize) -> Run {
    let result = |workload: usize, threads: usize, name: &str| {
        let mut result = record(name, threads, rounds(2.5, 0.0));
        (result.id, result.placement) = (format!("suite{workload}/{name}"), "compact".into());
        let observed = &mut result.observed;
        let counts = [
            ("cycles", Some(1e3 * threads as f64)),
            ("instructions", Some(310.0)),
            ("task_clock_ns", Some(400.0 * threads as f64)),
            ("context_switches", Some(0.00123)),
            ("load_hitm_local", Some(1.5)),
            ("load_hitm_remote", Some(0.75)),
            ("rfo_hitm_local", None),
            ("rfo_hitm_remote", None),
        ];
        observed.counters_per_op = counts.map(|(name, count)| (name.into(), count)).into();
        observed.transfers_per_op = Some(2.25);
        observed.cross_socket_transfers_per_op = (threads > 6).then_some(0.75);
        observed.handoffs_per_op =
            Some([(Distance::SameCache, 0.5), (Distance::CrossSocket, 0.25)].into());
        observed.cpu_share = Some([("spin".into(), Some(0.61))].into());
        observed.attribution = Some(Attribution {
            method: Method::Cycles,
            samples: 900,
            time_margin: 0.02,
            cpu_margin: 0.02,
        });
        result
    };
    let points =
        (0..workloads).flat_map(|workload| (1..=12).map(move |threads| (workload, threads)));
    let results =
        points.flat_map(|(workload, threads)| NAMES.map(|name| result(workload, threads, name)));
    let mut run = made_up::run(results.collect());
    run.host.topology = (0..12)
        .map(|id| Cpu { id, core: id, cache: id / 6, socket: id / 6, node: None, kind: 0 })
        .collect();
    let event = |name: &str, code: &str, trust| EventNotes {
        name: name.into(),
        trust,
        codes: vec![code.into()],
        reason: (trust == Trust::Unavailable).then(|| "It is busy.".into()),
        ..EventNotes::default()
    };
    run.events = vec![
        event("load_hitm_local", "r4d2", Trust::Trusted),
        event("load_hitm_remote", "r4d3", Trust::Trusted),
        event("rfo_hitm_local", "cpu/config=0x12a,config1=0x10003c0002/", Trust::Untrusted),
        event("rfo_hitm_remote", "cpu/config=0x12a,config1=0x1030000002/", Trust::Unavailable),
    ];
    run
}

fn mail(run: &Run) -> String {
    document::text(&outline(run).unwrap(), TextLayout { width: 72, colour: false })
}

fn assert_says(mail: &str, phrases: &[&str]) {
    let words = mail.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "{phrase}\n{mail}"));
}

#[test]
fn each_event_has_its_code_and_its_fate_and_each_contender_its_counts() {
    let mail = mail(&counted(1));
    assert_says(
        &mail,
        &[
            "load_hitm_remote r4d3 counted",
            "rfo_hitm_local cpu/config=0x12a,config1=0x10003c0002/ untrusted",
            "rfo_hitm_remote: It is busy.",
            "sampled on the PMU's cycles",
            "contender ops/s s_lock cycles transfers x-socket hand-offs s_lock 2.50M 61±2% 12.0k 2.25 0.750 0.750",
            "instr load_hitm_local load_hitm_remote s_lock 310 1.50 0.750",
        ],
    );
    assert!(!mail.contains("A PMU would add"));
}

#[test]
fn a_count_that_was_lost_is_unknown_and_says_why() {
    let mut run = counted(1);
    let observed = &mut run.results[BUSIEST + 2].observed;
    (observed.transfers_per_op, observed.cross_socket_transfers_per_op) = (None, None);
    observed.counters_per_op.insert("load_hitm_remote".into(), None);
    observed.partly_counted = [("load_hitm_remote".into(), 0.2), ("cycles".into(), 0.9)].into();
    assert_says(
        &mail(&run),
        &[
            "ttas 2.50M 61±2% 12.0k n/a n/a 0.750",
            "ttas: cycles went uncounted in some slices",
            "ttas: load_hitm_remote went uncounted in most slices",
        ],
    );
}

#[test]
fn the_s_lock_share_has_its_own_margin_and_is_unknown_if_that_is_too_wide() {
    let mut run = counted(1);
    // Twelve CPUs that are half idle have 2.4us for each of 2.5 million operations.
    for (index, margin_ns) in [(2, 230.0), (3, 1300.0)] {
        let observed = &mut run.results[BUSIEST + index].observed;
        observed.cpu_use = Some([("idle".into(), Some(0.5))].into());
        observed.ns_per_op_margin = Some([(Part::Spin, Some(margin_ns))].into());
    }
    assert_says(
        &mail(&run),
        &["ttas 2.50M 61±10%", "ticket 2.50M n/a", "ticket: too few undisturbed"],
    );
}

#[test]
fn a_large_run_begins_with_each_workloads_busiest_point_and_goes_on_in_order() {
    let mail = mail(&counted(10));
    assert_eq!(mail.lines().find(|line| line.chars().count() > 72), None);
    let (summary, details) = mail.split_at(mail.find("suite0, 1 thread,").unwrap());
    assert!(
        summary.lines().count() < 200 && summary.matches("12 threads, 2 sockets").count() == 10
    );
    let titles: Vec<_> = details.lines().filter(|line| line.contains(": CPUs ")).collect();
    assert_eq!(titles.len(), 120);
    assert!(
        titles[11].starts_with("suite0, 12 threads") && titles[12].starts_with("suite1, 1 thread,")
    );
}
