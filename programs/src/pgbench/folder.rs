//! The folder of a throw-away cluster.

use contend_results::{Error, Result};
use std::fs::File;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use tempfile::TempDir;

/// The user and group `nobody`. PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
const PREFIX: &str = "contend-";
/// A file that is made in such a folder once that is locked. No other folder is ever removed.
const MARK: &str = ".contend-cluster";

/// The user that servers run as, if that is not the one who runs contend.
pub fn owner() -> Option<u32> {
    // SAFETY: takes no arguments and cannot fail.
    (unsafe { libc::geteuid() } == 0).then_some(NOBODY)
}

/// A new folder under `TMPDIR` that only the servers' user may enter, and a handle whose lock shows that it is in use.
pub fn private_folder() -> Result<(TempDir, File)> {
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
    reclaim(&real);
    let make = || {
        let private = PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&real)?;
        let handle = File::open(&folder)?;
        handle.lock()?;
        std::fs::write(folder.path().join(MARK), [])?;
        std::os::unix::fs::chown(&folder, owner(), owner()).map(|()| (folder, handle))
    };
    make().map_err(|error| refuse(error.kind().to_string()))
}

/// Removes the clusters under `above` whose contend was killed. Their servers have died with it.
fn reclaim(above: &Path) {
    let user = owner().unwrap_or(rustix::process::geteuid().as_raw());
    for entry in std::fs::read_dir(above).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == user)
            && entry.path().join(MARK).exists();
        if is_ours && File::open(entry.path()).is_ok_and(|handle| handle.try_lock().is_ok()) {
            // What cannot be removed now is met again by the next run.
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
