//! Faulty locks, counters and commit protocols are caught and marked, and the other contenders still get their figures.
//!
//! This test is itself a `contend` with those added: it starts itself again with
//! `BE_CONTEND` set.

use contend::{Commit, Counter, Lock, Log, Program, RwLock};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const BE_CONTEND: &str = "BE_CONTEND";

/// Excludes nobody.
#[derive(Default)]
struct Open;

impl Lock for Open {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        section()
    }
}

impl RwLock for Open {
    fn read<R>(&self, section: impl FnOnce() -> R) -> R {
        section()
    }

    fn write<R>(&self, section: impl FnOnce() -> R) -> R {
        section()
    }
}

/// Counts nothing.
impl Counter for Open {
    fn new(_: usize) -> Self {
        Open
    }

    fn increment(&self, _: usize) {}

    fn read(&self) -> u64 {
        0
    }
}

/// Never flushes.
impl Commit for Open {
    fn new(_: usize) -> Self {
        Open
    }

    fn commit(&self, _: usize, log: &Log) -> u64 {
        log.append()
    }
}

/// Works until its hundredth use, and then does what `FAULT` selects.
#[derive(Default)]
struct Faulty<const FAULT: char> {
    lock: Mutex<()>,
    uses: AtomicU32,
}

impl<const FAULT: char> Lock for Faulty<FAULT> {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let guard = self.lock.lock();
        // Relaxed: the lock is held.
        if self.uses.fetch_add(1, Relaxed) == 100 {
            match FAULT {
                'c' => std::process::abort(),
                'p' => panic!("the queue is <b>corrupt</b>"),
                _ => {
                    std::mem::forget(guard);
                    return section();
                }
            }
        }
        section()
    }
}

/// Runs `selectors`, expects exit status 1, and returns the results and the report.
fn run(selectors: &str) -> (Vec<Value>, String) {
    let out = tempfile::tempdir().unwrap();
    // The lock is held nearly all the time, so even on one CPU two holders overlap.
    let options = "--threads 2 --hold 20us --think 0 --rounds 2 --quick --json --out";
    let output = Command::new(std::env::current_exe().unwrap())
        .env(BE_CONTEND, "1")
        .arg("run")
        .args(selectors.split(' ').chain(options.split(' ')))
        .arg(out.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(run["complete"], true);
    let report = std::fs::read_to_string(out.path().join("index.html")).unwrap();
    (run["results"].as_array().unwrap().clone(), report)
}

fn assert_marked(result: &Value, status: &str, cause: &str) {
    assert_eq!(result["status"], status, "{result}");
    assert!(result["reason"].as_str().unwrap().contains(cause), "{result}");
    assert!(result["ops_per_sec"].is_null() && result["vs_baseline"].is_null(), "{result}");
    assert_eq!(result["winner"], false);
}

fn assert_measured(result: &Value) {
    assert_eq!(result["status"], "ok", "{result}");
    assert_eq!(result["rounds"].as_array().unwrap().len(), 2);
}

fn caught(name: &str, status: &str, cause: &str) -> String {
    let (results, report) = run(&format!("mutex/pthread mutex/{name} mutex/std"));
    assert_marked(&results[1], status, cause);
    assert_measured(&results[0]);
    assert_measured(&results[2]);
    assert_eq!(results[2]["vs_baseline"]["id"], "mutex/pthread");
    report
}

fn main() -> ExitCode {
    if std::env::var_os(BE_CONTEND).is_some() {
        return Program::new()
            .mutex::<Open>("open")
            .rwlock::<Open>("open")
            .counter::<Open>("open")
            .commit::<Open>("open")
            .mutex::<Faulty<'c'>>("crashes")
            .mutex::<Faulty<'p'>>("panics")
            .mutex::<Faulty<'d'>>("deadlocks")
            .main();
    }
    let tests: [(&str, fn()); 6] = [
        ("a_lock_that_does_not_exclude", || drop(caught("open", "failed", "lost updates"))),
        ("each_other_kind_of_contender_is_checked", || {
            let (results, _) = run("rwlock/open counter/open commit/open --set reads=0");
            assert_marked(&results[0], "failed", "lost updates");
            assert_marked(&results[1], "failed", "lost updates");
            assert_marked(&results[2], "failed", "before its flush");
        }),
        ("a_lock_that_crashes", || drop(caught("crashes", "failed", "SIGABRT"))),
        ("a_lock_that_deadlocks", || drop(caught("deadlocks", "stalled", "no progress"))),
        ("a_panic_is_reported_as_text", || {
            let report = caught("panics", "failed", "<b>corrupt</b>");
            assert!(report.contains("&lt;b&gt;corrupt") && !report.contains("<b>corrupt"));
        }),
        ("a_failed_baseline_leaves_no_ratios", || {
            let (results, _) = run("mutex/crashes mutex/std");
            assert_marked(&results[0], "failed", "crashed");
            assert_measured(&results[1]);
            assert!(results[1]["vs_baseline"].is_null());
        }),
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}
