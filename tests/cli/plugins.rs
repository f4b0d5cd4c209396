//! Locks, counters and commit protocols in shared libraries.

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Compiles the file `source` into the library `name`, with `flags`.
fn compile(dir: &Path, source: &str, name: &str, flags: &[&str]) {
    let usual = ["-O2", "-shared", "-fPIC", "-I", &format!("{ROOT}/include"), "-I", ROOT];
    let mut compiler = Command::new(if source.ends_with(".cc") { "c++" } else { "cc" });
    succeed(compiler.current_dir(dir).args(usual).args([source, "-o", name]).args(flags));
}

/// Builds one of the examples, which is in C or C++, as `name`, with `flags`.
pub fn build(dir: &Path, example: &str, name: &str, flags: &[&str]) {
    let strict = ["-Wall", "-Wextra", "-Werror"];
    let sources = ["c", "cc"].map(|suffix| format!("{ROOT}/examples/plugins/{example}.{suffix}"));
    let source = sources.iter().find(|source| Path::new(source).exists()).expect("no such example");
    compile(dir, source, name, &[&strict, flags].concat());
}

/// Builds the C in `source` as `name`.
pub fn build_source(dir: &Path, source: &str, name: &str, flags: &[&str]) {
    std::fs::write(dir.join("source.c"), source).unwrap();
    compile(dir, "source.c", name, flags);
}

/// Builds an `example` as `name`, with its function `replaced` by the `definition`.
fn build_changed(dir: &Path, example: &str, name: &str, replaced: &str, definition: &str) {
    let source = format!(
        "#include <contend.h>\n#define {replaced} original\n#include \"examples/plugins/{example}.c\"\n#undef {replaced}\n{definition}"
    );
    build_source(dir, &source, name, &[]);
}

/// Builds the spinning example with the function `replaced` given this `body`.
pub fn build_faulty(dir: &Path, name: &str, replaced: &str, body: &str) {
    let definition = format!("void {replaced}(void *lock, void *node) {{ {body} }}");
    build_changed(dir, "spin", name, replaced, &definition);
}

#[test]
fn a_plugin_joins_both_suites_and_is_attributed() {
    let dir = scratch();
    build(dir.path(), "spin", "mine.so", &[]);
    let run = json(&mut contend(
        dir.path(),
        "run mutex/std rwlock/std --plugin mine.so --threads 2 --rounds 1 --time 100ms --set locks=3",
    ));
    let ids: Vec<_> = results(&run).iter().map(|one| one["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["mutex/std", "mutex/mine", "rwlock/std", "rwlock/mine"]);
    let mine = &results(&run)[1];
    assert!(
        mine["metrics"]["call_overhead_ns"].as_f64().unwrap() > 0.0
            && mine["attribution"].is_object(),
        "{mine}"
    );
}

#[test]
#[ignore = "needs Concurrency Kit; `make test-tools` runs it"]
fn a_plugin_gets_its_nodes() {
    let dir = scratch();
    build(dir.path(), "ck_mcs", "ck.so", &[]);
    let run = json(&mut contend(
        dir.path(),
        "run mutex/ck --plugin ck.so --threads 2 --rounds 1 --quick",
    ));
    assert_eq!(results(&run)[0]["status"], "ok");
}

/// Builds an `example` with `flags`, and checks that it keeps the invariants of its lock `suites`.
/// There are enough threads for a waiter to have others on both sides, and time is sampled, which
/// calls the try functions.
fn check_example_lock(example: &str, flags: &[&str], suites: &[&str]) {
    let dir = scratch();
    build(dir.path(), example, "example.so", flags);
    for suite in suites {
        let workload = if *suite == "rwlock" { "reads=50" } else { "locks=2" };
        let words = format!(
            "run {suite}/example --plugin example.so --threads 5 --set {workload} --hold 1us --think 0 --rounds 1 --time 100ms"
        );
        let run = json(&mut contend(dir.path(), &words));
        assert_eq!(results(&run)[0]["status"], "ok", "{example} in {suite}");
        assert!(!run["warnings"].to_string().contains("try function"), "{example} in {suite}");
    }
}

#[test]
fn the_s_lock_example_excludes() {
    check_example_lock("s_lock", &[], &["mutex"]);
}

#[test]
fn the_lwlock_example_excludes_and_wakes_its_waiters() {
    check_example_lock("lwlock", &[], &["mutex", "rwlock"]);
}

#[test]
#[ignore = "needs Abseil; `make test-tools` runs it"]
fn the_abseil_example_excludes() {
    let query = ["--cflags", "--libs", "absl_synchronization"];
    let flags = text(&succeed(Command::new("pkg-config").args(query)).stdout);
    let flags: Vec<_> = flags.split_whitespace().collect();
    check_example_lock("absl_mutex", &flags, &["mutex", "rwlock"]);
}

#[test]
#[ignore = "needs nsync; `make test-tools` runs it"]
fn the_nsync_example_excludes() {
    check_example_lock("nsync_mu", &["-lnsync"], &["mutex", "rwlock"]);
}

#[test]
#[ignore = "needs oneTBB; `make test-tools` runs it"]
fn the_onetbb_examples_exclude() {
    check_example_lock("tbb_mutex", &["-ltbb"], &["mutex"]);
    check_example_lock("tbb_rw_mutex", &["-ltbb"], &["mutex", "rwlock"]);
}

#[test]
fn the_answer_says_when_a_plugins_calls_cover_its_gap_to_a_built_in() {
    let dir = scratch();
    build(dir.path(), "spin", "mine.so", &[]);
    let words = "run mutex/std --plugin mine.so --threads 1 --rounds 1 --time 100ms --quick";
    let mut run = json(&mut contend(dir.path(), words));
    for (calls_ns, is_said) in [(1e9, true), (0.0, false)] {
        *run.pointer_mut("/results/1/metrics/call_overhead_ns").unwrap() = calls_ns.into();
        std::fs::write(dir.path().join("results.json"), run.to_string()).unwrap();
        let answer = text(&succeed(&mut contend(dir.path(), "report . --brief")).stdout);
        assert_eq!(answer.contains("The gap between a plugin"), is_said, "{answer}");
    }
}

#[test]
fn faulty_plugins_are_marked_and_the_others_finish() {
    let dir = scratch();
    build_faulty(dir.path(), "open.so", "contend_lock_acquire", "");
    build_faulty(dir.path(), "crashes.so", "contend_lock_acquire", "__builtin_trap();");
    build_faulty(dir.path(), "hangs.so", "contend_lock_release", "");
    let words = "run mutex/std --plugin open.so --plugin crashes.so --plugin hangs.so --threads 2 --hold 20us --think 0 --rounds 2 --quick --out .";
    assert_eq!(contend(dir.path(), words).output().unwrap().status.code(), Some(1));
    let run = saved(dir.path()).unwrap();
    assert_eq!(
        results(&run).iter().map(|one| one["status"].as_str().unwrap()).collect::<Vec<_>>(),
        ["ok", "failed", "failed", "stalled"]
    );
}

#[test]
fn what_is_no_plugin_is_refused_by_name() {
    let dir = scratch();
    build(dir.path(), "spin", "partial.so", &["-Dcontend_lock_release=other"]);
    build(dir.path(), "spin", "twice.so", &[]);
    std::fs::write(dir.path().join("text.so"), "int x;").unwrap();
    for (file, cause) in [
        ("partial.so", "export contend_lock_release;"),
        ("text.so", "not a shared library"),
        ("gone.so", "'gone.so'"),
        ("twice.so --plugin ./twice.so", "already"),
    ] {
        let message = refusal(dir.path(), &format!("run mutex --plugin {file}"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_function_that_is_out_of_reach_is_refused_with_the_hint() {
    let dir = scratch();
    // The assembler's label gives a function the name that a C++ compiler would.
    let mangled = "#include <stddef.h>\n#define contend_node_size unused\n#include \"examples/plugins/spin.c\"\n\
        size_t size(void) __asm__(\"_Z17contend_node_sizev\"); size_t size(void) { return 8; }";
    build_source(dir.path(), mangled, "mangled.so", &[]);
    build_source(
        dir.path(),
        "void contend_lock_init(void *lock) {}",
        "hidden.so",
        &["-fvisibility=hidden"],
    );
    for (file, hint) in [
        ("mangled.so", "contend_node_size under a C++ name"),
        ("hidden.so", "hides contend_lock_init"),
    ] {
        let message = refusal(dir.path(), &format!("run mutex --plugin {file}"));
        assert!(message.contains(hint), "{message}");
    }
    build_source(
        dir.path(),
        "void contend_lock_init(void *lock) {}",
        "stripped.so",
        &["-fvisibility=hidden", "-s"],
    );
    assert!(refusal(dir.path(), "run mutex --plugin stripped.so").contains("keeps them visible"));
    build(dir.path(), "spin", "visible.so", &["-fvisibility=hidden"]);
    succeed(&mut contend(dir.path(), "run mutex --plugin visible.so --dry-run"));
}

#[test]
fn a_reader_with_no_writer_to_wait_for_is_not_spinning() {
    let dir = scratch();
    build(dir.path(), "spin", "mine.so", &[]);
    let words = "run rwlock/mine --plugin mine.so --threads 2 --set reads=100 --hold 0 --think 0 --rounds 1 --time 300ms";
    let run = json(&mut contend(dir.path(), words));
    let shares = &results(&run)[0]["cpu_share"];
    assert!(shares["spin"] == 0.0 && shares["other"].as_f64().unwrap() > 0.0, "{shares}");
    assert!(run["warnings"].to_string().contains("lacks a try function"));
}

#[test]
fn a_lock_that_needs_its_nodes_initialised_and_is_tried_first_excludes() {
    let dir = scratch();
    build(dir.path(), "numa_ticket", "numa.so", &[]);
    let words = "run mutex/numa --plugin numa.so --threads 2 --set locks=2 --set layout=apart,inline --hold 0 --think 0 --rounds 1 --time 100ms";
    let run = json(&mut contend(dir.path(), words));
    assert!(results(&run).len() == 2 && !run["warnings"].to_string().contains("try function"));
    assert!(results(&run).iter().all(|one| one["status"] == "ok"));
}

/// Runs `suite` with the plugins `names`, of which the first works. Gives why the others failed.
fn failures(dir: &Path, suite: &str, names: &[&str]) -> Vec<String> {
    let plugins: String = names.iter().map(|name| format!(" --plugin {name}.so")).collect();
    let words = format!("run {suite}/{}{plugins} --threads 2 --rounds 1 --out .", names[0]);
    assert_eq!(contend(dir, &words).output().unwrap().status.code(), Some(1));
    let run = saved(dir).unwrap();
    let (working, broken) = results(&run).split_first().unwrap();
    assert!(
        working["status"] == "ok" && broken.iter().all(|one| one["status"] == "failed"),
        "{run}"
    );
    broken.iter().map(|one| one["reason"].as_str().unwrap().into()).collect()
}

#[test]
fn a_counter_that_loses_increments_or_hides_its_staleness_is_caught() {
    let (dir, example) = (scratch(), "batching_counter");
    build(dir.path(), example, "good.so", &[]);
    let loses = "void contend_counter_increment(void *counter, unsigned thread) { if (thread) original(counter, thread); }";
    build_changed(dir.path(), example, "loses.so", "contend_counter_increment", loses);
    build_changed(dir.path(), example, "stale.so", "contend_counter_slack", "");
    let reasons = failures(dir.path(), "counter", &["good", "loses", "stale"]);
    assert!(reasons[0].contains("lost updates"), "{reasons:?}");
    assert!(
        reasons[1].contains("lost updates") || reasons[1].contains("stale read"),
        "{reasons:?}"
    );
}

#[test]
fn a_commit_that_is_acknowledged_before_its_flush_is_caught() {
    let dir = scratch();
    build(dir.path(), "group_commit", "good.so", &[]);
    for (name, body) in [
        ("early.so", "return log->append(log);"),
        ("ahead.so", "log->flush(log, log->end(log) + 1000); return log->append(log);"),
    ] {
        let definition = format!(
            "uint64_t contend_commit(void *self, unsigned thread, const struct contend_log *log) {{ {body} }}"
        );
        build_changed(dir.path(), "group_commit", name, "contend_commit", &definition);
    }
    let reasons = failures(dir.path(), "commit", &["good", "early", "ahead"]);
    assert_eq!(reasons[0], "a commit was acknowledged before its flush");
    assert!(reasons[1].contains("past the last record"), "{reasons:?}");
}

#[test]
fn a_lock_guards_the_entries_of_pgss_under_a_name_that_is_free() {
    let dir = scratch();
    build(dir.path(), "spin", "spinlock.so", &[]);
    let words = "run mutex/std pgss/spinlock --plugin spinlock.so --threads 2 --rounds 1 --set queries=2 --set planning=on --set reads=1";
    let run = json(&mut contend(dir.path(), words));
    let ids: Vec<_> = results(&run).iter().map(|one| one["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["mutex/std", "mutex/spinlock", "pgss/spinlock", "pgss/spinlock-plugin"]);

    build(dir.path(), "spin", "mcs.so", &[]);
    let run = json(&mut contend(dir.path(), "run mutex/mcs --plugin mcs.so --threads 1 --dry-run"));
    assert_eq!(results(&run)[1]["id"], "mutex/mcs-plugin");
}

#[test]
fn a_plugin_that_cannot_be_loaded_gets_the_loaders_words() {
    let dir = scratch();
    let body = "extern int absent; (void)lock; (void)node; absent++;";
    build_faulty(dir.path(), "mine.so", "contend_unlock", body);
    let words = "run mutex/mine --plugin mine.so --threads 1 --rounds 1 --quick --out out";
    assert_eq!(contend(dir.path(), words).output().unwrap().status.code(), Some(1));
    let reason = &saved(&dir.path().join("out")).unwrap()["results"][0]["reason"];
    assert!(reason.as_str().unwrap().ends_with("mine.so: undefined symbol: absent"), "{reason}");
}

#[test]
fn a_deadline_does_not_wait_for_a_lock_that_hangs() {
    let dir = scratch();
    build_faulty(dir.path(), "hangs.so", "contend_lock_release", "");
    // The watchdog would wait for five seconds, and then give a result that has stalled.
    let words = "run mutex/std --plugin hangs.so --threads 1 --deadline 3s";
    let run = json(&mut contend(dir.path(), words));
    assert!(results(&run).is_empty() && run["complete"] == false, "{run}");
}
