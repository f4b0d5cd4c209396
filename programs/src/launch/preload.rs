//! Puts one of our libraries, which travel inside this program, where a command will load it.

use super::program::Obstacle;
use contend_results::{Error, Result};
use rustix::fs::{StatVfsMountFlags, statvfs};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use tempfile::NamedTempFile;

/// A library that `build.rs` has made.
pub struct Library {
    /// What messages call it.
    pub name: &'static str,
    pub bytes: &'static [u8],
    /// Why it could not be built, if it could not.
    pub fault: Option<&'static str>,
}

/// A temporary copy of a library. It must last as long as the command might run further programs.
pub struct Preload {
    _copy: NamedTempFile,
    /// The command's program, as it was named.
    pub program: String,
    pub obstacle: Option<Obstacle>,
}

fn write_into(folder: &Path, bytes: &[u8]) -> Option<NamedTempFile> {
    // The loader splits its list at these, and expands what follows a dollar.
    let is_plain = folder.to_str().is_some_and(|path| !path.contains([' ', ':', '$']));
    if !is_plain || statvfs(folder).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return None;
    }
    let mut file = tempfile::Builder::new()
        .prefix("contend-library-")
        .suffix(".so")
        .tempfile_in(folder)
        .ok()?;
    // A server may become another user before it runs further programs.
    file.as_file().set_permissions(Permissions::from_mode(0o644)).ok()?;
    file.write_all(bytes).ok().map(|()| file)
}

impl Preload {
    /// Has `command` load `library`, if it can.
    pub fn new(command: &mut Command, Library { name, bytes, fault }: Library) -> Result<Self> {
        if let Some(reason) = fault {
            return Err(Error::Host(format!(
                "this contend has no {name}, which needs glibc 2.28 or later and gcc's unwinder to \
                 build ({reason}); `contend profile` works without it"
            )));
        }
        let own = std::path::absolute(std::env::temp_dir()).unwrap_or_default();
        let folders = [Path::new("/tmp"), &own, Path::new("/var/tmp"), Path::new("/dev/shm")];
        let copy = folders.into_iter().find_map(|folder| write_into(folder, bytes)).ok_or_else(|| {
            Error::Host(format!(
                "there is nowhere to put the {name}: set TMPDIR to a folder that has room, is not \
                 mounted noexec, and has no space, colon or dollar in its path"
            ))
        })?;
        let obstacle = Obstacle::in_command(command.get_program());
        if obstacle != Some(Obstacle::Foreign) {
            // Ours comes last, so that what the user preloads stays in front.
            let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
            list.push(if list.is_empty() { "" } else { ":" });
            list.push(copy.path());
            command.env("LD_PRELOAD", list);
            // AddressSanitizer refuses to run after any other library, lest that replace malloc. Ours does not.
            let mut options = std::ffi::OsString::from("verify_asan_link_order=0");
            options.extend(
                std::env::var_os("ASAN_OPTIONS").iter().flat_map(|own| [":".as_ref(), &**own]),
            );
            command.env("ASAN_OPTIONS", options);
        }
        Ok(Preload {
            _copy: copy,
            program: command.get_program().to_string_lossy().into_owned(),
            obstacle,
        })
    }
}
