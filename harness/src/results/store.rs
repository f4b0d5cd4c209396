//! A run's folder, written so that a crash or a full disk loses nothing already saved.

use super::load::{RESULTS, load};
use super::run::Run;
use crate::error::{Error, Result, refuse};
use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Every run holds this shared.
const HOST_LOCK: &str = "/tmp/contend.lock";
const REPORT: &str = "index.html";

/// A folder that holds one run.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    /// Locks on the folder and on the host, which end with the process however it ends.
    _locks: [Option<File>; 2],
}

impl Store {
    /// Refuses a `dir` that [`Self::claim`] would, without creating anything.
    pub fn check(dir: &Path) -> Result<()> {
        if [RESULTS, REPORT].iter().any(|name| dir.join(name).exists()) {
            return Err(taken(dir));
        }
        let existing = dir.ancestors().find(|above| above.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(existing).map(drop).map_err(|error| unwritable(dir, &error))
    }

    /// Takes `dir` for this process alone, and warns in `run` if another is measuring.
    fn lock(dir: &Path, run: &mut Run) -> Result<Self> {
        let folder = File::open(dir).map_err(|error| unwritable(dir, &error))?;
        // Some network file systems have no locks.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(Error::Input(format!("another run is writing to '{}'", dir.display())));
        }
        let host = File::open(HOST_LOCK).or_else(|_| File::create_new(HOST_LOCK)).ok();
        if let Some(host) = &host {
            if let Err(TryLockError::WouldBlock) = host.try_lock() {
                run.warnings.push("Another contend was running on this host. Each disturbs the other; run one at a time.".into());
            }
            // It fails only while another run is just looking, and that will warn.
            let _ = host.try_lock_shared();
        }
        Ok(Store { dir: dir.into(), _locks: [Some(folder), host] })
    }

    /// Creates `dir` if need be and saves `run` there, unless it holds another run.
    pub fn claim(dir: &Path, run: &mut Run) -> Result<Self> {
        Self::check(dir)?;
        std::fs::create_dir_all(dir).map_err(|error| unwritable(dir, &error))?;
        let store = Self::lock(dir, run)?;
        let staged = store.controller(|out| Ok(serde_json::to_writer(out, run)?));
        match staged.and_then(|staged| Ok(staged.persist_noclobber(dir.join(RESULTS))?)) {
            Ok(_) => Ok(store),
            Err(_) if dir.join(RESULTS).exists() => Err(taken(dir)),
            Err(error) => Err(unwritable(dir, &error)),
        }
    }

    /// Takes over the run in `dir`, if it is of the same plan and host as `run`, which gets its results.
    pub fn resume(dir: &Path, run: &mut Run) -> Result<Self> {
        let store = Self::lock(dir, run)?;
        let earlier = load(dir)?;
        let differences = earlier.host.differences(&run.host);
        if !differences.is_empty() {
            refuse!(
                "'{}' was measured on another host or build: {}",
                dir.display(),
                differences.join("; ")
            );
        } else if earlier.plan != run.plan {
            refuse!(
                "'{}' has another plan, that of `{}`; with only --resume and --out, that is used",
                dir.display(),
                earlier.command.join(" ")
            );
        }
        *run = if earlier.complete {
            earlier
        } else {
            // The earlier warnings describe the points that are kept.
            let warnings =
                crate::input::distinct(earlier.warnings.iter().chain(&run.warnings).cloned());
            Run { warnings, ..earlier }
        };
        Ok(store)
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Replaces the saved results.
    pub fn save(&self, run: &Run) -> Result<PathBuf> {
        self.replace(RESULTS, |out| Ok(serde_json::to_writer(out, run)?))
    }

    /// Replaces the HTML report.
    pub fn save_report(&self, html: &str) -> Result<PathBuf> {
        self.replace(REPORT, |out| out.write_all(html.as_bytes()))
    }

    fn replace(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<PathBuf> {
        let path = self.dir.join(name);
        match self.controller(write).and_then(|staged| Ok(staged.persist(&path)?)) {
            Ok(_) => Ok(path),
            Err(error) => Err(Error::Host(format!("cannot write '{}': {error}", path.display()))),
        }
    }

    /// Writes a temporary file in the folder, through to the disk.
    fn controller(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<NamedTempFile> {
        let as_umask_allows = std::fs::Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(as_umask_allows).tempfile_in(&self.dir)?;
        let mut out = BufWriter::new(file.as_file());
        write(&mut out)?;
        out.into_inner()?.sync_data()?;
        Ok(file)
    }
}

fn taken(dir: &Path) -> Error {
    Error::Input(format!(
        "'{}' already holds {RESULTS} or {REPORT}, which are never overwritten: choose another --out, or let `contend run --resume` finish it",
        dir.display()
    ))
}

fn unwritable(dir: &Path, error: &io::Error) -> Error {
    Error::Input(format!("cannot write to '{}': {}", dir.display(), error.kind()))
}
