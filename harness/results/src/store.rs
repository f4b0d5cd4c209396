//! A run's folder, written so that a crash or a full disk loses nothing already saved.

mod folder;
mod shadow;
#[cfg(test)]
mod tests;

use super::load::{RESULTS, load};
use super::run::Run;
use crate::{Error, Result, refuse};
use folder::{Contents, Folder, Written, write_through};
use shadow::{Extent, SHADOW};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every run holds a shared lock on this file, by which a second run notices the first.
const HOST_LOCK: &str = "/tmp/contend.lock";
/// The name of the HTML report in a run's folder.
const REPORT: &str = "index.html";

/// A folder that holds one run. Its locks end with the process, however that ends.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    folder: Folder,
    _host_lock: Option<File>,
    identity: RunIdentity,
    files: Mutex<Files>,
}

/// The start time, seed and command line, which together tell one run from another.
type RunIdentity = (u64, u64, Vec<String>);

fn identity(run: &Run) -> RunIdentity {
    (run.started, run.seed, run.command.clone())
}

/// The files that a store has written.
#[derive(Debug, Default)]
struct Files {
    /// The results as last saved. The file stays open, so it can be read even if it is deleted.
    saved: Option<Written>,
    /// Where the tail of `saved` starts, if [`Store::append`] wrote it.
    extent: Option<Extent>,
    /// The results as they were saved the time before, which the next append brings up to date.
    shadow: Option<(Written, Extent)>,
    /// The file that took the results after the folder was lost.
    rescued: Option<PathBuf>,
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
        let folder = Folder::open(dir).map_err(|error| unwritable(dir, &error))?;
        if !folder.try_lock() {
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
        Ok(Store {
            dir: dir.into(),
            folder,
            _host_lock: host,
            identity: identity(run),
            files: Mutex::default(),
        })
    }

    /// Creates `dir` if need be and saves `run` there, unless it holds another run.
    pub fn claim(dir: &Path, run: &mut Run) -> Result<Self> {
        Self::check(dir)?;
        std::fs::create_dir_all(dir).map_err(|error| unwritable(dir, &error))?;
        let store = Self::lock(dir, run)?;
        let (staged, results) = (store.folder.stage(json(run)), store.folder.entry(RESULTS));
        match staged.and_then(|staged| Ok(staged.persist_noclobber(&results)?)) {
            Ok(file) => store.files().saved = Some(Written::new(file)),
            Err(_) if results.exists() => return Err(taken(dir)),
            Err(error) => return Err(unwritable(dir, &error)),
        }
        Ok(store)
    }

    /// Takes over the run in `dir`, if it is of the same plan and host as `run`, which gets its results.
    pub fn resume(dir: &Path, run: &mut Run) -> Result<Self> {
        let mut store = Self::lock(dir, run)?;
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
            Run { warnings, advice: Vec::new(), ..earlier }
        };
        shadow::remove(&store.folder);
        store.identity = identity(run);
        store.files().saved = File::open(store.folder.entry(RESULTS)).ok().map(Written::new);
        Ok(store)
    }

    /// Gives the folder's path, as the user named it.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Replaces the saved results by writing all of `run`.
    ///
    /// If the folder has been deleted or holds another run, this fails with an error that names
    /// a new file elsewhere, which holds `run`.
    pub fn save(&self, run: &Run) -> Result<PathBuf> {
        self.update(RESULTS, Some(run), |files| {
            // Any result may have changed, so neither copy can be added to.
            (files.extent, files.shadow) = (None, None);
            shadow::remove(&self.folder);
            let staged = self.folder.stage(json(run))?;
            files.saved = Some(Written::new(staged.persist(self.folder.entry(RESULTS))?));
            Ok(())
        })
    }

    /// Does what [`Self::save`] does, but writes only the new results and the run's other fields.
    ///
    /// The results that were saved before must not have changed; if they have, call `save`.
    /// `run` is left as it was, and is mutable only so that its results need not be copied.
    pub fn append(&self, run: &mut Run) -> Result<PathBuf> {
        let tail = shadow::tail(run);
        self.update(RESULTS, Some(run), |files| {
            let (next, extent) =
                shadow::bring_up_to_date(&self.folder, files.shadow.take(), run, &tail?)?;
            let exchanged = self.folder.exchange(SHADOW, RESULTS).is_ok();
            if !exchanged {
                std::fs::rename(self.folder.entry(SHADOW), self.folder.entry(RESULTS))?;
            }
            let previous = files.saved.replace(next).zip(files.extent.replace(extent));
            if exchanged && self.folder.sync().is_ok() {
                files.shadow = previous;
            }
            Ok(())
        })
    }

    /// Replaces the HTML report. If the folder is lost, this fails as [`Self::save`] does.
    pub fn save_report(&self, html: &str) -> Result<PathBuf> {
        self.update(REPORT, None, |_| {
            let staged = self.folder.stage(|out: &mut dyn Write| out.write_all(html.as_bytes()))?;
            staged.persist(self.folder.entry(REPORT))?;
            Ok(())
        })
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `write` replace the file `name`, provided that the folder is still this run's.
    /// If it is not, `run` is rescued or, without one, the results that were last saved.
    fn update(
        &self,
        name: &str,
        run: Option<&Run>,
        write: impl FnOnce(&mut Files) -> io::Result<()>,
    ) -> Result<PathBuf> {
        let files = &mut *self.files();
        let dir = self.folder.location(&self.dir);
        let what_happened = if self.holds_another_run(files) {
            "now holds another run, which is never overwritten"
        } else {
            let path = dir.join(name);
            match write(files) {
                Ok(()) => return Ok(path),
                Err(error) if is_deleted(&error) => "was deleted during the run",
                Err(error) => {
                    return Err(Error::Host(format!("cannot write '{}': {error}", path.display())));
                }
            }
        };
        let outcome = match files.rescue(run) {
            Ok(path) => format!("this run's finished points are in '{}'", path.display()),
            Err(error) => format!("this run's points could not be saved elsewhere: {error}"),
        };
        Err(Error::Host(format!("the folder '{}' {what_happened}; {outcome}", dir.display())))
    }

    /// Tells whether another run's results have replaced ours, as they can where there are no
    /// locks. The file is read only if it is not as this store left it.
    fn holds_another_run(&self, files: &Files) -> bool {
        if files.saved.as_ref().is_some_and(|saved| self.folder.holds(RESULTS, saved)) {
            return false;
        }
        load(&self.folder.entry(RESULTS)).is_ok_and(|found| identity(&found) != self.identity)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        shadow::remove(&self.folder);
    }
}

impl Files {
    /// Keeps `run`, or else the results that were last saved, in a new file outside the folder.
    fn rescue(&mut self, run: Option<&Run>) -> io::Result<PathBuf> {
        let path = match (run, &self.rescued, &self.saved) {
            (Some(run), _, _) => keep_elsewhere(json(run))?,
            (None, Some(rescued), _) => rescued.clone(),
            (None, None, Some(saved)) => keep_elsewhere(|out: &mut dyn Write| {
                let mut saved = &saved.file;
                saved.rewind()?;
                io::copy(&mut saved, out).map(drop)
            })?,
            (None, None, None) => return Err(ErrorKind::NotFound.into()),
        };
        self.rescued = Some(path.clone());
        Ok(path)
    }
}

/// Writes a new file in the temporary folder or, failing that, in the working one.
fn keep_elsewhere(write: impl Contents) -> io::Result<PathBuf> {
    let keep_in = |dir: &Path| {
        let file = tempfile::Builder::new().prefix("contend-").suffix(".json").tempfile_in(dir)?;
        write_through(file.as_file(), &write)?;
        Ok(file.keep()?.1)
    };
    keep_in(&std::env::temp_dir()).or_else(|_: io::Error| keep_in(Path::new(".")))
}

fn json(run: &Run) -> impl Contents {
    move |out: &mut dyn Write| Ok(serde_json::to_writer(out, run)?)
}

/// Tells whether a write failed because its folder no longer exists, here or on a file server.
fn is_deleted(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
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
