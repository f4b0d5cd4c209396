//! Records the locks of a real program, and turns a recorded lock into a workload.
//!
//! The recorder is a C library, in `recorder/`, which `build.rs` compiles into this program. It is
//! preloaded into the command, and writes to shared memory, from which everything else is computed.

mod layout;
mod memory;
pub mod outline;
mod places;
mod recording;
mod replay;
mod rows;
mod samples;
mod summary;

pub use recording::{FILE, FORMAT, RecordedLock, Recording};
pub use replay::Replay;
pub(crate) use {memory::now_ns, replay::named_lock};

use crate::launch::{Library, Obstacle, Preload};
use contend_report::format::listed;
use contend_results::input::distinct;
use contend_results::{Error, Result};
use memory::SharedMemory;
use rows::Rows;
use std::process::Command;

const RECORDER: Library = Library {
    name: "recorder",
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so")),
    fault: option_env!("CONTEND_NO_RECORDER"),
};

/// The recording of one command, while it runs.
pub struct Recorder {
    preload: Preload,
    /// Its locks so far.
    pub seen: SeenLocks,
}

/// The locks that a running command has used, and their names.
pub struct SeenLocks {
    memory: SharedMemory,
    rows: Rows,
    /// How many groups the rows were made from.
    groups: u64,
    /// How often [`Self::keep_up`] has been called.
    calls: u64,
}

fn lost(error: std::io::Error) -> Error {
    Error::Host(format!("cannot use the recording's shared memory: {error}"))
}

impl SeenLocks {
    /// Has the library that is preloaded into `command` note its locks.
    pub(crate) fn new(command: &mut Command) -> Result<Self> {
        let memory = SharedMemory::new(command).map_err(lost)?;
        memory.tick(0).map_err(lost)?;
        Ok(SeenLocks { memory, rows: Rows::default(), groups: 0, calls: 0 })
    }

    /// The recorder's groups of the locks that have this `name`.
    pub(crate) fn groups_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let rows = self.rows.rows.iter().filter(move |row| row.name == name);
        rows.flat_map(|row| row.groups.iter().copied())
    }

    /// Names the locks that have come into use. Call it every 10 ms, since it also keeps the slow clock.
    pub fn keep_up(&mut self) -> Result<()> {
        let layout::Header { groups, ticks_ns, .. } = self.memory.header().map_err(lost)?;
        self.memory.tick(ticks_ns[0]).map_err(lost)?;
        self.calls += 1;
        // A row may also change because one of its groups has gained locks.
        let is_due = self.calls.is_power_of_two() || self.calls.is_multiple_of(100);
        if std::mem::replace(&mut self.groups, groups) == groups && !is_due {
            return Ok(());
        }
        self.rows.update(&self.memory, &self.memory.groups().map_err(lost)?).map_err(lost)
    }
}

impl Recorder {
    /// Has `command` record its locks, once it is started.
    pub fn new(command: &mut Command) -> Result<Self> {
        Ok(Recorder { seen: SeenLocks::new(command)?, preload: Preload::new(command, RECORDER)? })
    }

    /// The locks as they stand now, and what a reader must know of them.
    pub fn locks(&mut self) -> Result<(Vec<RecordedLock>, Vec<String>)> {
        let snapshot = self.seen.memory.snapshot().map_err(lost)?;
        self.seen.rows.update(&self.seen.memory, &snapshot.groups).map_err(lost)?;
        let Rows { rows, places, .. } = &mut self.seen.rows;
        let caller = |stack| Some(places.caller(&self.seen.memory, stack)?.label());
        let locks = summary::locks(&snapshot, rows, caller);
        let mut warnings = self.unseen(&locks, snapshot.header.programs);
        warnings.extend(self.stripped(&locks));
        warnings.extend(summary::warnings(&snapshot));
        Ok((locks, warnings))
    }

    /// Why locks may be missing, of a command in which so many `programs` loaded the recorder.
    fn unseen(&self, locks: &[RecordedLock], programs: u64) -> Vec<String> {
        let is_marked = locks.iter().any(|lock| lock.kind == recording::LockKind::Marked);
        let warning = match self.preload.obstacle {
            Some(Obstacle::Rust) if is_marked => return Vec::new(),
            Some(obstacle) => obstacle.warning(&self.preload.program),
            None if programs == 0 => format!(
                "The recorder did not start in {}. File capabilities, a sandbox, or a limit on \
                 address space (it needs 140 MB) can keep it out.",
                self.preload.program
            ),
            None if locks
                .iter()
                .all(|lock| lock.total_wait_ns == 0 && lock.unfinished_waits == 0) =>
            {
                "No thread waited for a pthread lock. The recorder does not see a static program, \
                 one that is started with a cleared environment, or locks of a program's own, such \
                 as Rust's, Go's and PostgreSQL's. Mark such a lock as docs/recording.md shows, or \
                 try `contend profile`."
                    .into()
            }
            None => return Vec::new(),
        };
        vec![warning]
    }

    /// Names the files whose missing symbols left the costliest `locks` without names.
    fn stripped(&self, locks: &[RecordedLock]) -> Option<String> {
        let waited = || locks.iter().filter(|lock| lock.total_wait_ns > 0).take(3);
        let is_shown_by_address = |name: &&str| {
            let mut labels =
                waited().flat_map(|lock| lock.callers.iter().take(1).chain([&lock.name]));
            labels.any(|label| label.contains(&format!("{name}+0x")))
        };
        let files = self.seen.rows.places.files().map(|image| &*image.name);
        let mut names = distinct(files.filter(is_shown_by_address).map(String::from));
        names.sort();
        (!names.is_empty()).then(|| {
            format!(
                "Some places in {} have no symbol, and are shown by address. Install the debug \
                 symbols, and record again.",
                listed(&names)
            )
        })
    }
}
