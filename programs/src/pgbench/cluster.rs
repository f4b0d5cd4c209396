//! A throw-away cluster, which listens only on a socket in its own folder.

use super::folder::{owner, private_folder};
use super::process::Process;
use super::variants::{PRELOAD, ServerVariant};
use crate::profile::COLLECT_EVERY;
use contend_measure::Watcher;
use contend_results::{Error, Result};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The start of the name of each folder that has one of the user's scripts.
const SCRIPTS: &str = "script-";
const USER: &str = "contend";
/// It only names the socket.
const PORT: &str = "5432";

/// A running server. The fields are dropped in order: it stops, and then its folder goes.
pub struct Cluster<'a> {
    server: Option<Process>,
    folder: TempDir,
    /// The folder, held open so that `/proc` has a short path to it.
    handle: File,
    variant: &'a ServerVariant,
    watcher: &'a dyn Watcher,
    /// The modules that its settings imply, but that its build lacks.
    pub absent_modules: Vec<&'a str>,
    clients: usize,
    /// Settings that come after all others, from the next start on.
    pub overrides: Vec<(&'static str, String)>,
}

/// `command`, to be run in a cluster's `folder` by the user that has that.
pub fn as_owner(mut command: Command, folder: &Path) -> Command {
    if let Some(owner) = owner() {
        command.uid(owner).gid(owner);
    }
    command.current_dir(folder);
    command
}

impl<'a> Cluster<'a> {
    pub fn start(
        variant: &'a ServerVariant,
        clients: usize,
        watcher: &'a dyn Watcher,
    ) -> Result<Self> {
        let (folder, handle) = private_folder()?;
        let (absent_modules, overrides) = (Vec::new(), Vec::new());
        let mut cluster = Cluster {
            server: None,
            folder,
            handle,
            variant,
            watcher,
            absent_modules,
            clients,
            overrides,
        };
        let mut initdb = cluster.server_program("initdb");
        initdb.args([
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
            "--auth=trust",
            "--username",
            USER,
        ]);
        initdb.args(variant.must_drop_checksums.then_some("--no-data-checksums"));
        cluster.run(initdb, || ())?;
        // Only the server knows where it looks for a module, so it is left to say that one is absent.
        while let Err(error) = cluster.restart() {
            let is_absent = |module: &&str| {
                error.to_string().contains(&format!("could not access file \"{module}\""))
                    && !cluster.absent_modules.contains(module)
            };
            let module = variant.implied_modules().into_iter().find(is_absent).ok_or(error)?;
            cluster.absent_modules.push(module);
        }
        Ok(cluster)
    }

    /// `initdb` or `postgres`, for this cluster.
    fn server_program(&self, name: &str) -> Command {
        let mut command = as_owner(Command::new(self.variant.programs.join(name)), self.folder());
        command.args(["-D", "data"]);
        command
    }

    /// The libraries that its variant needs to have preloaded.
    pub fn libraries(&self) -> Vec<String> {
        let modules = self
            .variant
            .implied_modules()
            .into_iter()
            .filter(|module| !self.absent_modules.contains(module));
        self.variant.libraries().into_iter().chain(modules).map(String::from).collect()
    }

    /// Starts its server, once any that it has is shut down.
    pub fn restart(&mut self) -> Result<()> {
        if let Some(mut server) = self.server.take() {
            // That is a fast shutdown, after which the next start needs no recovery.
            server.end_with(libc::SIGINT);
        }
        let ours = [
            (PRELOAD, self.libraries().join(",")),
            ("listen_addresses", String::new()),
            ("port", PORT.into()),
            // That is the data directory. Its full path may be too long for a socket.
            ("unix_socket_directories", ".".into()),
            ("max_connections", (self.clients + 20).to_string()),
        ];
        let mut postgres = self.server_program("postgres");
        // Some distributions turn it on, and the reason for a crash would then be in a file.
        postgres.args(["-c", "logging_collector=off"]);
        let theirs = self.variant.settings.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in
            theirs.chain(ours.iter().chain(&self.overrides).map(|(name, value)| (*name, value)))
        {
            postgres.arg("-c").arg(format!("{name}={value}"));
        }
        self.server = Some(Process::start(postgres)?);
        self.await_connections()
    }

    /// Writes a file of this `name` in its folder, which its server may change, and gives the path.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder().join(name);
        let written = std::fs::write(&path, bytes)
            .and_then(|()| std::os::unix::fs::chown(&path, owner(), owner()));
        written
            .map(|()| path)
            .map_err(|error| Error::Host(format!("cannot write {name} for a server: {error}")))
    }

    fn await_connections(&mut self) -> Result<()> {
        let start = std::time::Instant::now();
        loop {
            let refusal = match self.sql("SELECT 1") {
                Err(Error::Host(refusal)) => refusal,
                other => return other.map(drop),
            };
            // A server that has died has its own reason.
            if self.server.as_mut().map(Process::outcome).transpose()?.flatten().is_some()
                || start.elapsed().as_secs() > 300
            {
                return Err(Error::Host(refusal));
            }
        }
    }

    pub fn postmaster(&self) -> u32 {
        self.server.as_ref().map_or(0, Process::id)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `psql` or `pgbench`, aimed at this cluster. The database must be its last argument.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(self.variant.programs.join(program));
        command.args(["-h", &self.socket_folder(), "-p", PORT, "-U", USER]);
        command
    }

    /// Runs `command`, and gives what it printed.
    pub fn run(&self, command: Command, meanwhile: impl FnMut()) -> Result<String> {
        self.finish(Process::start(command)?, meanwhile)
    }

    /// Waits for `process`, calling `meanwhile` now and then, and gives what it printed.
    pub fn finish(&self, mut process: Process, mut meanwhile: impl FnMut()) -> Result<String> {
        loop {
            if let Some(printed) = self.check(&mut process)? {
                return Ok(printed);
            }
            std::thread::sleep(COLLECT_EVERY);
            meanwhile();
        }
    }

    /// What a client's `process` printed, if it has ended. It is an error if that failed, or the user has interrupted.
    pub fn check(&self, process: &mut Process) -> Result<Option<String>> {
        if self.watcher.interrupted() {
            return Err(Error::Interrupted);
        }
        process.outcome().map_err(|error| {
            // Of a crash, a client knows only that its connection closed.
            let crash = self
                .server
                .iter()
                .flat_map(|server| server.lines_with(&["PANIC:", "TRAP:", "terminated by signal"]));
            let message =
                [error.to_string()].into_iter().chain(crash).collect::<Vec<_>>().join("\n");
            // Its folder will be gone when this is read, and a file there has the name of the user's own.
            let socket = format!("{}/.s.PGSQL.{PORT}", self.socket_folder());
            let message = message.replace(&socket, "of the throw-away server");
            let folder = format!("{}/", self.folder().display());
            Error::Host(
                message
                    .split(&folder)
                    .map(|part| {
                        part.strip_prefix(SCRIPTS)
                            .and_then(|rest| Some(rest.split_once('/')?.1))
                            .unwrap_or(part)
                    })
                    .collect(),
            )
        })
    }

    /// The socket's folder, which must be an absolute path that is short and has no comma.
    fn socket_folder(&self) -> String {
        format!("/proc/{}/fd/{}/data", std::process::id(), self.handle.as_raw_fd())
    }

    /// Writes the user's script that has this `number` and this `name`, and gives its path.
    pub fn write_script(&self, number: usize, name: &str, text: &[u8]) -> Result<PathBuf> {
        let path = self.script_path(number, name);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| std::fs::write(&path, text));
        written
            .map(|()| path)
            .map_err(|error| Error::Host(format!("cannot write a script: {error}")))
    }

    pub fn script_path(&self, number: usize, name: &str) -> PathBuf {
        self.folder().join(format!("{SCRIPTS}{number}")).join(name)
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
