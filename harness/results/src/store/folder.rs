//! A folder that is reached through its descriptor, whatever becomes of its name.

use std::ffi::CString;
use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tempfile::NamedTempFile;

/// An open folder. If it is deleted, writes fail, even once a new folder has taken its name.
#[derive(Debug)]
pub struct Folder {
    handle: File,
    /// The kernel's link to `handle`, through which every file in the folder is named.
    link: PathBuf,
}

impl Folder {
    /// Opens the folder that `path` names now.
    pub fn open(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        let link = format!("/proc/self/fd/{}", handle.as_raw_fd()).into();
        Ok(Folder { handle, link })
    }

    /// Locks the folder until it is dropped, or returns false if another process holds the lock.
    pub fn try_lock(&self) -> bool {
        // Some network file systems have no locks, and a run goes ahead there without one.
        !matches!(self.handle.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// Gives a path to the file `name` in this folder. It is valid only in this process.
    pub fn entry(&self, name: &str) -> PathBuf {
        self.link.join(name)
    }

    /// Gives the path to show to the user: `given`, unless the folder has been moved from there.
    pub fn location(&self, given: &Path) -> PathBuf {
        if same_file(given.metadata(), self.handle.metadata()) {
            return given.into();
        }
        self.link.canonicalize().unwrap_or_else(|_| given.into())
    }

    /// Tells whether `name` in this folder is the `written` file, and nobody has changed it since.
    pub fn holds(&self, name: &str, written: &Written) -> bool {
        same_file(self.entry(name).symlink_metadata(), written.file.metadata())
            && stamp(&written.file) == written.stamp
    }

    /// Gives each of two files the other's name, atomically. NFS is among those that refuse.
    pub fn exchange(&self, a: &str, b: &str) -> io::Result<()> {
        let (folder, a, b) = (self.handle.as_raw_fd(), CString::new(a)?, CString::new(b)?);
        // SAFETY: the descriptor is open, and both names end in NUL and outlive the call.
        // It is a raw system call because glibc has had a wrapper only since 2.28.
        let status = unsafe {
            libc::syscall(
                libc::SYS_renameat2,
                folder,
                a.as_ptr(),
                folder,
                b.as_ptr(),
                libc::RENAME_EXCHANGE,
            )
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Waits until the disk has the folder's names.
    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    /// Writes a temporary file in the folder, through to the disk.
    pub fn stage(&self, write: impl Contents) -> io::Result<NamedTempFile> {
        let as_umask_allows = Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(as_umask_allows).tempfile_in(&self.link);
        // tempfile's message would name the link, which means nothing to the user.
        let file = file.map_err(|error| io::Error::from(error.kind()))?;
        write_through(file.as_file(), write)?;
        Ok(file)
    }
}

/// An open file, with its length and modification time as we left it.
#[derive(Debug)]
pub struct Written {
    pub file: File,
    stamp: Option<(u64, SystemTime)>,
}

impl Written {
    /// Notes the present state of `file`.
    pub fn new(file: File) -> Self {
        Written { stamp: stamp(&file), file }
    }
}

fn stamp(file: &File) -> Option<(u64, SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// A function that writes a file's contents.
pub trait Contents: Fn(&mut dyn Write) -> io::Result<()> {}

impl<F: Fn(&mut dyn Write) -> io::Result<()>> Contents for F {}

/// Fills `file`, and waits until the disk has it.
pub fn write_through(file: &File, write: impl Contents) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.into_inner()?.sync_data()
}

fn same_file(a: io::Result<Metadata>, b: io::Result<Metadata>) -> bool {
    matches!((a, b), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}
