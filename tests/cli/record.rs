//! `contend record`, on small C programs whose locks are known.

use super::signals::eventually;
use super::*;
use rustix::process::{Pid, Signal, kill_process};
use std::process::{Child, Stdio};

/// A folder that has `programs/{name}.c`, built as `program`.
pub fn with_program(name: &str, options: &[&str]) -> tempfile::TempDir {
    let (dir, root) = (scratch(), env!("CARGO_MANIFEST_DIR"));
    let (source, include) =
        (format!("{root}/tests/cli/programs/{name}.c"), format!("-I{root}/include"));
    let usual = ["-O2", "-pthread", &include, &source, "-o", "program", "-ldl"];
    succeed(Command::new("cc").current_dir(dir.path()).args(usual).args(options));
    dir
}

/// What `record --json` prints for `command`, whose recording is saved in `out`.
pub fn record(dir: &Path, command: &str) -> Value {
    let output = succeed(&mut contend(dir, &format!("record --json --out out -- {command}")));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn stored(dir: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(dir.join("out/recording.json")).unwrap()).unwrap()
}

pub fn lock<'a>(recording: &'a Value, name: &str) -> &'a Value {
    let found = recording["locks"].as_array().unwrap().iter().find(|lock| lock["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {recording:#}"))
}

/// The figures that have these `keys` in the lock called `name`.
pub fn counts<const N: usize>(recording: &Value, name: &str, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| lock(recording, name)[key].as_u64().unwrap())
}

#[test]
fn counts_are_exact_and_a_holder_that_sleeps_is_seen() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program threads");
    let keys = ["threads", "acquisitions", "reads"];
    let found =
        ["cheap_mu", "dear_mu", "map_lock", "flag_lock"].map(|name| counts(recording, name, keys));
    assert_eq!(found, [[4, 400_000, 0], [4, 100, 0], [4, 40_000, 30_000], [4, 400, 0]]);
    let kinds = ["cheap_mu", "map_lock", "flag_lock"].map(|name| &lock(recording, name)["kind"]);
    assert_eq!(kinds, ["mutex", "rwlock", "spinlock"]);

    let (dear, cheap) = (lock(recording, "dear_mu"), lock(recording, "cheap_mu"));
    assert_eq!(dear["callers"], serde_json::json!(["flush"]));
    assert!(
        dear["hold_ns"]["p10"].as_f64() > Some(4.9e6)
            && dear["hold_ns"]["slept"].as_f64() > Some(0.9),
        "{dear}"
    );
    assert!(
        cheap["hold_ns"]["p50"].as_f64() < Some(1e5)
            && cheap["hold_ns"]["slept"].as_f64() < Some(0.1),
        "{cheap}"
    );
    let locks = recording["locks"].as_array().unwrap();
    assert!(locks.is_sorted_by(|a, b| a["cost_share"].as_f64() >= b["cost_share"].as_f64()));
    assert!(
        dear["contended"].as_u64() > Some(0) && dear["total_wait_ns"].as_u64() > Some(0),
        "{dear}"
    );
}

#[test]
fn the_programs_answers_output_and_status_are_its_own() {
    let dir = with_program("semantics", &[]);
    let plain = Command::new(dir.path().join("program")).output().unwrap();
    // The shell has the recorder go through an exec too.
    let mut recorded = contend(dir.path(), "record --out out -- sh -c ./program");
    let recorded = recorded.output().unwrap();
    assert_eq!((plain.status.code(), recorded.status.code()), (Some(7), Some(7)));
    assert_eq!(text(&recorded.stdout), text(&plain.stdout));
    assert!(
        text(&recorded.stderr).contains("\ncontend run --replay out"),
        "{}",
        text(&recorded.stderr)
    );

    let recording = &stored(dir.path());
    let keys = ["acquisitions", "contended", "failed_attempts"];
    let found = ["recursive_mu", "plain_mu", "robust_mu", "table_lock"]
        .map(|name| counts(recording, name, keys));
    assert_eq!(found, [[3, 0, 0], [1, 0, 2], [2, 0, 0], [2, 0, 2]]);
    assert_eq!(lock(recording, "recursive_mu")["hold_ns"]["samples"], 3);
    assert!(lock(recording, "heap_mu")["acquisitions"].as_u64() > Some(0));
}

#[test]
fn many_locks_from_one_site_are_one_row() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program many");
    assert_eq!(recording["locks"].as_array().unwrap().len(), 1, "{recording:#}");
    let heap = lock(recording, "lock in take");
    assert!(heap["acquisitions"] == 1_500_000 && heap["more_instances"] == true, "{heap}");
    assert!(heap["instances"].as_u64() <= Some(1_500_000), "{heap}");

    std::fs::remove_dir_all(dir.path().join("out")).unwrap();
    let recording = &record(dir.path(), "./program array");
    assert_eq!(counts(recording, "shards", ["instances", "acquisitions"]), [100, 100]);
}

#[test]
fn a_condition_wait_is_neither_held_nor_waited() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program condition");
    assert_eq!(counts(recording, "cheap_mu", ["acquisitions", "total_wait_ns"]), [11, 0]);
    let [hold, think] = ["hold_ns", "think_ns"].map(|key| &lock(recording, "cheap_mu")[key]);
    assert!(
        hold["p50"].as_f64() < Some(5e6) && think["p50"].as_f64() > Some(10e6),
        "{hold} {think}"
    );
}

#[test]
fn processes_share_only_what_is_shared_and_marks_name_a_lock() {
    let dir = with_program("known", &["-no-pie", "-fno-pic"]);
    succeed(Command::new(dir.path().join("program")).arg("processes"));
    let recording = &record(dir.path(), "./program processes");
    let names = ["lock in take", "<b>flag</b>", "cheap_mu"];
    assert_eq!(
        names.map(|name| counts(recording, name, ["threads", "acquisitions"])),
        [[4, 4000], [4, 4000], [5, 4001]]
    );
    let shared = names.map(|name| lock(recording, name)["effective_instances"].as_f64());
    assert_eq!(shared, [Some(1.0), Some(1.0), None]);
    assert_eq!(counts(recording, "<b>flag</b>", ["instances"]), [1]);
    let marked = lock(recording, "<b>flag</b>");
    assert!(
        marked["kind"] == "marked"
            && marked["contended"].is_null()
            && marked["hold_ns"].is_object()
    );
    assert!(
        !std::fs::read_to_string(dir.path().join("out/index.html")).unwrap().contains("<b>flag")
    );
}

#[test]
fn every_hold_of_an_outer_lock_is_timed() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program nested");
    assert_eq!(lock(recording, "dear_mu")["hold_ns"]["samples"], 100);
}

#[test]
fn locks_of_different_kinds_at_one_address_are_told_apart() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program aliases");
    let found = ["gate", "lock in take", "lock in aliases"]
        .map(|name| counts(recording, name, ["acquisitions"]));
    assert_eq!(found, [[50_000], [100_000], [1000]]);
}

#[test]
fn a_preloaded_clock_that_locks_is_not_the_recorders() {
    let dir = with_program("known", &[]);
    let source = "#include <pthread.h>\n pthread_mutex_t mu; int clock_gettime(clockid_t id, struct timespec *time) \
        { pthread_mutex_lock(&mu); *time = (struct timespec){0}; return pthread_mutex_unlock(&mu); }";
    std::fs::write(dir.path().join("clock.c"), source).unwrap();
    succeed(
        Command::new("cc")
            .current_dir(dir.path())
            .args(["-shared", "-fPIC", "clock.c", "-o", "clock.so"]),
    );
    let preload = "LD_PRELOAD=$LD_PRELOAD:./clock.so exec ./program array";
    succeed(contend(dir.path(), "record --out out -- sh -c").arg(preload));
    assert_eq!(counts(&stored(dir.path()), "shards", ["acquisitions"]), [100]);
}

#[test]
fn a_wait_that_never_ends_is_no_acquisition_and_is_not_hidden() {
    let dir = with_program("known", &[]);
    let recording = &record(dir.path(), "./program stuck");
    assert_eq!(counts(recording, "dear_mu", ["acquisitions", "unfinished_waits"]), [1, 1]);
    assert_eq!(recording["warnings"], serde_json::json!([]));
    std::fs::rename(dir.path().join("out/recording.json"), dir.path().join("mine.json")).unwrap();
    assert!(text(&succeed(&mut contend(dir.path(), "report mine.json")).stdout).contains(">0ns"));
}

/// Records a server that never ends by itself, and gives the server's process once it is ready.
fn start_server(dir: &Path, words: &str) -> (Child, Pid) {
    let recorder = contend(dir, words).stderr(Stdio::null()).spawn().unwrap();
    let pid =
        eventually("the server", || std::fs::read_to_string(dir.join("ready")).ok()?.parse().ok());
    (recorder, Pid::from_raw(pid).unwrap())
}

#[test]
fn a_server_that_is_stopped_loses_nothing() {
    for (mode, signal, is_for_server, status) in [
        ("server", Signal::TERM, false, 143),
        ("server", Signal::ALARM, false, 142),
        ("server", Signal::KILL, true, 137),
        ("daemon", Signal::TERM, false, 0),
    ] {
        let dir = with_program("known", &[]);
        let (mut recorder, server) =
            start_server(dir.path(), &format!("record --out out -- ./program {mode}"));
        if mode == "daemon" {
            let stat = format!("/proc/{}/status", server.as_raw_nonzero());
            let adopted = format!("PPid:\t{}\n", recorder.id());
            eventually("its parent's end", || {
                std::fs::read_to_string(&stat).ok()?.contains(&adopted).then_some(())
            });
        }
        kill_process(if is_for_server { server } else { Pid::from_child(&recorder) }, signal)
            .unwrap();
        assert_eq!(recorder.wait().unwrap().code(), Some(status), "{mode}");
        assert_eq!(counts(&stored(dir.path()), "cheap_mu", ["acquisitions"]), [1000]);
        assert!(!Path::new(&format!("/proc/{}", server.as_raw_nonzero())).exists());
    }
}

#[test]
fn a_time_limit_ends_the_command_and_is_no_failure() {
    let dir = scratch();
    succeed(&mut contend(dir.path(), "record --time 100ms --out out -- sleep 1000"));
    assert!(stored(dir.path())["warnings"].to_string().contains("contend profile"));
    assert!(refusal(dir.path(), "record --out out -- true").contains("never overwritten"));
    assert!(refusal(dir.path(), "run --replay out").contains("no lock was seen in sleep"));
    assert!(refusal(dir.path(), "record --out new -- ./absent").contains("cannot run './absent'"));
    assert!(!dir.path().join("new").exists());
}

#[test]
fn what_cannot_be_seen_is_named() {
    let dir = scratch();
    // It needs no static C library, which a host may lack.
    std::fs::write(dir.path().join("bare.c"), "void _start(void) { for (;;); }").unwrap();
    succeed(Command::new("cc").current_dir(dir.path()).args([
        "-static",
        "-nostdlib",
        "bare.c",
        "-o",
        "bare",
    ]));
    let printed = text(&succeed(&mut contend(dir.path(), "record --time 50ms -- ./bare")).stderr);
    assert!(
        printed.contains("is linked statically") && printed.contains("No lock was seen"),
        "{printed}"
    );
    let of_rust = record(dir.path(), concat!(env!("CARGO_BIN_EXE_contend"), " --version"));
    assert!(of_rust["warnings"].to_string().contains("has Rust code"), "{of_rust}");
}
