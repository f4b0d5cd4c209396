//! What `contend record` says that locks cost, on programs that wait by sleeping, so that speed decides nothing.

use super::record::{counts, lock, record, with_program};
use super::*;

fn report(dir: &Path) -> String {
    let printed = text(&succeed(&mut contend(dir, "report out")).stdout);
    printed.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn two_threads_that_never_think_lose_half_their_time_and_an_idle_pool_none() {
    let dir = with_program("costs", &[]);
    let recording = &record(dir.path(), "./program seen");
    let first = &recording["locks"][0];
    let share = first["cost_share"].as_f64().unwrap();
    // It is a third if one thread has all its turns first, and less if a busy host keeps both from their CPUs.
    assert!(first["name"] == "slow_mu" && (0.2..0.58).contains(&share), "{recording:#}");
    assert_eq!(recording["unseen"], serde_json::json!([]));
    assert!(report(dir.path()).contains("so no change to them can gain more than about"));
}

#[test]
fn the_waits_of_threads_that_end_between_two_polls_are_part_of_the_whole() {
    let dir = with_program("costs", &[]);
    let recording = &record(dir.path(), "./program brief");
    // Three threads wait for 0, 1 and 2 holds, and live for 1, 2 and 3.
    assert!(recording["cost_share"].as_f64().unwrap() < 0.62, "{recording:#}");
}

#[test]
fn blocking_on_a_lock_that_cannot_be_wrapped_leads() {
    let dir = with_program("costs", &[]);
    let recording = &record(dir.path(), "./program unseen");
    if recording["unseen"].is_null() {
        return assert!(recording["warnings"].to_string().contains("ptrace_scope"));
    }
    assert!(recording["unseen"][0]["blocked_share"].as_f64() > Some(0.3), "{recording:#}");
    let report = report(dir.path());
    assert!(
        report.contains("Threads were blocked on ") && report.contains("contend profile --"),
        "{report}"
    );
    assert!(!cfg!(target_arch = "x86_64") || report.contains(" in write_log for "), "{report}");
}

#[test]
fn private_locks_on_one_line_are_false_sharing() {
    let dir = with_program("costs", &[]);
    let recording = &record(dir.path(), "./program neighbours");
    let shared =
        ["packed", "spaced"].map(|name| lock(recording, name)["shares_line_with"].as_str());
    assert_eq!(shared, [Some("packed"), None]);
    assert!(report(dir.path()).contains("This is false sharing"));
}

#[test]
fn short_threads_are_all_counted_and_few_are_busy() {
    let dir = with_program("costs", &[]);
    let [threads, busy] =
        counts(&record(dir.path(), "./program short"), "innocent_mu", ["threads", "busy_threads"]);
    assert!((2000..=2004).contains(&threads) && busy <= 8, "{threads} and {busy}");
}

#[test]
fn a_new_mutex_in_an_old_place_is_named_by_its_inlined_line_from_a_separate_file() {
    let dir = with_program("costs", &["-g"]);
    for words in [
        "--only-keep-debug program program.debug",
        "--strip-all --add-gnu-debuglink=program.debug program",
    ] {
        succeed(Command::new("objcopy").current_dir(dir.path()).args(words.split(' ')));
    }
    let recording = &record(dir.path(), "./program reuse");
    let found =
        ["lock in touch", "lock in main"].map(|name| counts(recording, name, ["acquisitions"]));
    assert_eq!(found, [[50_000], [20_000]]);
    let line = include_str!("programs/costs.c")
        .lines()
        .position(|line| line.contains("The line of the lock"));
    assert_eq!(
        lock(recording, "lock in touch")["location"],
        format!("costs.c:{}", line.unwrap() + 1)
    );
}

#[test]
fn rare_long_holds_are_in_the_mean() {
    let dir = with_program("costs", &[]);
    let recording = &record(dir.path(), "./program rare");
    let hold = &lock(recording, "slow_mu")["hold_ns"];
    // Three give 600 ns. On a busy host, one that was also preempted is left out.
    assert!(hold["max"].as_f64() > Some(5e7) && hold["mean"].as_f64() > Some(150.0), "{hold}");
}

#[test]
fn a_program_that_the_recorder_was_kept_out_of_is_named() {
    let dir = scratch();
    let script = "LD_PRELOAD= exec awk 'BEGIN { for (i = 0; i < 2e7; i++) ; }'";
    let output = succeed(contend(dir.path(), "record -- sh -c").arg(script));
    assert!(text(&output.stderr).contains("was not loaded into awk"), "{}", text(&output.stderr));
}
