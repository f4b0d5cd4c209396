//! A run's folder, written so that a crash or a full disk loses nothing already saved.
//!
//! `results.json` is only ever replaced whole, in one step. Doing that after each of thousands of
//! quick points would take longer than measuring them, so those wait in a [journal] for the next time.
//!
//! The folder is locked, so a second run that would write there is refused, though some network
//! file systems have no such locks. A run writes only to the folder that it locked, even if another
//! takes that name.
//!
//! | During the run | What the run does when it next saves |
//! |---|---|
//! | The folder is moved within its file system | It goes on writing there, and prints the report's new path. |
//! | The files in the folder are deleted | It writes all its results again. |
//! | The folder is deleted, or another run's `results.json` is put in it | It stops with exit status 1, and names a new file that holds its finished points. |
//!
//! That file is `contend-XXXXXX.json` in `$TMPDIR` (by default `/tmp`) or, if that cannot be
//! written, in the working directory.

#[cfg(test)]
mod tests;

use super::load::{RESULTS, load};
use super::run::Run;
use crate::input::distinct;
use crate::{Error, Result, files, journal, refuse};
use std::cell::{Cell, RefCell};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

/// Every run holds a shared lock on this file, by which a second run notices the first.
const HOST_LOCK: &str = "/tmp/contend.lock";
/// The name of the HTML report in a run's folder.
const REPORT: &str = "index.html";
/// Results of this size are rewritten after every point, and larger ones at this rate for a second.
const REWRITTEN_BYTES: f64 = 2e6;

/// A folder that holds one run. Its locks end with the process, however that ends.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    folder: File,
    _host_lock: Option<File>,
    /// When `results.json` was last written, and its size then.
    rewritten: Cell<(Instant, usize)>,
    /// Its time of change then, by which somebody else's file is noticed.
    modified: Cell<Option<SystemTime>>,
    /// Whether some results are only in the journal.
    is_journalled: Cell<bool>,
    /// The file that took the results when the folder could not.
    rescued: RefCell<Option<PathBuf>>,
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
        // Some network file systems have no locks, and a run goes ahead there without one.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            refuse!("another run is writing to '{}'", dir.display());
        }
        let host = File::open(HOST_LOCK).or_else(|_| File::create_new(HOST_LOCK)).ok();
        if let Some(host) = &host {
            if let Err(TryLockError::WouldBlock) = host.try_lock() {
                run.warnings.push("Another contend was running on this host. Each disturbs the other; run one at a time.".into());
            }
            // It fails only while another run is just looking, and that will warn.
            let _ = host.try_lock_shared();
        }
        Ok(Store {
            dir: dir.into(),
            folder,
            _host_lock: host,
            rewritten: Cell::new((Instant::now(), 0)),
            modified: Cell::default(),
            is_journalled: Cell::default(),
            rescued: RefCell::default(),
        })
    }

    /// Creates `dir` if need be and saves `run` there, unless it holds another run.
    pub fn claim(dir: &Path, run: &mut Run) -> Result<Self> {
        Self::check(dir)?;
        std::fs::create_dir_all(dir).map_err(|error| unwritable(dir, &error))?;
        let store = Self::lock(dir, run)?;
        match store.rewrite(run, files::create) {
            Ok(()) => Ok(store),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken(dir)),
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
            let warnings = distinct([earlier.general_warnings(), &run.warnings].concat());
            let (estimated_seconds, deadline_seconds) =
                (run.estimated_seconds, run.deadline_seconds);
            Run {
                warnings,
                estimated_seconds,
                deadline_seconds,
                point_warnings: None,
                advice: Vec::new(),
                ..earlier
            }
        };
        store.save(run)?;
        Ok(store)
    }

    /// Takes back a claim under which nothing was measured. The folder goes too, if it is then empty.
    pub fn abandon(&self) {
        let _ =
            std::fs::remove_file(self.entry(RESULTS)).and_then(|()| std::fs::remove_dir(&self.dir));
    }

    /// Gives the folder's path: as the user named it, unless it has been moved since.
    pub fn dir(&self) -> PathBuf {
        let now = self.entry("").canonicalize().ok();
        now.filter(|now| self.dir.canonicalize().ok().as_ref() != Some(now))
            .unwrap_or(self.dir.clone())
    }

    /// Replaces the saved results with `run`. If that fails, the error names a new file elsewhere,
    /// which holds `run`.
    pub fn save(&self, run: &Run) -> Result<()> {
        self.or_rescue(run, || self.rewrite(run, files::replace))
    }

    /// Does what [`Self::save`] does, for a `run` in which only the results of `point` are new.
    pub fn append(&self, run: &Run, point: usize) -> Result<()> {
        let (when, bytes) = self.rewritten.get();
        let is_cheap = bytes as f64 <= REWRITTEN_BYTES * when.elapsed().as_secs_f64().max(1.0);
        let is_intact = self.modified() == self.modified.get()
            && self.is_journalled.get() == self.entry(journal::JOURNAL).exists();
        if run.complete || is_cheap || !is_intact {
            return self.save(run);
        }
        self.is_journalled.set(true);
        self.or_rescue(run, || journal::append(&self.entry(""), run.point(point)))
    }

    /// Replaces the `html` report of `run`, and gives its path. It fails as [`Self::save`] does.
    pub fn save_report(&self, run: &Run, html: &str) -> Result<PathBuf> {
        self.or_rescue(run, || files::replace(&self.entry(REPORT), html.as_bytes()))?;
        Ok(self.dir().join(REPORT))
    }

    /// The path of the file `name`, by way of the open folder. If that is deleted, writes then fail,
    /// even once a new folder has taken its name.
    fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.entry(RESULTS).metadata().and_then(|file| file.modified()).ok()
    }

    fn rewrite(&self, run: &Run, write: fn(&Path, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let json = serde_json::to_vec(run)?;
        write(&self.entry(RESULTS), &json)?;
        self.rewritten.set((Instant::now(), json.len()));
        self.modified.set(self.modified());
        self.is_journalled.set(false);
        // The new file must be on the disk before the journal is not. Some file systems cannot say.
        let _ = self.folder.sync_all();
        journal::remove(&self.entry(""))
    }

    /// Whether another run's results have replaced those of `run`, as they can where there are no locks.
    fn holds_other_than(&self, run: &Run) -> bool {
        let identity = |run: &Run| (run.started, run.seed, run.command.clone());
        self.modified() != self.modified.get()
            && load(&self.entry(RESULTS)).is_ok_and(|found| identity(&found) != identity(run))
    }

    /// Lets `write` change the folder. If it may not or cannot, `run` is kept elsewhere.
    fn or_rescue(&self, run: &Run, write: impl FnOnce() -> io::Result<()>) -> Result<()> {
        let trouble = match (!self.holds_other_than(run)).then(write) {
            Some(Ok(())) => return Ok(()),
            Some(Err(_)) if self.entry("").canonicalize().is_err() => {
                "was deleted during the run".into()
            }
            Some(Err(error)) => format!("cannot be written to: {error}"),
            None => "now holds another run, which is never overwritten".to_owned(),
        };
        let outcome = match self.rescue(run) {
            Ok(path) => format!("this run's finished points are in '{}'", path.display()),
            Err(error) => format!("this run's last points could not be saved elsewhere: {error}"),
        };
        Err(Error::Host(format!("the folder '{}' {trouble}; {outcome}", self.dir().display())))
    }

    fn rescue(&self, run: &Run) -> io::Result<PathBuf> {
        let (json, mut rescued) = (serde_json::to_vec(run)?, self.rescued.borrow_mut());
        match &*rescued {
            Some(path) => files::replace(path, &json).map(|()| path.clone()),
            None => Ok(rescued.insert(files::keep_elsewhere(&json)?).clone()),
        }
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
