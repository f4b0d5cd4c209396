//! `contend profile --db`, against a server of the test's own.

use super::postgres::programs;
use super::*;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

const SECRET: &str = "s3cr3t-w0rd";

/// A server that listens only on a socket in its folder. Its roles `watcher` and `plain` need [`SECRET`].
struct Server {
    dir: tempfile::TempDir,
    postmaster: Child,
}

/// One of PostgreSQL's programs, which refuse to run as root.
fn program(dir: &Path, name: &str) -> Command {
    let mut command = Command::new(Path::new(&programs()).join(name));
    command.env_clear().current_dir(dir).env("PGHOST", dir).env("PGUSER", "postgres");
    // SAFETY: takes no arguments and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        command.uid(65_534).gid(65_534);
    }
    command
}

impl Server {
    fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        succeed(program(path, "initdb").args("-D data -U postgres --no-sync".split(' ')));
        let rules = "local all postgres trust\nlocal all all scram-sha-256\n";
        std::fs::write(path.join("data/pg_hba.conf"), rules).unwrap();
        let mut postgres = program(path, "postgres");
        postgres.args(["-D", "data", "-h", "", "-k"]).arg(path).stderr(Stdio::null());
        let server = Server { postmaster: postgres.spawn().unwrap(), dir };
        let roles = format!(
            "CREATE ROLE watcher LOGIN PASSWORD '{SECRET}' IN ROLE pg_read_all_stats; CREATE ROLE plain LOGIN PASSWORD '{SECRET}'"
        );
        server.await_rows(&roles);
        server
    }

    fn psql(&self, sql: &str) -> Command {
        let mut psql = program(self.dir.path(), "psql");
        psql.args(["-XAtc", sql]).stderr(Stdio::null());
        psql
    }

    /// Repeats `sql` until it prints something.
    fn await_rows(&self, sql: &str) {
        let has_rows = || (!self.psql(sql).output().unwrap().stdout.is_empty()).then_some(());
        signals::eventually(sql, has_rows);
    }

    fn profile(&self, login: &str) -> Command {
        let mut command = contend(self.dir.path(), "profile --db");
        command
            .arg(format!("host={} port=5432 dbname=postgres {login}", self.dir.path().display()));
        command
    }

    fn stop(&mut self) {
        if self.postmaster.try_wait().unwrap().is_none() {
            // SAFETY: takes no pointers, and the process is our own unreaped child.
            unsafe { libc::kill(self.postmaster.id() as i32, libc::SIGINT) };
            self.postmaster.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn a_wrong_password_and_a_missing_privilege_are_named_and_no_password_is_shown() {
    let server = Server::start();
    for (login, cause) in [
        (format!("user=watcher password=not-{SECRET}"), "password authentication failed"),
        (format!("user=plain password={SECRET}"), "GRANT pg_read_all_stats TO plain"),
        (format!("user=watcher password=a {SECRET}"), "It is not shown"),
        (format!("user=watcher;password={SECRET}"), "It is not shown"),
    ] {
        let output = server.profile(&login).args(["--time", "1s"]).output().unwrap();
        let message = text(&output.stderr) + &text(&output.stdout);
        assert!(!output.status.success() && message.contains(cause), "{message}");
        assert!(!message.contains(SECRET), "{message}");
    }
}

#[test]
#[ignore = "needs PostgreSQL; `make test-tools` runs it"]
fn what_was_sampled_is_kept_when_the_server_stops() {
    let mut server = Server::start();
    let mut sleeper = server.psql("SELECT pg_sleep(600)").spawn().unwrap();
    server.await_rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    let mut profile = server.profile(&format!("user=watcher password={SECRET}"));
    let profile = profile.arg("--json").stdout(Stdio::piped()).spawn().unwrap();
    server.await_rows(
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'contend' AND state = 'idle' AND query LIKE '%wait_event%'",
    );
    let shown = text(&std::fs::read(format!("/proc/{}/cmdline", profile.id())).unwrap());
    assert!(shown.contains("--db") && !shown.contains(SECRET), "{shown}");
    server.stop();
    sleeper.wait().unwrap();
    let output = profile.wait_with_output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(found["wait_events"]["Timeout:PgSleep"].as_f64().unwrap() > 0.3, "{found}");
    assert!(found["warnings"].to_string().contains("Sampling ended early"), "{found}");
    assert!(output.status.code() == Some(1) && !found.to_string().contains(SECRET));
}
