//! Saves a growing run at a cost that does not grow with it.
//!
//! Rewriting the results after each point is quadratic. Adding to them in place is linear, but a
//! `kill -9` during the write leaves a broken file. So there are two copies, `results.json` and a
//! hidden shadow, and only the shadow is ever written. Each has the list of results first:
//!
//! ```text
//! {"results":[A,B,C],"complete":false,"warnings":[]}
//!                  ^ the tail starts here
//! ```
//!
//! 1. Replace the shadow's tail with the results that it lacks and a new tail.
//! 2. Sync it, so that it is whole on the disk before it takes the other's name.
//! 3. Exchange the two names, which is atomic. The former `results.json` is now the shadow.
//! 4. Sync the folder, so that a power cut cannot undo step 3 during the next step 1.
//!
//! Each result is thus written twice. If the shadow cannot be reused, step 1 starts from an empty
//! file, and if names cannot be exchanged, step 3 is a plain rename that leaves no shadow.

use super::folder::{Folder, Written, write_through};
use crate::Run;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

/// The name of the shadow in a run's folder.
pub const SHADOW: &str = ".results.json.shadow";

/// The part of a copy that comes before its tail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    results: usize,
    bytes: u64,
}

/// Does steps 1 and 2, on the `shadow` if that can be reused and otherwise on a new file.
/// The `tail` is from [`tail`].
pub fn bring_up_to_date(
    folder: &Folder,
    shadow: Option<(Written, Extent)>,
    run: &Run,
    tail: &str,
) -> io::Result<(Written, Extent)> {
    let (mut file, extent) = match shadow {
        Some((shadow, extent))
            if extent.results <= run.results.len()
                && folder.holds(SHADOW, &shadow)
                && !is_shared(&shadow.file) =>
        {
            (shadow.file, extent)
        }
        _ => {
            remove(folder);
            (File::create_new(folder.entry(SHADOW))?, Extent::default())
        }
    };
    file.set_len(extent.bytes)?;
    file.seek(SeekFrom::Start(extent.bytes))?;
    write_through(&file, |out: &mut dyn Write| {
        if extent.bytes == 0 {
            out.write_all(br#"{"results":["#)?;
        }
        for (index, record) in run.results.iter().enumerate().skip(extent.results) {
            if index > 0 {
                out.write_all(b",")?;
            }
            serde_json::to_writer(&mut *out, record)?;
        }
        out.write_all(tail.as_bytes())
    })?;
    let bytes = file.stream_position()? - tail.len() as u64;
    Ok((Written::new(file), Extent { results: run.results.len(), bytes }))
}

/// Gives the text that follows the last result: every other field of `run`, whatever they are.
/// The results are lifted out meanwhile, since to copy or serialise them would be quadratic.
pub fn tail(run: &mut Run) -> serde_json::Result<String> {
    let results = std::mem::take(&mut run.results);
    let fields = serde_json::to_value(&*run);
    run.results = results;
    let mut fields: serde_json::Map<_, _> = serde_json::from_value(fields?)?;
    fields.remove("results");
    Ok(serde_json::to_string(&fields)?.replacen('{', "],", 1))
}

/// Removes the shadow, if there is one. Nothing reads it, so a failure to do so is harmless.
pub fn remove(folder: &Folder) {
    let _ = std::fs::remove_file(folder.entry(SHADOW));
}

/// Tells whether somebody opened or linked `file` while it was `results.json`, and still has it.
/// They expect it to stay whole, so it must not be written again.
fn is_shared(file: &File) -> bool {
    /// This is from Linux's `asm-generic/fcntl.h`. The libc crate lacks it for glibc.
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: the descriptor is open, and each command below takes an integer, not a pointer.
    let fcntl =
        |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };

    if !file.metadata().is_ok_and(|metadata| metadata.nlink() == 1) {
        return true;
    }
    // The kernel refuses a write lease on a file that is open elsewhere. If somebody opens it
    // while we hold one, we get a signal: SIGURG is ignored, where the default SIGIO would kill.
    if fcntl(F_SETSIG, libc::SIGURG) != 0 {
        return false;
    }
    if fcntl(libc::F_SETLEASE, libc::F_WRLCK) != 0 {
        // Any other error means that there are no leases here, and so no way to tell.
        return io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
    }
    fcntl(libc::F_SETLEASE, libc::F_UNLCK);
    false
}
