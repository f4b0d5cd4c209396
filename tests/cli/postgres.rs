//! `contend pgbench` and `contend profile`, against the installed PostgreSQL.

use super::*;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

/// `CONTEND_TEST_PG`, or the newest of Debian's, or Fedora's.
pub fn programs() -> String {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian
        .map(|entry| entry.path().join("bin"))
        .filter(|folder| folder.join("initdb").exists())
        .max();
    std::env::var("CONTEND_TEST_PG")
        .unwrap_or(newest.map_or("/usr/bin".into(), |folder| folder.display().to_string()))
}

/// A folder in which clusters are made under `tmp`, where an unprivileged user can reach them.
fn pgbench(words: &str) -> (tempfile::TempDir, Command) {
    let dir = scratch();
    std::fs::create_dir(dir.path().join("tmp")).unwrap();
    std::fs::set_permissions(dir.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let size = if words.contains("lock") { "--time 16ms" } else { "--time 1s --scale 1" };
    let mut command =
        contend(dir.path(), &format!("pgbench --pg {} {size} --out out {words}", programs()));
    command
        .env("TMPDIR", dir.path().join("tmp"))
        .env("PGHOST", dir.path().join("no-server"))
        .env("PGDATA", dir.path().join("no-data"));
    (dir, command)
}

fn assert_nothing_left(dir: &Path) {
    assert_eq!(dir.join("tmp").read_dir().unwrap().count(), 0);
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    assert!(
        !processes
            .filter_map(|entry| entry.path().join("cwd").read_link().ok())
            .any(|cwd| cwd.starts_with(dir.join("tmp")))
    );
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_modules_setting_is_compared() {
    let (dir, mut command) = pgbench(
        "--vary pg_stat_statements.track_planning=off,on --workload many-queries --protocol prepared --clients 2 --rounds 2",
    );
    let run = json(&mut command);
    let [off, on] = results(&run) else { panic!("{run}") };
    assert_eq!(
        (&on["id"], &on["threads"]),
        (&"pgbench/pg_stat_statements.track_planning=on".into(), &2.into())
    );
    assert_eq!(on["vs_baseline"]["id"], off["id"]);
    assert!(
        off["ops_per_sec"]["median"].as_f64().unwrap() > 0.0 && off["cpu_use"]["user"].is_f64()
    );
    assert!(
        off["cpu_share"]["lwlock"].is_f64()
            || run["warnings"].to_string().contains("cannot sample"),
        "{run}"
    );
    assert!(dir.path().join("out/index.html").exists());
    assert_nothing_left(dir.path());
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_server_or_a_script_that_fails_shows_its_own_error() {
    for (words, cause) in [
        ("--set shared_buffers=lots", "invalid value for parameter"),
        ("--workload bad.sql", "no_such_table"),
    ] {
        let (dir, mut command) = pgbench(words);
        std::fs::write(dir.path().join("bad.sql"), "\u{feff}SELECT * FROM no_such_table;\r\n")
            .unwrap();
        let output = command.output().unwrap();
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(cause),
            "{}",
            text(&output.stderr)
        );
        assert!(!dir.path().join("out").exists());
        assert_nothing_left(dir.path());
    }
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn transactions_that_fail_are_counted_and_warned_of() {
    let (_dir, mut command) = pgbench("--workload tpcb --clients 8 --rounds 1 --vary");
    let run = json(command.arg("default_transaction_isolation=read committed,'repeatable read'"));
    let failed = |index: usize| results(&run)[index]["metrics"]["failed_ratio"].as_f64().unwrap();
    assert!(failed(0) == 0.0 && failed(1) > 0.0, "{run}");
    let warnings = run["warnings"].to_string();
    assert!(warnings.contains("with 8 clients, ") && warnings.contains("Raise --scale to 8"));
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_users_own_tables_scripts_and_settings_work_in_any_folder() {
    let (dir, mut command) = pgbench(
        "--setup setup.sql --workload mine.sql@3 --workload simple-update --protocol prepared \
         --set app.tenant=42 --set shared_buffers='32MB' --clients 1 --rounds 1 --vary",
    );
    // Each division is by zero unless the setting arrived whole.
    let setup = "CREATE TABLE mine AS SELECT U&'caf\\00e9' AS word, :scale AS scale;";
    let script = "\\startpipeline\nSELECT 1 / (current_setting('app.tenant') = '42' AND length(word) = 4)::int FROM mine;\n\
                  SELECT 1 / (current_setting('datestyle') <> 'ISO, MDY')::int;\n\\endpipeline\n";
    std::fs::write(dir.path().join("setup.sql"), setup).unwrap();
    std::fs::write(dir.path().join("mine.sql"), script).unwrap();
    let awkward = dir.path().join("tmp").join("a,b ".repeat(30));
    std::fs::create_dir(&awkward).unwrap();
    let run = json(command.arg(r#"datestyle="iso, ymd","iso, dmy""#).env("TMPDIR", &awkward));
    let second = &results(&run)[1];
    assert_eq!(second["id"], "pgbench/datestyle=iso, dmy");
    assert_eq!(second["params"]["workload"], "mine.sql@3 + simple-update@1");
    assert!(run["warnings"].to_string().contains("no module 'app'"));
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_module_is_compared_with_its_absence() {
    let (dir, mut command) = pgbench(
        "--vary shared_preload_libraries=,pg_stat_statements --set pg_stat_statements.track=all \
         --set auto_explain.log_analyze=on --setup check.sql --workload select1 --clients 1 --rounds 1",
    );
    let check = "\\a\n\\t\n\\o | cat >> preloaded\nSHOW shared_preload_libraries;";
    std::fs::write(dir.path().join("check.sql"), check).unwrap();
    let run = json(&mut command);
    assert_eq!(results(&run)[0]["id"], "pgbench/shared_preload_libraries=''");
    let preloaded = std::fs::read_to_string(dir.path().join("preloaded")).unwrap();
    assert_eq!(preloaded, "auto_explain\npg_stat_statements,auto_explain\n");
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_folder_that_the_server_could_not_enter_is_named() {
    let (dir, mut command) = pgbench("--workload select1 --clients 1 --rounds 1");
    std::fs::set_permissions(dir.path().join("tmp"), PermissionsExt::from_mode(0o700)).unwrap();
    let output = command.output().unwrap();
    // SAFETY: takes no arguments and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    assert_eq!(output.status.success(), !is_root);
    assert_eq!(text(&output.stderr).contains("set TMPDIR"), is_root);
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn ctrl_c_leaves_no_server_and_no_folder() {
    let (dir, mut command) = pgbench("--workload select1 --rounds 1000");
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    signals::eventually("the servers start", || saved(&dir.path().join("out")));
    signals::interrupt(&mut run);
    assert_nothing_left(dir.path());
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn the_next_run_reclaims_the_folder_of_one_that_was_killed() {
    let (dir, mut command) = pgbench("--workload select1 --rounds 1000");
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    signals::eventually("the servers start", || saved(&dir.path().join("out")));
    run.kill().and_then(|()| run.wait()).unwrap();
    let mut left = dir.path().join("tmp").read_dir().unwrap();
    let lock_file = left.next().unwrap().unwrap().path().join("data/postmaster.pid");
    signals::eventually("the server stops", || (!lock_file.exists()).then_some(()));
    let (_other, mut next) = pgbench("--workload select1 --clients 1 --rounds 1");
    succeed(next.env("TMPDIR", dir.path().join("tmp")));
    assert_nothing_left(dir.path());
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn the_answer_has_the_wait_events() {
    let (dir, mut command) = pgbench("--workload nap.sql --clients 2 --rounds 1");
    std::fs::write(dir.path().join("nap.sql"), "SELECT pg_sleep(1);").unwrap();
    let answer = text(&succeed(&mut command).stdout);
    assert!(answer.contains("Timeout:PgSleep"), "{answer}");
}

#[test]
#[ignore = "needs PostgreSQL and its headers; `make test-tools` runs it"]
fn the_servers_own_locks_are_raced_with_the_hold_that_was_asked_for() {
    for (workload, most) in [("s_lock", 1.0), ("lwlock", 1.0), ("lwlock-shared", 2.0)] {
        let (dir, mut command) = pgbench(&format!(
            "--workload {workload} --hold 100us --think 0 --clients 2 --rounds 3 --control"
        ));
        let run = json(&mut command);
        let [first, copy] = results(&run) else { panic!("{run}") };
        assert!(copy["vs_baseline"]["ratio"].is_f64() && first["params"]["workload"] == workload);
        // A busy host can only lower the rate, unless it has slowed the calibration.
        let holders = first["ops_per_sec"]["mean"].as_f64().unwrap() * 100e-6;
        assert!(holders > 0.0 && holders < 1.9 * most, "{workload}: {holders}");
        assert_nothing_left(dir.path());
    }
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn an_installation_without_its_headers_is_told_what_to_install() {
    let dir = scratch();
    for name in ["initdb", "postgres", "pgbench", "psql"] {
        std::os::unix::fs::symlink(Path::new(&programs()).join(name), dir.path().join(name))
            .unwrap();
    }
    let output = contend(dir.path(), "pgbench --pg . --workload s_lock").output().unwrap();
    let message = text(&output.stderr);
    assert!(
        message.contains("no pg_config") && message.contains("postgresql-server-dev-1"),
        "{message}"
    );
}

#[test]
fn pgbench_refuses_bad_input_before_making_anything() {
    for (words, cause) in [
        ("--pg .", "no initdb"),
        ("--pg . --workload tpc", "select-only"),
        ("--pg . --set port=1", "sets port itself"),
        ("--pg . --clients 0", "--clients"),
    ] {
        let output = contend(scratch().path(), &format!("pgbench {words}")).output().unwrap();
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(cause),
            "{}",
            text(&output.stderr)
        );
    }
}

/// Spins in a function called `s_lock`, in a forked child, built without frame pointers.
const SPINNER: &str = "#include <time.h>\n#include <unistd.h>\n#include <sys/wait.h>
    volatile long turns;
    __attribute__((noinline)) void s_lock(void) { for (int i = 0; i < 3000000; i++) turns++; }
    __attribute__((noinline)) static void culprit(void) { while (clock() < CLOCKS_PER_SEC / 2) s_lock(); turns++; }
    int main(void) { if (fork() == 0) culprit(); else wait(0); return 0; }";

#[test]
#[ignore = "needs permission to use perf events; `make test-tools` runs it"]
fn the_profile_follows_forks_and_names_the_caller() {
    let dir = scratch();
    std::fs::write(dir.path().join("spin.c"), SPINNER).unwrap();
    succeed(
        Command::new("cc")
            .current_dir(dir.path())
            .args("-O2 -fomit-frame-pointer spin.c -o spin".split(' ')),
    );
    succeed(
        Command::new("cc").current_dir(dir.path()).args("-O2 -s spin.c -o stripped".split(' ')),
    );
    let profile =
        |program| contend(dir.path(), &format!("profile --json -- ./{program}")).output().unwrap();
    let output = profile("spin");
    assert!(output.status.success(), "{}", text(&output.stderr));
    let named: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(named["cpu_share"]["spin"].as_f64().unwrap() > 0.3, "{named}");
    assert_eq!(named["callers"][0]["name"], "culprit");
    assert!(text(&profile("stripped").stdout).contains("undercount"));
    assert_eq!(profile("missing").status.code(), Some(2));
}

#[test]
#[ignore = "needs strace; `make test-tools` runs it"]
fn a_refused_profile_says_why_and_runs_nothing() {
    for (errno, advice) in [("EPERM", "seccomp"), ("EACCES", "perf_event_paranoid")] {
        let dir = scratch();
        let strace = format!(
            "-f -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error={errno}"
        );
        let output = Command::new("strace")
            .current_dir(dir.path())
            .args(strace.split(' '))
            .arg(env!("CARGO_BIN_EXE_contend"))
            .args("profile --json -- touch ran".split(' '))
            .output()
            .unwrap();
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains("cannot sample") && message.contains(advice), "{message}");
        assert!(output.stdout.is_empty() && !dir.path().join("ran").exists());
    }
}
