//! `contend validate`. Whether a timed check passes depends on the host, so no test asks that.

use crate::{contend, refusal, scratch, text};
use serde_json::Value;

#[test]
fn the_exit_status_follows_the_checks_and_nothing_names_the_host() {
    let dir = scratch();
    let output = contend(dir.path(), "validate work_long instructions --json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let names: Vec<_> = checks.iter().map(|check| &check["check"]).collect();
    assert_eq!(names, ["work-long", "instructions"]);
    let any_failed = checks.iter().any(|check| check["status"] == "failed");
    assert_eq!(output.status.code(), Some(i32::from(any_failed)));
    assert!(
        checks.iter().all(|check| check["measured"].is_number() != check["reason"].is_string())
    );
    assert!(report["host"]["name"].is_null() && report["host"]["cores"].is_number());
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_check_that_needs_more_cpus_than_are_allowed_is_not_possible() {
    let dir = scratch();
    let cpu = rustix::thread::sched_getcpu().to_string();
    let mut command = std::process::Command::new("taskset");
    command.args(["-c", &cpu, env!("CARGO_BIN_EXE_contend"), "validate", "spin", "serial"]);
    let printed = text(&crate::succeed(command.current_dir(dir.path())).stdout);
    assert!(printed.contains("serial, spin, since it needs two cores."), "{printed}");
    assert!(printed.ends_with("0 passed, 0 failed, 2 not possible here.\n"), "{printed}");
}

#[test]
fn an_unknown_check_is_refused_with_the_known_ones() {
    assert!(refusal(scratch().path(), "validate speed").contains("work-long, work-short"));
}

#[test]
#[ignore = "needs strace; `make test-tools` runs it"]
fn a_refusal_of_perf_is_not_called_a_missing_pmu() {
    let strace = "-f -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error=EACCES";
    let mut command = std::process::Command::new("strace");
    command.args(strace.split(' ')).arg(env!("CARGO_BIN_EXE_contend"));
    let report = crate::json(command.args(["validate", "instructions", "events"]));
    for check in [0, 1].map(|index| &report["checks"][index]) {
        assert!(check["reason"].as_str().unwrap().contains("perf_event_paranoid"), "{check}");
    }
}

#[test]
fn a_topology_that_is_not_the_kernels_fails() {
    let dir = scratch();
    let honest = crate::json(&mut contend(dir.path(), "validate topology"));
    assert_eq!(honest["checks"][0]["status"], "passed");
    // Two of this host's CPUs are given as siblings if they are not, and else as two sockets.
    let [a, b, ..] = &honest["host"]["topology"].as_array().unwrap()[..] else { return };
    let shape = if a["core"] == b["core"] { "pack:2 core:1 pu:1" } else { "pack:1 core:1 pu:2" };
    let invented = format!("{shape}(indexes={},{})", a["id"], b["id"]);
    let mut command = contend(dir.path(), "validate topology");
    let output =
        command.env("HWLOC_SYNTHETIC", invented).env("HWLOC_THISSYSTEM", "1").output().unwrap();
    let printed = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.code() == Some(1) && printed.contains("0 passed, 1 failed"), "{printed}");
}
