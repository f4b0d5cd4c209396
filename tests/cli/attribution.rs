//! Time shares, hand-offs and the host's checks. A busy machine moves every share, so
//! these assert only what holds at any speed.

use super::*;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn sum(shares: &Value) -> f64 {
    shares.as_object().unwrap().values().map(number).sum()
}

const TWO_LOCKS: &str =
    "run mutex/ticket mutex/pthread --threads 1,2 --hold 20us --think 0 --rounds 1 --time 200ms";

/// Checks a run of [`TWO_LOCKS`].
fn assert_attributed(run: &Value) {
    let [alone, _, ticket, pthread] = results(run) else { panic!("{run}") };
    for result in results(run) {
        assert!((sum(&result["time_share"]) - 1.0).abs() < 1e-9, "{result}");
        assert!((sum(&result["cpu_share"]) - 1.0).abs() < 1e-9, "{result}");
        let op_ns = 1e9 * number(&result["threads"]) / number(&result["ops_per_sec"]["mean"]);
        let parts = result["ns_per_op"].as_object().unwrap();
        // On a busy machine, the one short solo may have had no CPU.
        if parts.values().all(Value::is_number) {
            assert!((sum(&result["ns_per_op"]) / op_ns - 1.0).abs() < 1e-9, "{result}");
        }
        assert_eq!(number(&parts["think"]), 0.0);
        // perf and the scheduler count the same time, but for what a hypervisor steals.
        let counted = |name: &str| result["counters_per_op"][name].as_f64();
        if let (Some(task_ns), Some(user_ns)) = (counted("task_clock_ns"), counted("user_ns")) {
            assert!(task_ns > 0.9 * user_ns, "{result}");
        }
    }
    let on_cpu = |result: &Value, part| number(&result["cpu_share"][part]);
    assert!(on_cpu(alone, "spin") == 0.0 && on_cpu(alone, "held") > 0.5, "{alone}");
    assert!(alone["ns_per_op"]["bounce"] == 0.0 && alone["ns_per_op"]["spin"] == 0.0, "{alone}");
    assert_eq!(sum(&alone["handoffs_per_op"]), 0.0);
    assert!(on_cpu(ticket, "spin") > on_cpu(pthread, "spin"), "{ticket} {pthread}");
    assert!(number(&pthread["time_share"]["asleep"]) > 0.0, "{pthread}");
    assert!(sum(&ticket["handoffs_per_op"]) > 0.0 && sum(&ticket["handoffs_per_op"]) <= 1.0);
}

#[test]
fn time_and_hand_offs_are_attributed() {
    assert_attributed(&json(&mut contend(scratch().path(), TWO_LOCKS)));
}

#[test]
#[ignore = "needs strace; `make test-tools` runs it"]
fn a_refused_perf_costs_only_its_counters() {
    for (errno, advice) in
        [("EPERM", "seccomp"), ("EACCES", "perf_event_paranoid"), ("ENOENT", "no PMU")]
    {
        let dir = scratch();
        let strace = format!(
            "-f -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error={errno}"
        );
        let run = json(
            Command::new("strace")
                .current_dir(dir.path())
                .args(strace.split(' '))
                .arg(env!("CARGO_BIN_EXE_contend"))
                .args(
                    "run mutex/ticket --threads 1 --hold 20us --rounds 1 --time 400ms".split(' '),
                ),
        );
        let result = &results(&run)[0];
        assert!(run["warnings"].to_string().contains(advice), "{}", run["warnings"]);
        assert_eq!(result["attribution"]["method"], "timer");
        assert!(number(&result["cpu_share"]["held"]) > 0.0, "{result}");
        assert!(result["counters_per_op"]["task_clock_ns"].is_null());
    }
}

#[test]
fn threads_that_share_one_cpu_wait_for_it_and_bounce_nothing() {
    let dir = scratch();
    let cpu = &json(&mut contend(dir.path(), "run mutex/none --threads 1 --dry-run"))["results"][0]
        ["cpus"][0];
    let words = format!("run mutex/none --cpus {cpu} --threads 4 --hold 5us --rounds 1");
    let run = json(&mut contend(dir.path(), &words));
    let parts = &results(&run)[0]["ns_per_op"];
    assert!(number(&parts["preempted"]) > 0.6 * sum(parts) && parts["bounce"] == 0.0, "{parts}");
}

#[test]
fn only_postgresqls_locks_count_their_waits_and_only_holders_hand_off() {
    let words = "run counter/mutex counter/atomic --threads 1 --rounds 1 --time 200ms";
    let run = json(&mut contend(scratch().path(), words));
    let [locked, atomic] = results(&run) else { panic!("{run}") };
    assert!(locked["metrics"]["spins_per_op"] == 0.0 && locked["handoffs_per_op"].is_object());
    assert!(atomic["metrics"]["spins_per_op"].is_null() && atomic["handoffs_per_op"].is_null());
}

#[test]
fn the_first_releases_results_have_a_counter_report_in_each_format() {
    let dir = scratch();
    for (file, row) in [
        ("c.txt", "  s_lock+control  "),
        ("c.md", "| s_lock+control |"),
        ("c.html", ">s_lock+control</td>"),
    ] {
        succeed(contend(dir.path(), &format!("report --counters -o {file}")).arg(FORMAT_1));
        let report = std::fs::read_to_string(dir.path().join(file)).unwrap();
        let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(report.contains(row) && report.contains("253ns"), "{report}");
        assert!(words.contains("A PMU would add") && words.contains("cpu-clock"), "{report}");
    }
}

#[test]
fn what_has_no_counters_is_refused_with_the_reason() {
    let dir = scratch();
    let store = |file: &str, change: fn(&mut Value)| {
        let mut run = format_1();
        change(&mut run);
        std::fs::write(dir.path().join(file), run.to_string()).unwrap();
    };
    store("a.json", |_| {});
    store("model.json", |run| run["results"][0]["source"] = "model".into());
    store("server.json", |run| run["suites"]["mutex"]["real_server"] = true.into());
    store("empty.json", |run| run["results"] = serde_json::json!([]));
    std::os::unix::fs::symlink(
        Path::new(FORMAT_1).with_file_name("recording-1"),
        dir.path().join("recorded"),
    )
    .unwrap();
    for (words, reason) in [
        ("a.json --format csv", "no CSV form"),
        ("a.json --brief", "cannot be used with '--brief'"),
        ("a.json a.json", "one run"),
        ("model.json", "a modelled run"),
        ("server.json", "a real server"),
        ("empty.json", "no contender"),
        ("recorded", "a recording"),
    ] {
        let message = refusal(dir.path(), &format!("report --counters {words}"));
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn the_doctor_gives_a_fix_for_each_fault() {
    let report = json(&mut contend(scratch().path(), "doctor"));
    let findings = report["findings"].as_array().unwrap();
    for check in ["perf events", "counter self-check", "governor", "load", "core distance"] {
        assert!(findings.iter().any(|finding| finding["check"] == check), "{check}");
    }
    assert!(findings.iter().all(|one| (one["status"] == "ok") == one["fix"].is_null()));
    assert_eq!(report["fit"], findings.iter().all(|one| one["status"] != "warning"));
}

#[test]
fn the_latency_matrix_covers_every_cpu() {
    let dir = scratch();
    let output = contend(dir.path(), "latency --json --out .").output().unwrap();
    if output.status.code() == Some(2) {
        return assert!(text(&output.stderr).contains("needs two CPUs"));
    }
    let run = saved(dir.path()).unwrap();
    let groups = run["latency"]["groups"].as_array().unwrap();
    let cpus: usize = groups.iter().map(|group| group.as_array().unwrap().len()).sum();
    assert_eq!(cpus, run["host"]["allowed_cpus"].as_array().unwrap().len());
    assert_eq!(run["latency"]["matrix"].as_array().unwrap().len(), groups.len());
    assert!(
        std::fs::read_to_string(dir.path().join("index.html")).unwrap().contains("Core-to-core")
    );
}
