//! The coherence model, whose figures are the same on any host.

use super::*;

#[test]
fn operations_that_outlast_a_run_get_no_count() {
    let words = "explain lockmgr/slots-16 --topology pu:2 --threads 2 --set tables=3000";
    let run = json(&mut contend(scratch().path(), words));
    let result = &results(&run)[0];
    assert_eq!(result["status"], "unmodelled");
    assert!(result["reason"].as_str().unwrap().contains("too few"), "{result}");
}
use std::io::{BufRead, BufReader};
use std::process::Stdio;

fn explain(words: &str) -> Value {
    json(
        contend(scratch().path(), &format!("explain {words} --topology"))
            .arg("pack:2 l3:1 core:8 pu:1"),
    )
}

fn figure(result: &Value, name: &str) -> f64 {
    result["modelled"][name]["median"].as_f64().unwrap()
}

#[test]
fn ticket_traffic_grows_and_a_cohort_stays_home() {
    let run = explain(
        "mutex/ticket mutex/mcs mutex/cohort mutex/cna mutex/std --threads 4,16 --hold 200ns --think 0",
    );
    let [ticket_4, mcs_4, _, _, library, ticket_16, mcs_16, cohort, cna, _] = results(&run) else {
        panic!("{run}")
    };
    let growth = |few, many| figure(many, "transfers_per_op") - figure(few, "transfers_per_op");
    assert!(growth(ticket_4, ticket_16) > 8.0 && growth(mcs_4, mcs_16).abs() < 1.0);
    for local in [cohort, cna] {
        assert!(figure(local, "cross_socket_per_op") < figure(mcs_16, "cross_socket_per_op") / 4.0);
    }
    let names: Vec<_> = mcs_16["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line["name"].as_str().unwrap())
        .collect();
    assert!(
        ["tail", "queue node", "protected data"].iter().all(|name| names.contains(name)),
        "{names:?}"
    );
    assert!(
        mcs_16["source"] == "model"
            && ["ops_per_sec", "vs_baseline", "fairness"]
                .iter()
                .all(|field| mcs_16[field].is_null())
    );
    assert_eq!(library["status"], "unmodelled");
}

#[test]
fn false_sharing_is_told_from_true_and_a_seed_repeats() {
    let words = "counter/atomic counter/sharded-packed counter/sharded-padded --threads 4 --set reads=0 --seed 5";
    let run = explain(words);
    let [atomic, packed, padded] = results(&run) else { panic!("{run}") };
    assert_eq!([&atomic["lines"][0]["sharing"], &packed["lines"][0]["sharing"]], ["true", "false"]);
    assert_eq!(figure(padded, "transfers_per_op"), 0.0);
    assert_eq!(run["results"], explain(words)["results"]);
}

#[test]
fn no_line_has_more_traffic_than_its_contender() {
    let words = "explain mutex/ttas counter/mutex --threads 16 --topology";
    let run = json(contend(scratch().path(), words).arg("pack:4 core:4 pu:1"));
    for result in results(&run) {
        for name in ["transfers_per_op", "cross_socket_per_op"] {
            let lines = result["lines"].as_array().unwrap().iter();
            let most = lines.map(|line| line[name].as_f64().unwrap()).fold(0.0, f64::max);
            assert!(most > 0.0 && most <= figure(result, name), "{name}: {result}");
        }
    }
}

#[test]
fn what_a_run_cannot_warm_gets_no_figure() {
    for (words, reason) in [
        ("mutex/ticket --threads 2 --set locks=60000", "first use"),
        (
            "pgss/sharded --threads 16 --set queries=2000 --set planning=on --set reads=1",
            "cache lines",
        ),
    ] {
        let run = explain(words);
        let result = &results(&run)[0];
        assert!(result["status"] == "unmodelled" && result["modelled"].is_null(), "{result}");
        assert!(result["reason"].as_str().unwrap().contains(reason), "{result}");
    }
}

#[test]
fn a_model_is_never_compared_with_a_measurement() {
    let dir = scratch();
    succeed(&mut contend(dir.path(), "explain mutex/ticket --threads 1 --out model"));
    succeed(&mut contend(dir.path(), "run mutex/ticket --threads 1 --rounds 1 --quick --out real"));
    let output = contend(dir.path(), "compare model real").output().unwrap();
    assert!(output.status.code() == Some(2) && text(&output.stdout).contains("never compared"));
    assert!(
        text(&succeed(&mut contend(dir.path(), "report model real")).stdout).contains("modelled")
    );
}

#[test]
fn progress_is_shown_and_ctrl_c_keeps_the_results_of_an_unfinished_point() {
    let dir = scratch();
    // The first contender is quick, and the rest of the one point takes minutes.
    let words = "explain mutex/none mutex/* --threads 1024 --out . --topology";
    let mut command = contend(dir.path(), words);
    command.arg("pack:8 core:64 pu:2").stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let progress: Vec<_> = lines.filter(|line| line.starts_with('[')).take(2).collect();
    signals::interrupt(&mut child);
    assert!(progress[0].starts_with("[1/"), "{progress:?}");
    assert!(progress[0].ends_with("] mutex/none, 1024 threads"), "{progress:?}");

    let kept = saved(dir.path()).unwrap();
    assert_eq!(kept["complete"], false);
    assert_eq!(results(&kept)[0]["id"], "mutex/none");
    assert!(results(&kept)[0]["modelled"].is_object());
    assert!(results(&kept).iter().all(|result| result["status"] != "planned"));
    assert!(std::fs::read_to_string(dir.path().join("index.html")).unwrap().contains("incomplete"));
}

#[test]
fn measuring_options_are_said_to_do_nothing_and_do_nothing() {
    let explain = |options: &str| {
        let words = format!("explain counter/atomic --threads 2 {options} --json --topology");
        let output = succeed(contend(scratch().path(), &words).arg("numa:2 pu:1"));
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        (run["results"].clone(), text(&output.stderr))
    };
    let (plain, notes) = explain("");
    assert!(!notes.contains("nothing here"), "{notes}");
    for (options, warning) in [
        ("--quick", "--quick does nothing"),
        ("--budget 5s", "--budget does nothing"),
        ("--rounds 10000 --time 60s --control", "--rounds, --time, --control do nothing"),
        (
            "--baseline counter/mutex --event no-such-event --memory-node 0,1",
            "--baseline, --event, --memory-node do nothing",
        ),
    ] {
        let (results, notes) = explain(options);
        assert!(notes.contains(warning), "{notes}");
        assert_eq!(results, plain, "{options}");
    }
}
