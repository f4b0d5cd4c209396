//! Each check passes results that are right and fails ones that are wrong. The results are made up.

use super::*;
use crate::validate::plan_of;
use contend_results::{Build, CoreLatency, Distance, LEAST_ROUNDS, LatencyClass, Record, Run};
use contend_round::CpuTime;
use serde_json::{Value, json};

/// A host on which every check is possible.
const LARGE: &str = "pack:2 numa:1 l3:2 core:2 pu:2";

fn described(machine: &str) -> Topology {
    Topology::described(machine.as_ref()).unwrap()
}

/// The status of `check` on the [`LARGE`] host, if its results have the fields of `changes`, in
/// order. A last change of its own is for the run.
fn status_with(check: &Check, changes: &Value) -> CheckStatus {
    let Procedure::Run(words, figure) = &check.method else { panic!("{} is no run", check.name) };
    let (catalog, topology) = (contend_suites::catalog(), described(LARGE));
    let plan = plan_of(&catalog, &topology, words).unwrap();
    let mut changes = changes.as_array().unwrap().iter();
    let mut change = |mut whole: Value| {
        let fields = changes.next().into_iter().flat_map(|change| change.as_object().unwrap());
        fields.for_each(|(key, value)| whole[key] = value.clone());
        whole
    };
    let finish = |record| Record { status: contend_results::Status::Ok, ..record };
    let results = plan.planned().into_iter().map(|record| change(json!(finish(record))));
    let results = serde_json::from_value(results.collect()).unwrap();
    let run = change(json!(Run { results, ..plan.begin(Vec::new(), Build::default()) }));
    let second = CpuTime { user_ns: 1e9, ..CpuTime::default() };
    let cpu_times = topology.given.iter().map(|&cpu| (cpu, second)).collect();
    check.judge(Seen { run: serde_json::from_value(run).unwrap(), cpu_times }.read(figure)).status
}

/// The status of `check` if a line takes these times, from the nearest distance to the furthest.
fn status_at(check: &Check, times_ns: [f64; 4]) -> CheckStatus {
    let Procedure::Latency(figure) = &check.method else { panic!("{} times no line", check.name) };
    let class = |ns| LatencyClass { median: ns, min: ns, max: ns, pairs: 1 };
    let classes = Distance::ALL.into_iter().zip(times_ns.map(class)).collect();
    let latency =
        CoreLatency { groups: Vec::new(), matrix: Vec::new(), memory_node: None, classes };
    check.judge(figure(&latency)).status
}

/// The changes that give check `name` its known answer if `error` is 1, and otherwise so many times that.
fn changes(name: &str, error: f64) -> Value {
    let rate = |per_sec: f64| json!({"median": per_sec});
    let taking = |ns: f64| json!({"ops_per_sec": rate(1e9 / ns)});
    let latency =
        |mean: f64, p50: f64| json!({"mean": mean, "p50": p50 as u64, "max": 0, "samples": 1});
    let parts = |per_sec, part: &str, ns: f64| json!({"ops_per_sec": rate(per_sec), "ns_per_op": {part: ns}});
    let cycles = |ns: f64, cycles: f64| json!({"ops_per_sec": rate(1e9 / ns), "counters_per_op": {"cycles": cycles}});
    match name {
        "work-long" => json!([taking(10e3 * error)]),
        "work-short" => json!([taking(105.0), taking(105.0 + 200.0 * error)]),
        "serial" => json!([taking(1e6 / error)]),
        "scaling" => json!([taking(1000.0), taking(1000.0 / 8.0 / error)]),
        "queue-constant" => json!([{"latency_ns": latency(150e3 * error, 100e3)}]),
        "queue-exponential" => json!([{"latency_ns": latency(200e3, 139e3 * error)}]),
        "saturation" => json!([{"saturated": true, "ops_per_sec": rate(10e3 * error)}]),
        "copy-one" | "copy-two" | "copy-all" => {
            json!([{}, {"vs_baseline": {"id": "", "ratio": error, "verdict": "same"}}])
        }
        "pinning" => {
            json!([{"rounds": [{"ops_per_sec": 1, "slices": [], "timed_ns": 1e9 / error}]}])
        }
        "pages" => json!([{"memory_node": 0}, {"memory_node": error as usize}]),
        "spin" => json!([parts(1e5, "spin", 10e3 * error)]),
        "sleep" => json!([parts(1e3, "asleep", 1e6 * error)]),
        "preemption" => json!([parts(1e6, "preempted", 3000.0 * error)]),
        "no-bounce" => json!([parts(1e6, "bounce", 2000.0 * (1.0 - error))]),
        "false-sharing" => {
            json!([parts(50e6, "bounce", 30.0 * error), parts(200e6, "bounce", 0.0)])
        }
        "cycles-rate" => json!([cycles(10e3, 10e3 * error)]),
        "cycles-time" => json!([cycles(10e3, 30e3), cycles(40e3, 120e3 * error)]),
        "model-ticket" | "model-mcs" => {
            let modelled =
                json!({"transfers_per_op": {"median": 4}, "cross_socket_per_op": {"median": 0}});
            let counted = json!({"transfers_per_op": 4.0 * error, "modelled": modelled});
            if name == "model-ticket" { json!([counted]) } else { json!([{}, counted]) }
        }
        _ => {
            let distance = name.strip_prefix("handoffs-").unwrap().replace('-', "_");
            json!([{"handoffs_per_op": {distance: error}}])
        }
    }
}

#[test]
fn each_check_passes_its_known_answer_and_fails_another() {
    for check in checks(&described(LARGE)) {
        let status = |error| match check.method {
            Procedure::Host(_) => check.judge(Ok(error)).status,
            Procedure::Latency(_) => {
                status_at(&check, [8.0 / error.powi(2), 50.0, 50.0, 110.0 * error])
            }
            _ => status_with(&check, &changes(&check.name, error)),
        };
        assert_eq!(
            [status(1.0), status(0.3)],
            [CheckStatus::Passed, CheckStatus::Failed],
            "{}",
            check.name
        );
    }
}

#[test]
fn a_broken_lock_or_a_lost_figure_fails_and_a_busy_host_skips() {
    let checks = checks(&described(LARGE));
    let status = |name: &str, changes| {
        status_with(checks.iter().find(|check| check.name == name).unwrap(), &changes)
    };
    let right = json!({"median": 1000});
    assert_eq!(
        status("serial", json!([{"ops_per_sec": right, "status": "failed"}])),
        CheckStatus::Failed
    );
    assert_eq!(status("serial", json!([])), CheckStatus::Failed);
    assert_eq!(
        status("saturation", json!([{"ops_per_sec": {"median": 10e3}}])),
        CheckStatus::Failed
    );
    assert_eq!(
        status("serial", json!([{"ops_per_sec": right, "disturbed": true}])),
        CheckStatus::Skipped
    );
    assert_eq!(status("cycles-rate", json!([{"ops_per_sec": right}])), CheckStatus::Failed);
}

#[test]
fn a_wrong_event_code_fails_and_a_refusal_skips_with_its_own_reason() {
    let checks = checks(&described(LARGE));
    let named = |name: &str| checks.iter().find(|check| check.name == name).unwrap();
    let event = |name: &str, trust: &str, reason: Option<&str>| json!({"name": name, "transfers": name != "cycles", "trust": trust, "reason": reason, "codes": ["r10d3"]});
    let judged = |events: &Value| {
        let events: Vec<_> = serde_json::from_value(events.clone()).unwrap();
        named("events").judge(counters::share_proven(&events))
    };
    let good = event("rfo_hitm_remote", "trusted", None);
    assert_eq!(judged(&json!([good])).status, CheckStatus::Passed);

    let wrong = json!([good, event("load_hitm_remote", "untrusted", None)]);
    let Judgement { status, reason, .. } = judged(&wrong);
    assert!(status == CheckStatus::Failed && reason.unwrap().contains("load_hitm_remote (r10d3)"));
    assert_eq!(
        status_with(named("model-mcs"), &json!([{}, {}, {"events": wrong}])),
        CheckStatus::Failed
    );

    let unchecked = json!([good, event("load_hitm_remote", "untrusted", Some("It was busy."))]);
    assert_eq!(judged(&unchecked).status, CheckStatus::Skipped);
    let refused = json!([event("cycles", "unavailable", Some("It is forbidden."))]);
    assert_eq!(judged(&refused).reason.unwrap(), "it is forbidden");
    assert_eq!(
        status_with(named("cycles-rate"), &json!([{}, {}, {"events": refused}])),
        CheckStatus::Skipped
    );
}

#[test]
fn invented_siblings_and_sockets_fail_and_a_socket_of_many_caches_passes() {
    let checks = checks(&described(LARGE));
    let failing = |times_ns| -> Vec<_> {
        let of_latency =
            checks.iter().filter(|check| matches!(check.method, Procedure::Latency(_)));
        let failed = of_latency.filter(|check| status_at(check, times_ns) != CheckStatus::Passed);
        failed.map(|check| check.name.as_str()).collect()
    };
    assert_eq!(failing([50.0; 4]), ["distances-cores", "distances-sockets"]);
    assert_eq!(failing([8.0, 50.0, 52.0, 55.0]), ["distances-sockets"]);
    assert_eq!(failing([10.0, 23.0, 200.0, 197.0]), [""; 0]);
}

#[test]
fn no_check_is_skipped_for_a_lost_round_or_two() {
    let (catalog, topology) = (contend_suites::catalog(), described(LARGE));
    for check in checks(&topology) {
        let Procedure::Run(words, _) = &check.method else { continue };
        let run = plan_of(&catalog, &topology, words).unwrap().begin(Vec::new(), Build::default());
        if !run.until_settled && run.rounds < LEAST_ROUNDS + 2 {
            let mut busy = changes(&check.name, 1.0);
            busy[0]["disturbed"] = true.into();
            assert_eq!(status_with(&check, &busy), CheckStatus::Passed, "{}", check.name);
        }
    }
}

#[test]
fn every_host_has_the_same_checks_and_can_plan_those_that_it_allows() {
    let catalog = contend_suites::catalog();
    let names =
        |checks: &[Check]| checks.iter().map(|check| check.name.clone()).collect::<Vec<_>>();
    for machine in ["pu:1", "core:1 pu:2", "core:2 pu:1", "pack:2 numa:1 l3:8 core:8 pu:2"] {
        let topology = described(machine);
        let ours = checks(&topology);
        assert_eq!(names(&ours), names(&checks(&described(LARGE))));
        let seconds = ours.iter().map(|check| match &check.method {
            Procedure::Run(words, _) => plan_of(&catalog, &topology, words).unwrap().seconds(),
            _ => 0.0,
        });
        let seconds: f64 = seconds.sum();
        assert!(seconds < 300.0, "{machine}: {seconds}");
    }
}
