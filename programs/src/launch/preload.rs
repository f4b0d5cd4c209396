//! Puts the recorder, which travels inside this program, where a command can load it.

use contend_results::{Error, Result};
use rustix::fs::{StatVfsMountFlags, statvfs};
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

const RECORDER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));

/// A temporary copy of the recorder.
pub struct Preload(NamedTempFile);

fn write_into(folder: &Path) -> Option<NamedTempFile> {
    // The loader splits its list at these, and expands what follows a dollar.
    let is_plain = folder.to_str().is_some_and(|path| !path.contains([' ', ':', '$']));
    if !is_plain || statvfs(folder).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return None;
    }
    let mut file = tempfile::Builder::new()
        .prefix("contend-recorder-")
        .suffix(".so")
        .tempfile_in(folder)
        .ok()?;
    // A server may become another user before it runs further programs.
    file.as_file().set_permissions(Permissions::from_mode(0o644)).ok()?;
    file.write_all(RECORDER).ok().map(|()| file)
}

impl Preload {
    pub fn new() -> Result<Self> {
        if let Some(reason) = option_env!("CONTEND_NO_RECORDER") {
            return Err(Error::Host(format!(
                "this contend has no recorder, which needs glibc 2.28 or later and gcc's unwinder to \
                 build ({reason}); `contend profile` works without it"
            )));
        }
        let own = std::path::absolute(std::env::temp_dir()).unwrap_or_default();
        let folders = [Path::new("/tmp"), &own, Path::new("/var/tmp"), Path::new("/dev/shm")];
        folders.into_iter().find_map(write_into).map(Preload).ok_or_else(|| {
            Error::Host(
                "there is nowhere to put the recorder: set TMPDIR to a folder that has room, is not \
                 mounted noexec, and has no space, colon or dollar in its path"
                    .into(),
            )
        })
    }

    /// The value of `LD_PRELOAD`. The recorder comes last, so it calls nothing but the C library.
    pub fn list(&self) -> OsString {
        let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(self.0.path());
        list
    }
}
