//! A throw-away cluster, which listens only on a socket in its own folder.

use super::process::Process;
use super::variants::{PRELOAD, ServerVariant};
use crate::profile::COLLECT_EVERY;
use contend_measure::Watcher;
use contend_results::{Error, Result};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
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
    /// The folder, held open so that `/proc` has a short path to it.
    handle: File,
    variant: &'a ServerVariant,
    watcher: &'a dyn Watcher,
    /// The modules that its settings imply, but that its build lacks.
    pub absent_modules: Vec<&'a str>,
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

/// The user that servers run as, if that is not the one who runs contend.
fn owner() -> Option<u32> {
    // SAFETY: takes no arguments and cannot fail.
    (unsafe { libc::geteuid() } == 0).then_some(NOBODY)
}

/// A new folder under `TMPDIR` that only the servers' user may enter.
fn private_folder() -> Result<TempDir> {
    let above = std::env::temp_dir();
    let refuse = |why: String| {
        Error::Host(format!(
            "cannot make a cluster under '{}': {why}; set TMPDIR to another folder",
            above.display()
        ))
    };
    let real = above.canonicalize().map_err(|error| refuse(error.kind().to_string()))?;
    let shuts_out_nobody = |folder: &&Path| {
        folder.metadata().is_ok_and(|about| {
            let may_enter =
                [(about.uid() == NOBODY, 0o100), (about.gid() == NOBODY, 0o010), (true, 0o001)];
            may_enter
                .iter()
                .find(|(applies, _)| *applies)
                .is_some_and(|(_, bit)| about.mode() & bit == 0)
        })
    };
    if let Some(closed) = real.ancestors().find(shuts_out_nobody).filter(|_| owner().is_some()) {
        return Err(refuse(format!(
            "under root, servers run as the user nobody, who may not enter '{}'",
            closed.display()
        )));
    }
    let private = PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("contend-").permissions(private).tempdir_in(real);
    folder
        .and_then(|folder| std::os::unix::fs::chown(&folder, owner(), owner()).map(|()| folder))
        .map_err(|error| refuse(error.kind().to_string()))
}

/// `initdb` or `postgres`, for the cluster of `variant` in `folder`.
fn server_program(variant: &ServerVariant, folder: &Path, name: &str) -> Command {
    let mut command = Command::new(variant.programs.join(name));
    if let Some(owner) = owner() {
        command.uid(owner).gid(owner);
    }
    command.current_dir(folder).args(["-D", "data"]);
    command
}

/// Starts the server of `variant` in `folder`, with these further `modules` preloaded.
fn start_server(
    variant: &ServerVariant,
    folder: &Path,
    clients: usize,
    modules: &[&str],
) -> Result<Process> {
    let libraries: Vec<_> =
        variant.libraries().into_iter().chain(modules.iter().copied()).collect();
    let ours = [
        (PRELOAD, libraries.join(",")),
        ("listen_addresses", String::new()),
        ("port", PORT.into()),
        // That is the data directory. Its full path may be too long for a socket.
        ("unix_socket_directories", ".".into()),
        ("max_connections", (clients + 20).to_string()),
    ];
    let mut postgres = server_program(variant, folder, "postgres");
    // Some distributions turn it on, and the reason for a crash would then be in a file.
    postgres.args(["-c", "logging_collector=off"]);
    let theirs = variant.settings.iter().map(|(name, value)| (name.as_str(), value));
    for (name, value) in theirs.chain(ours.iter().map(|(name, value)| (*name, value))) {
        postgres.arg("-c").arg(format!("{name}={value}"));
    }
    Process::start(postgres)
}

impl<'a> Cluster<'a> {
    pub fn start(
        variant: &'a ServerVariant,
        clients: usize,
        watcher: &'a dyn Watcher,
    ) -> Result<Self> {
        let folder = private_folder()?;
        let mut initdb = server_program(variant, folder.path(), "initdb");
        initdb.args([
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
            "--auth=trust",
            "--username",
            USER,
        ]);
        finish(Process::start(initdb)?, watcher, || ())?;

        let handle = File::open(&folder).map_err(|error| Error::Host(error.to_string()))?;
        let mut modules = variant.implied_modules();
        let server = start_server(variant, folder.path(), clients, &modules)?;
        let mut cluster =
            Cluster { server, folder, handle, variant, watcher, absent_modules: Vec::new() };
        // Only the server knows where it looks for a module, so it is left to say that one is absent.
        while let Err(error) = cluster.await_connections() {
            let is_absent = |module: &&str| {
                error.to_string().contains(&format!("could not access file \"{module}\""))
            };
            let Some(index) = modules.iter().position(is_absent) else { return Err(error) };
            cluster.absent_modules.push(modules.remove(index));
            cluster.server = start_server(variant, cluster.folder(), clients, &modules)?;
        }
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
        // The socket's folder must be an absolute path that is short and has no comma.
        let socket = format!("/proc/{}/fd/{}/data", std::process::id(), self.handle.as_raw_fd());
        command.args(["-h", &socket, "-p", PORT, "-U", USER]);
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

    /// Has psql run the script at `path`, with a variable `scale`.
    pub fn run_script(&self, path: &Path, scale: u64) -> Result<()> {
        let mut command = self.client("psql");
        command.args(["-Xq", "-v", "ON_ERROR_STOP=1", "-v", &format!("scale={scale}"), "-f"]);
        command.arg(path).arg("postgres");
        self.run(command, || ()).map(drop)
    }

    pub fn sql(&self, sql: &str) -> Result<String> {
        self.run(self.psql(&[sql]), || ())
    }
}
