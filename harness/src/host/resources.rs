//! The limits that the host sets on memory and threads, and what to say when one is hit.

use super::procfs::{labelled_number, read_setting};

/// The bytes that a process could take on this host without swapping.
pub fn available_memory() -> Option<u64> {
    let free = labelled_number(&read_setting("/proc/meminfo")?, "MemAvailable:")? * 1024;
    let limit = read_setting("/sys/fs/cgroup/memory.max").and_then(|text| text.parse().ok());
    Some(free.min(limit.unwrap_or(u64::MAX)))
}
