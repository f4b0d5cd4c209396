//! Memory that every process of a command can map.

use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

/// A file in memory of so many `bytes` of zeros. `command` inherits its descriptor, and its library
/// finds it by the environment `variable`. Parts that are never written take no memory.
pub fn share_with(command: &mut Command, variable: &str, bytes: usize) -> io::Result<File> {
    /// A shell's redirections take the descriptors below 10, and programs expect the lowest to be free.
    const LEAST_DESCRIPTOR: i32 = 200;
    let first = memfd_create("contend", MemfdFlags::CLOEXEC)?;
    let file =
        File::from(rustix::io::fcntl_dupfd_cloexec(&first, LEAST_DESCRIPTOR).unwrap_or(first));
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
    let most = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    if most.is_some_and(|most| most < bytes as u64) {
        let megabytes = bytes.div_ceil(1_000_000);
        return Err(io::Error::other(format!(
            "it counts as a file of {megabytes} MB, which `ulimit -f` forbids"
        )));
    }
    file.set_len(bytes as u64)?;
    let (descriptor, inode) = (file.as_raw_fd(), file.metadata()?.ino());
    command.env(
        variable,
        format!("{descriptor} {inode} /proc/{}/fd/{descriptor}", std::process::id()),
    );
    Ok(file)
}
