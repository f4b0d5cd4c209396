//! Records the locks of a real program, and turns a recorded lock into a workload.
//!
//! The recorder is a C library, in `recorder/`, which `build.rs` compiles into this program. It is
//! preloaded into the command, and writes to shared memory, from which everything else is computed.
//!
//! It is C because it needs its caller's address, and thread-local variables that never allocate.
//! It is linked without a C library, so that it loads into a program whose glibc is older than the
//! builder's.
//!
//! The command also inherits one descriptor for the shared memory, numbered 200 or more, and `ASAN_OPTIONS` gains
//! `verify_asan_link_order=0`. The recorder notes a plain mutex's row in a field of it that glibc
//! does not use, which stays if the mutex lies in a file. It takes about 50 bytes of each thread's
//! stack, and a few hundred more during a call.
//!
//! Each thread times runs of 32 consecutive acquisitions. The gaps between runs are counted in
//! acquisitions and grow with their number, so a run is weighted by how many it stands for. The
//! recorder first times a lock with no hold and no think, and what that reads is subtracted from
//! all others. A lock whose code is not in the cache reads up to about 100 ns too high, and each
//! lock that is taken inside a hold can add as much again. Every wait is timed until a thread has
//! had 2,048. After that, while their mean is under 5 µs, about one in 32 is timed, and so is any
//! that lasts over 4 ms.
//!
//! A hold of over 100 µs that is too rare for the sample, such as a flush, is caught by a clock
//! that ticks every 2 ms. One in which the thread was also preempted is left out, so the report
//! warns when long waits add up to far more than the holds can explain. A few thinks that are a
//! hundred times the 90th percentile are pauses, and are left out too.
//!
//! | What | Limit | Beyond it |
//! |---|---|---|
//! | Memory | 155 MB for the whole command, 9 MB for each process and 36 kB for each thread, taken only as it is used. `mlockall` leaves out the first two. | |
//! | Locks in a process | About a million | They are still recorded, but their number is a lower bound. |
//! | Timed holds of one thread at once | 16 | Inner ones are not timed. |
//! | Sites | About 7,000 | Further ones share the row `other locks`. |
//! | Pairs of a site and a thread, where a new thread takes the place of one that has ended | 262,144 | Later threads' requests are only counted, with a warning. |
//! | Timed runs | 131,072, which are spread more thinly as they run out | Later acquisitions are not timed, with a warning. |

mod blocking;
mod costs;
mod headline;
mod layout;
mod memory;
pub mod outline;
mod places;
mod rarities;
mod recording;
mod replay;
mod rows;
mod samples;
mod sharing;
mod slow_clock;
mod summary;
mod unseen;
mod watch;

pub use recording::{FILE, FORMAT, RecordedLock, Recording};
pub use replay::Replay;
pub(crate) use {memory::now_ns, replay::named_lock};

use crate::launch::{Library, Obstacle, Preload};
use blocking::Cause;
use contend_report::format::listed;
use contend_results::input::distinct;
use contend_results::{Error, Result};
use memory::SharedMemory;
use rows::Rows;
use slow_clock::SlowClock;
use std::process::Command;
use watch::{ThreadTime, Watch};

const RECORDER: Library = Library {
    name: "recorder",
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so")),
    fault: option_env!("CONTEND_NO_RECORDER"),
};

/// The recording of one command, while it runs.
pub struct Recorder {
    preload: Preload,
    seen: SeenLocks,
    watch: Watch,
    _clock: SlowClock,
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
        Ok(SeenLocks { memory, rows: Rows::default(), groups: 0, calls: 0 })
    }

    /// The recorder's groups of the locks that have this `name`.
    pub(crate) fn groups_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let rows = self.rows.rows.iter().filter(move |row| row.name == name);
        rows.flat_map(|row| row.groups.iter().copied())
    }

    /// Names the locks that have come into use. Call it about every 10 ms.
    pub fn keep_up(&mut self) -> Result<()> {
        let groups = self.memory.header().map_err(lost)?.groups;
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
        let (seen, preload) = (SeenLocks::new(command)?, Preload::new(command, RECORDER)?);
        let clock = SlowClock::start(&seen.memory).map_err(lost)?;
        Ok(Recorder { seen, preload, watch: Watch::default(), _clock: clock })
    }

    /// Does what a running command needs, for about so `long`, which should be 10 ms.
    pub fn keep_up_for(&mut self, long: std::time::Duration) -> Result<()> {
        self.watch.keep_up(&self.seen.memory);
        self.seen.keep_up()?;
        self.watch.rest(long, &self.seen.memory);
        Ok(())
    }

    /// Gives `recording` the locks as they stand now, their costs, and what a reader must know of them.
    pub fn finish(&mut self, recording: &mut Recording) -> Result<()> {
        let (snapshot, time) = (self.seen.memory.snapshot().map_err(lost)?, self.watch.finish());
        self.seen.rows.update(&self.seen.memory, &snapshot.groups).map_err(lost)?;
        let Rows { rows, places, .. } = &mut self.seen.rows;
        let caller = |stack| Some(places.caller(&self.seen.memory, stack)?.label());
        let (mut locks, slept_ns) = summary::locks(&snapshot, rows, caller);
        let futexes = time.blocked_ns.iter().filter_map(|(cause, &ns)| match *cause {
            Cause::Futex(index) => Some((index, ns)),
            _ => None,
        });
        let unseen = unseen::locks(&self.watch.causes.waits, &futexes.collect());
        let (unseen, all_ns) = costs::share_out(&mut locks, &time, unseen, slept_ns);

        let acquisitions: f64 = locks.iter().map(|lock| lock.acquisitions as f64).sum();
        let own_ns: f64 = snapshot.seats.iter().map(|seat| seat.own_ns as f64).sum();
        let own_ns = own_ns + acquisitions * snapshot.header.counting_ps as f64 / 1e3;
        recording.recorder_share =
            Some((1e3 * own_ns / all_ns.max(1e9 * recording.seconds)).round().min(1e3) / 1e3);
        recording.cost_share = Some(
            locks.iter().filter_map(|lock| lock.cost_share).fold(0.0, |sum, share| sum + share),
        );
        let is_hidden = time.blocked_ns.get(&Cause::Hidden).is_some_and(|&ns| ns > 0.1 * all_ns);
        let warnings = &mut recording.warnings;
        warnings.extend(self.missing(&locks, snapshot.header.programs, &time, !unseen.is_empty()));
        warnings.extend(is_hidden.then(|| {
            "The kernel would not say what the command's threads were blocked on, so locks that the \
             recorder cannot wrap may be missing. That happens once a program changes its user, or \
             where kernel.yama.ptrace_scope is 2 or more. Record as root."
                .into()
        }));
        let is_polled = |lock: &&RecordedLock| lock.failed_attempts > lock.acquisitions.max(1000);
        let polled = locks.iter().find(is_polled);
        warnings.extend(polled.map(|lock| {
            format!("Most tries of {} failed. If the program loops around trylock, the time of that is in no figure.", lock.name)
        }));
        recording.is_partial = is_hidden
            || polled.is_some()
            || snapshot.header.deep_bindings > 0
            || self.preload.obstacle.is_some()
            || !time.unrecorded().is_empty();
        warnings.extend(self.stripped(&locks));
        warnings.extend(summary::warnings(&snapshot));
        recording.unseen = (!is_hidden || !unseen.is_empty()).then_some(unseen);
        recording.locks = locks;
        Ok(())
    }

    /// Why locks may be missing, of a command in which so many `programs` loaded the recorder.
    /// One that `has_unseen` locks is known to have waited.
    fn missing(
        &self,
        locks: &[RecordedLock],
        programs: u64,
        time: &ThreadTime,
        has_unseen: bool,
    ) -> Vec<String> {
        let unrecorded = time.unrecorded();
        let is_marked = locks.iter().any(|lock| lock.kind == recording::LockKind::Marked);
        let warning = match self.preload.obstacle {
            Some(Obstacle::Rust) if is_marked => return Vec::new(),
            Some(obstacle) => obstacle.warning(&self.preload.program),
            None if programs == 0 => format!(
                "The recorder did not start in {}. File capabilities, a sandbox, or a limit on \
                 address space (it needs 170 MB) can keep it out.",
                self.preload.program
            ),
            None if !unrecorded.is_empty() => format!(
                "The recorder was not loaded into {}, whose locks are missing from the table. A script may \
                 have replaced LD_PRELOAD or cleared the environment, or the program may be static, or have \
                 closed its descriptors and changed its user before it began. Put `contend record` after that step.",
                listed(&unrecorded)
            ),
            None if has_unseen
                || locks.iter().any(|lock| lock.cost_share > Some(headline::SMALL_SHARE)) =>
            {
                return Vec::new();
            }
            None if locks.iter().all(|lock| {
                lock.total_wait_ns == 0 && lock.unfinished_waits + lock.failed_attempts == 0
            }) =>
            {
                "No thread waited for a pthread lock. The recorder does not see a static program, \
                 one that is started with a cleared environment, or locks of a program's own, such \
                 as Rust's, Go's and PostgreSQL's. Mark such a lock as docs/programs.md shows, or \
                 try `contend profile`."
                    .into()
            }
            None => return Vec::new(),
        };
        vec![warning]
    }

    /// Names the files whose missing symbols left the costliest `locks` without names.
    fn stripped(&self, locks: &[RecordedLock]) -> Option<String> {
        let waited = || {
            locks
                .iter()
                .filter(|lock| {
                    lock.total_wait_ns > 0 || lock.cost_share > Some(headline::SMALL_SHARE)
                })
                .take(3)
        };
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

impl Recording {
    /// Gives its locks their knees, on a host where a cache line takes `latency_ns` from core to core.
    pub fn set_core_latency(&mut self, latency_ns: f64) {
        self.core_latency_ns = Some((10.0 * latency_ns).round() / 10.0);
        self.locks
            .iter_mut()
            .for_each(|lock| lock.knee_threads = costs::knee_threads(lock, latency_ns));
    }
}
