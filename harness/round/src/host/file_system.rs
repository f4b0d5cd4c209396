//! Tells the file systems on which a sync costs less than a database would pay.

use std::fs::File;
use std::os::fd::AsRawFd;

/// What a file is on.
#[derive(Debug, PartialEq)]
pub enum FileSystem {
    Tmpfs,
    Btrfs,
    Other,
}

impl FileSystem {
    pub fn of(file: &File) -> Self {
        // SAFETY: all zeros is a `statfs`, which the call fills for an open descriptor.
        let kind = unsafe {
            let mut about: libc::statfs = std::mem::zeroed();
            libc::fstatfs(file.as_raw_fd(), &mut about);
            about.f_type
        };
        match kind {
            libc::TMPFS_MAGIC => Self::Tmpfs,
            libc::BTRFS_SUPER_MAGIC => Self::Btrfs,
            _ => Self::Other,
        }
    }
}
