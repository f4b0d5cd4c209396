//! The limits that the host sets on memory and threads, and what to say when one is hit.

use super::procfs::{labelled_number, read_setting};

/// The bytes that a process could take on this host without swapping.
pub fn available_memory() -> Option<u64> {
    let free = labelled_number(&read_setting("/proc/meminfo")?, "MemAvailable:")? * 1024;
    let limit = read_setting("/sys/fs/cgroup/memory.max").and_then(|text| text.parse().ok());
    Some(free.min(limit.unwrap_or(u64::MAX)))
}

/// The soft limit in the row `label` of `/proc/self/limits`, unless it is unlimited.
fn soft_limit(label: &str) -> Option<u64> {
    labelled_number(&read_setting("/proc/self/limits")?, label)
}

/// The limits on a process's memory: their rows in `limits` and in `status`, and their `ulimit` flags.
const MEMORY_LIMITS: [(&str, &str, &str); 2] =
    [("Max address space", "VmSize:", "-v"), ("Max data size", "VmData:", "-d")];

fn describe(flag: &str, bytes: u64) -> String {
    format!("`ulimit {flag}` allows only {} KiB; raise it", bytes / 1024)
}

/// A clause that names the limit on this process's memory, if it has one.
pub(crate) fn memory_limit() -> Option<String> {
    MEMORY_LIMITS.iter().find_map(|(label, _, flag)| Some(describe(flag, soft_limit(label)?)))
}

/// A clause that names what has kept this process from starting a thread. The kernel gives the
/// same error for a stack that does not fit as for too many threads.
pub(crate) fn thread_limit() -> String {
    /// The C library reserves this much for a new thread's heap.
    const THREAD_HEAP_BYTES: u64 = 128 << 20;
    let status = read_setting("/proc/self/status").unwrap_or_default();
    for (label, used, flag) in MEMORY_LIMITS {
        if let (Some(limit), Some(kib)) = (soft_limit(label), labelled_number(&status, used))
            && kib * 1024 + THREAD_HEAP_BYTES > limit
        {
            return describe(flag, limit);
        }
    }
    let threads = soft_limit("Max processes").map_or("unlimited".into(), |limit| limit.to_string());
    format!("there are too many threads for `ulimit -u` ({threads}), or for the cgroup's pids.max")
}
