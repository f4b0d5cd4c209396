//! A log of what a round put where, for labelling a profiler's addresses.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

/// If this environment variable names a file, rounds append an [`Allocation`] a line to it.
pub const ALLOCATIONS_VARIABLE: &str = "CONTEND_ALLOCATIONS";

/// A named piece of a round's memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    /// What the memory is for.
    pub name: String,
    /// The worker that made it for itself, if one did.
    pub worker: Option<usize>,
    /// The address of the memory.
    pub start: usize,
    /// The length of the memory.
    pub bytes: usize,
}

impl Allocation {
    /// Logs an allocation, if that was asked for. One that cannot be written goes unlabelled.
    pub(crate) fn log(allocation: impl FnOnce() -> Self) {
        static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
            File::options().append(true).open(std::env::var_os(ALLOCATIONS_VARIABLE)?).ok()
        });
        if let Some(mut log) = LOG.as_ref() {
            let line = serde_json::to_string(&allocation()).unwrap_or_default() + "\n";
            let _ = log.write_all(line.as_bytes());
        }
    }
}
