//! `contend try`, on small C programs that can see which lock guards their mutexes.

use super::record::with_program;
use super::*;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

/// The results of `try` with these `words`.
fn trial(dir: &Path, words: &str) -> Value {
    let output = succeed(&mut contend(dir, &format!("try --json --out out {words}")));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_warns(run: &Value, words: &str) {
    assert!(run["warnings"].to_string().contains(words), "no '{words}' in {}", run["warnings"]);
}

/// Every contender that can serve.
fn serving() -> Vec<&'static str> {
    contend_programs::trial::serving().collect()
}

#[test]
fn a_count_is_exact_after_a_million_changes_of_lock() {
    let dir = with_program("changes", &[]);
    let words = format!("try {} -- ./program 1000000 12", serving().join(","));
    assert_eq!(text(&succeed(&mut contend(dir.path(), &words)).stdout), "exact\n");
}

#[test]
fn a_trial_is_saved_and_reported_like_a_run() {
    let dir = with_program("tried", &[]);
    let run = trial(dir.path(), "futex mutex/ttas --control -- ./program race");
    let ids: Vec<_> = results(&run).iter().map(|result| result["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["mutex/own", "mutex/own+control", "mutex/futex", "mutex/ttas"]);
    assert_eq!(results(&run)[0]["params"]["progress"], "acquisitions");
    assert_warns(&run, "those that are recursive");
    assert!(!run["warnings"].to_string().contains("NUMA"), "{}", run["warnings"]);
    assert!(dir.path().join("out/index.html").exists());

    let report = text(&succeed(&mut contend(dir.path(), "report out")).stdout);
    assert!(report.contains("CPU/op") && !report.contains("--rounds"), "{report}");
    assert!(!report.contains("layout"), "{report}");
    assert!(refusal(dir.path(), "report out --counters").contains("has no counters"));
}

#[test]
fn a_programs_own_marks_are_its_progress() {
    let dir = with_program("tried", &[]);
    let run = trial(dir.path(), "futex -- ./program marked");
    assert_eq!(results(&run)[0]["params"]["progress"], "contend_progress()");
}

#[test]
fn the_programs_answers_output_and_status_are_its_own() {
    let dir = with_program("semantics", &[]);
    let plain = Command::new(dir.path().join("program")).output().unwrap();
    let kept = serving().into_iter().map(|name| format!("{name} --keep"));
    for words in kept.chain([String::new()]) {
        // The shell has the library go through an exec too.
        let tried =
            contend(dir.path(), &format!("try {words} -- sh -c ./program")).output().unwrap();
        assert_eq!(tried.status.code(), Some(7), "{words}: {}", text(&tried.stderr));
        assert_eq!(text(&tried.stdout), text(&plain.stdout), "{words}");
    }
}

#[test]
fn forks_timed_locks_and_releases_by_another_thread_work_under_every_contender() {
    let dir = with_program("tried", &[]);
    for name in serving() {
        for job in ["forks", "timed", "hand-over"] {
            let words = format!("try {name} --keep -- ./program {job}");
            let output = contend(dir.path(), &words).output().unwrap();
            assert_eq!(text(&output.stdout), "done\n", "{words}: {}", text(&output.stderr));
        }
    }
}

#[test]
fn a_plugin_takes_part() {
    let dir = with_program("changes", &[]);
    plugins::build(dir.path(), "spin", "mine.so", &[]);
    let words = "try --plugin mine.so --keep -- ./program 20000 2";
    assert_eq!(text(&succeed(&mut contend(dir.path(), words)).stdout), "exact\n");
}

#[test]
fn a_plugins_own_mutexes_are_not_given_the_plugin() {
    let dir = with_program("changes", &[]);
    let source = "#include <pthread.h>\n#include <stdlib.h>\n#include <sched.h>\n#include <contend.h>\n static pthread_mutex_t inner; static __thread int depth;
        size_t contend_lock_size(void) { return 4; } void contend_lock_init(void *lock) {}
        void contend_lock_acquire(void *lock, void *node) { if (depth) abort(); while (__atomic_exchange_n((int *)lock, 1, __ATOMIC_ACQUIRE)) sched_yield(); }
        void contend_lock_release(void *lock, void *node)
        { depth++; pthread_mutex_lock(&inner); __atomic_store_n((int *)lock, 0, __ATOMIC_RELEASE); pthread_mutex_unlock(&inner); depth--; }";
    std::fs::write(dir.path().join("nested.c"), source).unwrap();
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include");
    succeed(Command::new("cc").current_dir(dir.path()).args([
        "-shared",
        "-fPIC",
        include,
        "nested.c",
        "-o",
        "nested.so",
    ]));
    succeed(&mut contend(dir.path(), "try --plugin nested.so --keep -- ./program 2000 2"));
}

#[test]
fn only_the_lock_that_is_named_changes() {
    let dir = with_program("tried", &[]);
    succeed(&mut contend(dir.path(), "record --out locks -- ./program once"));
    let run = trial(dir.path(), "futex --lock locks:hot_mu -- env ONLY_HOT=1 ./program race");
    assert_eq!(results(&run)[0]["params"]["lock"], "hot_mu");
    assert_warns(&run, "--lock does not name");
}

#[test]
fn a_program_gets_its_own_lock_back_when_contend_dies() {
    let dir = with_program("tried", &[]);
    let mut command = contend(dir.path(), "try futex --keep -- ./program outlive");
    let mut contend = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(contend.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "changed");
    contend.kill().and_then(|()| contend.wait()).unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "done");
}

#[test]
fn a_server_goes_on_when_the_time_is_up() {
    let dir = scratch();
    let script = "until [ -e out/index.html ]; do sleep 0.05; done; exit 5";
    let output = contend(dir.path(), "try --time 100ms --out out -- sh -c").arg(script).output();
    assert_eq!(output.unwrap().status.code(), Some(5));
    assert_warns(&saved(&dir.path().join("out")).unwrap(), "nothing to change");
}

#[test]
fn a_static_program_runs_and_is_explained() {
    let dir = with_program("changes", &["-static"]);
    let run = trial(dir.path(), "-- ./program 0 1");
    assert!(results(&run).is_empty());
    assert_warns(&run, "static");
}

#[test]
fn what_cannot_be_tried_is_refused_with_the_reason() {
    let dir = scratch();
    for (words, reason) in [
        ("flat-combining -- true", "on another thread"),
        ("none -- true", "excludes nobody"),
        ("tikcet -- true", "did you mean 'ticket'"),
        ("--keep -- true", "needs one contender"),
        ("--time 0 -- true", "above 0"),
        ("--out out -- ./missing", "cannot run './missing'"),
    ] {
        let message = refusal(dir.path(), &format!("try {words}"));
        assert!(message.contains(reason), "{words}: {message}");
    }
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}
