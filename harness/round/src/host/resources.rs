//! The limits that the host sets on memory, threads and open files, and what to say when one is hit.

use super::procfs::{labelled_number, read_setting};
use rustix::process::{Resource, getrlimit};

/// The bytes that a process could take on this host without swapping.
pub fn available_memory() -> Option<u64> {
    let free = labelled_number(&read_setting("/proc/meminfo")?, "MemAvailable:")? * 1024;
    let limit = read_setting("/sys/fs/cgroup/memory.max").and_then(|text| text.parse().ok());
    Some(free.min(limit.unwrap_or(u64::MAX)))
}

/// The limits on a process's memory, each with its row in `/proc/self/status` and its `ulimit` flag.
const MEMORY_LIMITS: [(Resource, &str, &str); 2] =
    [(Resource::As, "VmSize:", "-v"), (Resource::Data, "VmData:", "-d")];

fn describe(flag: &str, bytes: u64) -> String {
    format!("`ulimit {flag}` allows only {} KiB; raise it", bytes / 1024)
}

/// A clause that names the limit on this process's memory, if it has one.
pub fn memory_limit() -> Option<String> {
    MEMORY_LIMITS
        .iter()
        .find_map(|&(limit, _, flag)| Some(describe(flag, getrlimit(limit).current?)))
}

/// A clause that names the limit on open files, if it is so low that it may explain any failure.
pub fn descriptor_limit() -> Option<String> {
    /// More than any command opens, but for counters, which raise the limit themselves.
    const ENOUGH: u64 = 64;
    let limit = getrlimit(Resource::Nofile).current.filter(|&limit| limit < ENOUGH)?;
    Some(format!("`ulimit -n` allows only {limit} open files; raise it to {ENOUGH} or more"))
}

/// A clause that names what has kept this process from starting a thread. The kernel gives the
/// same error for a stack that does not fit as for too many threads.
pub(crate) fn thread_limit() -> String {
    /// The C library reserves this much for a new thread's heap.
    const THREAD_HEAP_BYTES: u64 = 128 << 20;
    let status = read_setting("/proc/self/status").unwrap_or_default();
    for (resource, used, flag) in MEMORY_LIMITS {
        if let (Some(limit), Some(kib)) =
            (getrlimit(resource).current, labelled_number(&status, used))
            && kib * 1024 + THREAD_HEAP_BYTES > limit
        {
            return describe(flag, limit);
        }
    }
    let threads =
        getrlimit(Resource::Nproc).current.map_or("unlimited".into(), |limit| limit.to_string());
    format!("there are too many threads for `ulimit -u` ({threads}), or for the cgroup's pids.max")
}
