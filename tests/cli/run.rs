//! What a run measures, prints and saves.

use super::*;

#[test]
fn every_suite_is_measured_saved_and_reported() {
    let dir = scratch();
    let run = json(&mut contend(
        dir.path(),
        "run mutex/pthread mutex/std rwlock/std commit/pg-group counter/atomic \
         commit/flusher-thread pgss/spinlock clog/banks freelist/bgwriter relbuffers/lookup \
         catcache/periodic-timer walinsert/lock-free lockmgr/slot-groups \
         --set commits=1 --set relations=100 --set planning=on --set age=4 --set period=1ms --set skew=0 \
         --set drops=0.1 --set misses=10 --set drift=0 --set queries=1 --set reads=50 \
         --threads 2 --rounds 2 --time 120ms --control --seed 7 --out a/b",
    ));
    assert_eq!(saved(&dir.path().join("a/b")).unwrap(), run);
    assert_eq!(
        (&run["format"], &run["complete"], &run["seed"]),
        (&1.into(), &true.into(), &7.into())
    );
    let report = std::fs::read_to_string(dir.path().join("a/b/index.html")).unwrap();
    for result in results(&run) {
        assert_eq!(result["status"], "ok", "{result}");
        let rate = result["ops_per_sec"]["median"].as_f64().unwrap();
        let threads = result["ops_by_thread"].as_array().unwrap();
        let sum: f64 = threads.iter().map(|rate| rate.as_f64().unwrap()).sum();
        assert!(threads.len() == 2 && (sum - rate).abs() <= 1e-6 * rate, "{result}");
        assert!(result["wait_ns"]["max"].is_u64(), "{result}");
        assert!(report.contains(result["id"].as_str().unwrap().split('/').nth(1).unwrap()));
    }
    let suites = json(&mut contend(dir.path(), "list"))["suites"].as_array().unwrap().len();
    assert_eq!(run["suites"].as_object().unwrap().len(), suites);
    let named = |id: &str| results(&run).iter().find(|result| result["id"] == id).unwrap();
    // Only the helper threads flush this log, and put buffers on this list.
    assert!(named("commit/flusher-thread")["metrics"]["flushes_per_sec"].as_f64().unwrap() > 0.0);
    assert!(named("freelist/bgwriter")["metrics"]["freelist_ratio"].as_f64().unwrap() > 0.0);
    assert!(named("freelist/bgwriter")["helper_cpu"].is_u64());
    let [baseline, control, other, ..] = results(&run) else { panic!("{run}") };
    assert!(baseline["vs_baseline"].is_null());
    assert_eq!(
        (&control["id"], &control["winner"]),
        (&"mutex/pthread+control".into(), &false.into())
    );
    // Two rounds are too few for any other verdict.
    assert_eq!(other["vs_baseline"]["verdict"], "unclear");
}

#[test]
fn a_run_gets_a_new_folder_and_is_never_overwritten() {
    let dir = scratch();
    let words = "run mutex/std --threads 1 --rounds 1 --time 1ms --quick";
    let printed = text(&succeed(&mut contend(dir.path(), words)).stdout);
    let report = dir.path().join(printed.lines().last().unwrap().strip_prefix("Report: ").unwrap());
    assert!(report.starts_with(dir.path().join("reports")) && report.exists());

    let folder = report.parent().unwrap();
    let before = saved(folder);
    let again = contend(dir.path(), words).arg("--out").arg(folder).output().unwrap();
    assert_eq!(again.status.code(), Some(2));
    assert!(text(&again.stderr).contains("never overwritten"));
    assert_eq!(saved(folder), before);
}

#[test]
fn only_the_cpus_given_are_used() {
    let dir = scratch();
    let plan = json(&mut contend(dir.path(), "run --dry-run"));
    let last = plan["host"]["allowed_cpus"].as_array().unwrap().last().unwrap();
    let run = json(
        Command::new("taskset")
            .current_dir(dir.path())
            .args(["-c", &last.to_string(), env!("CARGO_BIN_EXE_contend")])
            .args("run mutex/std --threads 1,2 --rounds 1 --quick".split(' ')),
    );
    let cpus: Vec<_> =
        results(&run).iter().flat_map(|one| one["cpus"].as_array().unwrap()).collect();
    assert_eq!(cpus, [last; 3]);
}

#[test]
fn with_no_number_of_rounds_a_point_is_piloted_and_its_ratio_is_that_of_its_rates() {
    let words = "run mutex/std mutex/ticket --threads 1 --quick --budget 3s";
    let run = json(&mut contend(scratch().path(), words));
    let [baseline, other] = results(&run) else { panic!("{run}") };
    assert!(
        run["until_settled"] == true && run["rounds"] == other["rounds"].as_array().unwrap().len()
    );
    assert!(other["window_ns"].as_f64().unwrap() >= 5e6, "{other}");
    let [ours, theirs] = [other, baseline].map(|one| one["ops_per_sec"]["mean"].as_f64().unwrap());
    assert!((other["vs_baseline"]["ratio"].as_f64().unwrap() - ours / theirs).abs() < 1e-9);
}

#[test]
fn a_rival_that_never_stops_gives_a_warning_and_no_verdict() {
    let dir = scratch();
    let cpu =
        json(&mut contend(dir.path(), "run --dry-run"))["host"]["allowed_cpus"][0].to_string();
    let mut rival = Command::new("taskset")
        .args(["-c", &cpu, "sh", "-c", "while kill -0 $PPID; do :; done"])
        .spawn()
        .unwrap();
    // The workers of the first suite spin, and those of the second mostly sleep.
    let words = format!(
        "run mutex/ticket mutex/none commit/serial commit/pg-wal --cpus {cpu} --quick --budget 2s --json"
    );
    let output = contend(dir.path(), &words).output();
    rival.kill().unwrap();
    rival.wait().unwrap();
    let run: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert!(
        run["warnings"]
            .to_string()
            .contains("At 2 of 2 points too few measurements were undisturbed"),
        "{run}"
    );
    for result in results(&run) {
        assert!(result["disturbed"] == true && result["winner"] == false, "{result}");
        assert!(result["vs_baseline"].is_null() || result["vs_baseline"]["verdict"] == "unclear");
    }
}

#[test]
fn a_limit_of_the_host_is_named_and_is_no_contenders_fault() {
    for (kib, words) in [(500_000, "--threads 1 --set locks=4000000"), (300_000, "--threads 256")] {
        let dir = scratch();
        let script = format!(
            "ulimit -v {kib}; exec \"$0\" run mutex/ticket {words} --rounds 1 --quick --out ."
        );
        let output = Command::new("sh")
            .current_dir(dir.path())
            .args(["-c", &script, env!("CARGO_BIN_EXE_contend")])
            .output()
            .unwrap();
        let said = text(&output.stderr);
        assert!(
            output.status.code() == Some(1)
                && said.contains(&format!("`ulimit -v` allows only {kib} KiB")),
            "{said}"
        );
        assert!(results(&saved(dir.path()).unwrap()).is_empty());
    }
}

#[test]
fn a_deadline_leaves_points_out_and_says_which() {
    let dir = scratch();
    // The second point's round takes a minute, by its plan.
    let words =
        "run mutex/std --threads 1 --hold 1us,600ms --rounds 1 --quick --out run --deadline 30s";
    let printed = text(&succeed(&mut contend(dir.path(), words)).stdout);
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(printed.contains("It left out 1 more: some of mutex at 1 thread."), "{printed}");
    let run = saved(&dir.path().join("run")).unwrap();
    assert_eq!((results(&run).len(), &run["complete"]), (1, &false.into()));
    assert_eq!((&run["left_out"][0]["point"], &run["deadline_seconds"]), (&1.into(), &30.0.into()));

    let refused = refusal(dir.path(), "run --resume --out run");
    assert!(refused.contains("cannot hold any point; --deadline "), "{refused}");
    let rest = json(&mut contend(dir.path(), "run --resume --out run --dry-run --deadline 1h"));
    assert_eq!((results(&rest).len(), &results(&rest)[0]["point"]), (1, &1.into()));
    assert!(refusal(dir.path(), "run mutex --deadline 20").contains("no unit"));
}

#[test]
fn a_page_links_to_the_reports_that_are_in_its_runs_folder() {
    let dir = scratch();
    std::fs::create_dir(dir.path().join("run")).unwrap();
    std::fs::copy(FORMAT_1, dir.path().join("run/results.json")).unwrap();
    for folder in ["run", "."] {
        succeed(&mut contend(
            dir.path(),
            &format!("report run --counters -o {folder}/counters.html"),
        ));
        succeed(&mut contend(dir.path(), &format!("report run -o {folder}/index.html")));
        let page = std::fs::read_to_string(dir.path().join(folder).join("index.html")).unwrap();
        assert_eq!(page.contains("href=\"counters.html\""), folder == "run");
        assert!(!page.contains("href=\"criterion"));
    }
}
