//! A throw-away cluster, which listens only on a socket in its own folder.

use super::process::Process;
use super::variants::Variant;
use crate::profile::COLLECT_EVERY;
use contend_harness::input::distinct;
use contend_harness::{Error, Result, Watcher};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The user and group `nobody`. PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
const USER: &str = "contend";
/// It only names the socket.
const PORT: &str = "5432";

/// A running server. The fields are dropped in order: it stops, and then its folder goes.
pub struct Cluster<'a> {
    server: Process,
    folder: TempDir,
    variant: &'a Variant,
    watcher: &'a dyn Watcher,
}

/// Waits for `process`, calling `meanwhile` now and then.
fn finish(
    mut process: Process,
    watcher: &dyn Watcher,
    mut meanwhile: impl FnMut(),
) -> Result<String> {
    loop {
        if watcher.interrupted() {
            return Err(Error::Interrupted);
        } else if let Some(printed) = process.outcome()? {
            return Ok(printed);
        }
        std::thread::sleep(COLLECT_EVERY);
        meanwhile();
    }
}

impl<'a> Cluster<'a> {
    pub fn start(variant: &'a Variant, clients: usize, watcher: &'a dyn Watcher) -> Result<Self> {
        // SAFETY: takes no arguments and cannot fail.
        let owner = (unsafe { libc::geteuid() } == 0).then_some(NOBODY);
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("contend-").permissions(private).tempdir();
        let folder = folder
            .and_then(|folder| std::os::unix::fs::chown(&folder, owner, owner).map(|()| folder));
        let folder = folder.map_err(|error| {
            Error::Host(format!("cannot make a folder for a cluster: {error}; set TMPDIR"))
        })?;
        let program = |name: &str| {
            let mut command = Command::new(variant.programs.join(name));
            owner.inspect(|&owner| _ = command.uid(owner).gid(owner));
            command.current_dir(folder.path()).args(["-D", "data"]);
            command
        };

        let mut initdb = program("initdb");
        initdb.args(["--no-sync", "--no-locale", "--auth=trust", "--username", USER]);
        finish(Process::start(initdb)?, watcher, || ())?;

        // A setting with a dot belongs to a module.
        let modules = variant.settings.iter().filter_map(|(name, value)| match name.as_str() {
            "shared_preload_libraries" => Some(value.as_str()),
            _ => Some(name.split_once('.')?.0),
        });
        let ours = [
            (
                "shared_preload_libraries",
                distinct(modules.filter(|module| !module.is_empty())).join(","),
            ),
            ("listen_addresses", String::new()),
            ("port", PORT.into()),
            ("unix_socket_directories", format!("\"{}\"", folder.path().display())),
            ("max_connections", (clients + 20).to_string()),
        ];
        let mut postgres = program("postgres");
        let theirs = variant.settings.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in theirs.chain(ours.iter().map(|(name, value)| (*name, value))) {
            postgres.arg("-c").arg(format!("{name}={value}"));
        }
        let mut cluster = Cluster { server: Process::start(postgres)?, folder, variant, watcher };
        cluster.await_connections()?;
        Ok(cluster)
    }

    fn await_connections(&mut self) -> Result<()> {
        let start = std::time::Instant::now();
        loop {
            let refusal = match self.sql("SELECT 1") {
                Err(Error::Host(refusal)) => refusal,
                other => return other.map(drop),
            };
            // A server that has died has its own reason.
            if self.server.outcome()?.is_some() || start.elapsed().as_secs() > 300 {
                return Err(Error::Host(refusal));
            }
        }
    }

    pub fn postmaster(&self) -> u32 {
        self.server.id()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `psql` or `pgbench`, aimed at this cluster. The database must be its last argument.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(self.variant.programs.join(program));
        command.arg("-h").arg(self.folder()).args(["-p", PORT, "-U", USER]);
        command
    }

    /// Runs `command`, and gives what it printed.
    pub fn run(&self, command: Command, meanwhile: impl FnMut()) -> Result<String> {
        self.finish(Process::start(command)?, meanwhile)
    }

    pub fn finish(&self, process: Process, meanwhile: impl FnMut()) -> Result<String> {
        finish(process, self.watcher, meanwhile).map_err(|error| match error {
            // Of a crash, a client knows only that its connection closed.
            Error::Host(message) => {
                let crash = self.server.lines_with(&["PANIC:", "TRAP:", "terminated by signal"]);
                Error::Host([vec![message], crash].concat().join("\n"))
            }
            other => other,
        })
    }

    /// The command that runs `sql`, and prints bare rows.
    pub fn psql(&self, sql: &[&str]) -> Command {
        let mut command = self.client("psql");
        command
            .args(["-XqAt", "-v", "ON_ERROR_STOP=1"])
            .args(sql.iter().flat_map(|sql| ["-c", sql]))
            .arg("postgres");
        command
    }

    pub fn sql(&self, sql: &str) -> Result<String> {
        self.run(self.psql(&[sql]), || ())
    }
}
