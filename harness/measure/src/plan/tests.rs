//! Plans for a made-up suite on synthetic machines.

use super::*;
use contend_results::input::ThreadCount;
use contend_round::{Contender, Kind, Pace, Parameter};

pub(crate) fn catalog() -> Vec<Suite> {
    let contender = |name: &str, default| Contender {
        name: name.into(),
        summary: String::new(),
        guarantees: Vec::new(),
        default,
        control: name == "none",
        helper: name == "c",
        foreign: false,
        plugin: None,
        optimistic: false,
        weaker_contract: None,
        caveat: None,
        knobs: Vec::new(),
        tuning: Default::default(),
        bytes: |params, _| params.count("size") as u64,
        build: |_| unreachable!("planning builds nothing"),
    };
    vec![Suite {
        name: "toy",
        summary: "",
        parameters: &[
            Parameter { name: "hold", kind: Kind::Work, default: "50ns", help: "" },
            Parameter { name: "size", kind: Kind::Count(1, 1 << 50), default: "1", help: "" },
        ],
        metrics: &[],
        contenders: vec![
            contender("a", true),
            contender("b_b", true),
            contender("c", false),
            contender("none", false),
        ],
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace { serial_ns: params.number("hold"), ..Pace::default() },
        load: None,
        section: None,
        experiment: None,
    }]
}

const LARGE: &str = "pack:4 numa:1 l3:2 core:16 pu:2";

fn plan_on(topology: &Topology, request: Request) -> Result<Vec<Record>> {
    Ok(Plan::new(&catalog(), topology, &request)?.planned())
}

fn plan(machine: &str, request: Request) -> Result<Vec<Record>> {
    plan_on(&Topology::described(machine.as_ref())?, request)
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

fn only_a() -> Request {
    Request { selectors: strings(&["toy/a"]), ..Request::default() }
}

#[test]
fn the_baseline_is_the_first_id_named_in_full() {
    let ids = |selectors: &[&str], baselines: &[&str], control| -> Vec<String> {
        let threads = vec![ThreadCount::Exactly(1)];
        let request = Request {
            selectors: strings(selectors),
            baselines: strings(baselines),
            control,
            threads,
            ..only_a()
        };
        plan("pu:1", request).unwrap().iter().map(|record| record.name().to_owned()).collect()
    };
    assert_eq!(ids(&[], &[], false), ["a", "b_b"]);
    assert_eq!(ids(&["toy/*"], &[], false), ["a", "b_b", "c", "none"]);
    assert_eq!(ids(&["toy", "TOY/C"], &[], true), ["c", "c+control", "a", "b_b"]);
    assert_eq!(ids(&["toy/c, toy/c"], &["toy/b-b"], false), ["b_b", "c"]);
}

#[test]
fn a_variant_joins_its_suites_selection_and_may_be_the_baseline() {
    let (mut catalog, topology) = (catalog(), Topology::described("pu:1".as_ref()).unwrap());
    catalog[0].contenders[2].knobs = vec![contend_round::Knob::count("spins", 4, 1..=100, "")];
    tune::add_variants(&mut catalog, "toy/c:spins=1,2").unwrap();
    let request = Request { baselines: strings(&["toy/c:spins=2"]), cpus: vec![0], ..only_a() };
    let records = Plan::new(&catalog, &topology, &request).unwrap().planned();
    assert_eq!(
        records.iter().map(Record::name).collect::<Vec<_>>(),
        ["c:spins=2", "a", "c:spins=1"]
    );
}

#[test]
fn identical_cpu_sets_run_once() {
    let threads = vec![ThreadCount::Exactly(2), ThreadCount::PerCpu(1)];
    let request = Request { threads, placements: Placement::NAMED.to_vec(), ..only_a() };
    let records = plan("pack:2 core:2 pu:2", request).unwrap();
    let cpus: Vec<_> = records.iter().map(|record| &record.cpus[..]).collect();
    assert_eq!(cpus, [&[0, 2][..], &[0, 4], &[0, 1], &[0, 2, 4, 6, 1, 3, 5, 7]]);
    assert_eq!(records[3].same_placements, ["spread", "smt", "caches", "two-sockets"]);
}

#[test]
fn the_default_sweep_is_trimmed_to_its_time_but_a_named_one_is_not() {
    let topology = Topology::described(LARGE.as_ref()).unwrap();
    let catalog = catalog();
    let slow = Request {
        settings: vec![("hold".into(), "10ms".into())],
        control: true,
        ..Request::default()
    };
    let counts = |request: &Request| {
        let plan = Plan::new(&catalog, &topology, request).unwrap();
        assert!(plan.seconds() <= 1200.0, "{}", plan.seconds());
        distinct(plan.planned().iter().map(|record| record.threads))
    };
    assert_eq!(counts(&Request::default()), [1, 2, 8, 32, 128, 256, 1024]);
    assert_eq!(counts(&slow), [1, 2, 8, 32, 256]);

    let anywhere = Request { threads: [8, 64].map(ThreadCount::Exactly).into(), ..slow.clone() };
    let plan = Plan::new(&catalog, &topology, &anywhere).unwrap();
    assert!(plan.points.len() == 7 && plan.points.iter().all(|point| point.is_planned));
    let named = Request {
        threads: (2..102).map(ThreadCount::Exactly).collect(),
        placements: vec![Placement::Spread],
        ..slow
    };
    assert_eq!(Plan::new(&catalog, &topology, &named).unwrap().points.len(), 100);
}

#[test]
fn only_named_cpus_leave_the_given_set() {
    let mut topology = Topology::described(LARGE.as_ref()).unwrap();
    topology.given = vec![5, 200];
    let records = plan_on(&topology, only_a()).unwrap();
    assert_eq!(distinct(records.iter().flat_map(|record| record.cpus.clone())), [5, 200]);

    let records = plan_on(&topology, Request { cpus: vec![255, 0], ..only_a() }).unwrap();
    assert_eq!(
        (records.len(), &records[0].cpus[..], records[0].memory_node),
        (1, &[255, 0][..], Some(3))
    );
}

#[test]
fn lists_multiply() {
    let settings = vec![("hold".into(), "0, 1us,1000ns".into()), ("SIZE".into(), "1,2,3".into())];
    let request = Request { settings, cpus: vec![0], memory_nodes: vec![0, 2], ..only_a() };
    assert_eq!(plan(LARGE, request).unwrap().len(), 2 * 3 * 2);
}

#[test]
fn bad_requests_name_their_cause() {
    let setting =
        |key: &str, value: &str| Request { settings: vec![(key.into(), value.into())], ..only_a() };
    for (request, cause) in [
        (Request { selectors: strings(&["toy/nome"]), ..only_a() }, "did you mean 'toy/none'"),
        (Request { baselines: strings(&["toy"]), ..only_a() }, "needs one contender"),
        (Request { baselines: strings(&["toy/a,toy/c"]), ..only_a() }, "given twice"),
        (
            Request { cpus: vec![256], ..only_a() },
            "CPU 256 does not exist; the usable CPUs are 0-255",
        ),
        (Request { memory_nodes: vec![4], ..only_a() }, "usable nodes are 0-3"),
        (Request { rounds: Some(0), ..only_a() }, "--rounds"),
        (Request { time_ns: Some(0.0), ..only_a() }, "--time"),
        (Request { rounds: Some(10_000), time_ns: Some(60e9), ..only_a() }, "days"),
        (setting("sise", "1"), "did you mean 'size'"),
        (setting("hold", "50"), "no unit"),
        (Request { budget_ns: Some(0.0), ..only_a() }, "--budget"),
        (Request { deadline_ns: Some(0.0), ..only_a() }, "--deadline must be"),
        (Request { deadline_ns: Some(1e9), ..only_a() }, "cannot hold any point"),
    ] {
        let message = plan(LARGE, request).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_default_plan_isolates_each_distance_and_remote_memory() {
    let records = plan(LARGE, only_a()).unwrap();
    let pairs = records.iter().filter(|record| record.threads == 2);
    let pairs: Vec<_> = pairs.map(|record| (record.cpus[1], record.memory_node.unwrap())).collect();
    // One cache, with near and far memory; two sockets; siblings; two caches.
    assert_eq!(pairs, [(2, 0), (2, 1), (64, 0), (1, 0), (32, 0)]);
}

#[test]
fn one_socket_of_many_caches_is_spread_over_at_larger_counts_too() {
    let records = plan("pack:1 l3:8 core:8 pu:1", only_a()).unwrap();
    assert!(records.iter().any(|record| record.cpus == [0, 8, 16, 24, 32, 40, 48, 56]));
}

#[test]
fn a_helper_gets_a_free_core_then_a_free_sibling_then_shares() {
    let threads = [1, 2, 4].map(ThreadCount::Exactly).into();
    let request = Request {
        selectors: strings(&["toy/c"]),
        threads,
        placements: vec![Placement::Compact],
        ..only_a()
    };
    let records = plan("core:2 pu:2", request).unwrap();
    assert_eq!(
        records.iter().map(|record| record.helper_cpu).collect::<Vec<_>>(),
        [2, 1, 3].map(Some)
    );
}

#[test]
fn a_replay_runs_each_case_at_its_own_points_unless_told_otherwise() {
    let mut catalog = catalog();
    let cases: &[&[_]] = &[&[("size", "2")], &[("size", "3"), ("hold", "0")]];
    let threads = &[ThreadCount::Exactly(2), ThreadCount::Exactly(32), ThreadCount::PerCpu(1)];
    catalog[0].experiment = Some(Experiment { cases, threads, source: "", figures: &[] });
    let topology = Topology::described("pack:2 core:2 pu:2".as_ref()).unwrap();
    let points = |settings: &[(&str, &str)]| -> Vec<_> {
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let records =
            Plan::new(&catalog, &topology, &Request { settings, ..only_a() }).unwrap().planned();
        records
            .iter()
            .map(|record| {
                (record.threads, record.params.count("size"), record.params.count("hold"))
            })
            .collect()
    };
    // Two threads are on one socket, and on two.
    assert_eq!(points(&[]), [(2, 2, 50), (2, 2, 50), (8, 2, 50), (2, 3, 0), (2, 3, 0), (8, 3, 0)]);
    assert_eq!(points(&[("size", "9"), ("hold", "1ns")]), [(2, 9, 1), (2, 9, 1), (8, 9, 1)]);
}

#[test]
fn memory_limits_a_plan_only_where_it_is_known() {
    let (catalog, topology) =
        (catalog(), Topology::described("pack:2 core:8 pu:2".as_ref()).unwrap());
    let request = Request { settings: vec![("size".into(), "1e12".into())], ..only_a() };
    let plan = Plan::new(&catalog, &topology, &request).unwrap();
    assert!(
        plan.check_memory(Some(1 << 30)).unwrap_err().to_string().contains("1.0 GiB is available")
    );
}

#[test]
fn cpus_without_a_node_of_their_own_get_no_point_twice() {
    let mut topology = Topology::described("pack:2 numa:1 core:2 pu:1".as_ref()).unwrap();
    topology.nodes = vec![1];
    topology.cpus[..2].iter_mut().for_each(|cpu| cpu.node = None);
    let records = plan_on(&topology, only_a()).unwrap();
    assert_eq!(
        distinct(records.iter().map(|one| (&one.cpus, one.memory_node))).len(),
        records.len()
    );
}

#[test]
fn the_estimate_includes_each_rounds_set_up() {
    let (mut catalog, topology) = (catalog(), Topology::described("pu:1".as_ref()).unwrap());
    catalog[0].pace = |_, _| Pace { setup_ns: 10e9, ..Pace::default() };
    let request = Request { rounds: Some(2), quick: true, cpus: vec![0], ..only_a() };
    // A slice then takes as long again, to warm the caches and to be worth that.
    assert!((40.0..41.0).contains(&Plan::new(&catalog, &topology, &request).unwrap().seconds()));
}

#[test]
fn one_socket_meets_exactly_two_at_the_same_threads() {
    for (machine, threads, in_socket) in [
        ("pack:2 core:8 pu:2", vec![], 8),
        (LARGE, vec![], 32),
        (LARGE, [4, 16, 64].map(ThreadCount::Exactly).into(), 16),
    ] {
        let (catalog, topology) = (catalog(), Topology::described(machine.as_ref()).unwrap());
        let plan = Plan::new(&catalog, &topology, &Request { threads, ..only_a() }).unwrap();
        let pair = plan.points.iter().filter(|point| point.worth == Worth::Crossing);
        let shape =
            |point: &Point| (point.threads(), count_distinct(point.cpus(), |cpu| cpu.socket));
        assert_eq!(pair.map(shape).collect::<Vec<_>>(), [(in_socket, 1), (in_socket, 2)]);
    }
}

#[test]
fn a_deadline_changes_no_plan_and_the_one_that_a_refusal_names_is_taken() {
    let (catalog, topology) = (catalog(), Topology::described(LARGE.as_ref()).unwrap());
    let within = |deadline_ns| {
        Plan::new(&catalog, &topology, &Request { deadline_ns, ..Request::default() })
    };
    let refusal = within(Some(1e8)).err().unwrap().to_string();
    let named = contend_results::input::parse_duration(refusal.split(' ').nth(6).unwrap()).unwrap();
    let [short, whole] = [Some(named), None].map(|deadline_ns| {
        let plan = within(deadline_ns).unwrap();
        let mut run = plan.begin(Vec::new(), Build::default());
        plan.foresee(&mut run, &Run::default());
        run
    });
    assert_eq!((&short.plan, short.results[0].threads), (&whole.plan, 256));
    assert_eq!(short.points().count() + short.left_out.len(), whole.points().count());
    assert!(short.estimated_seconds < named / 1e9 && whole.left_out.is_empty());
}
