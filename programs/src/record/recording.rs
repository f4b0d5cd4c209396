//! A recording, as `recording.json` holds it. `docs/formats.md` describes the format.

use contend_results::{Build, Error, Result, files, from_stored, limits};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The version of the format that this program writes.
pub const FORMAT: u32 = 1;
/// The name of the file in a recording's folder.
pub const FILE: &str = "recording.json";

/// The locks of one command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub format: u32,
    /// The command that was recorded.
    pub command: Vec<String>,
    /// When it began, in seconds since the Unix epoch.
    pub started: u64,
    /// How long it was recorded for.
    pub seconds: f64,
    /// The processor and its shape, in a line.
    pub machine: String,
    /// The CPUs that the command was allowed.
    pub cpus: usize,
    pub build: Build,
    pub warnings: Vec<String>,
    /// The share of the threads' time, idle waits aside, that went to taking and releasing the locks.
    pub cost_share: Option<f64>,
    /// About the share which the recorder itself took: of that time, or of the recording's if that is longer.
    pub recorder_share: Option<f64>,
    /// Whether some locks are known to have cost more than the shares have.
    #[serde(default)]
    pub is_partial: bool,
    /// The time that a cache line takes from one core to another.
    pub core_latency_ns: Option<f64>,
    /// The locks that threads blocked on and the recorder cannot wrap, the costliest first.
    pub unseen: Option<Vec<Unseen>>,
    /// The costliest first.
    pub locks: Vec<RecordedLock>,
}

/// A lock of which only the blocking is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unseen {
    pub name: String,
    /// The share of the threads' time for which they were blocked on it.
    pub blocked_share: f64,
}

/// The kinds of lock, in the order of the recorder's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LockKind {
    Mutex,
    /// A mutex that spins before it sleeps.
    Adaptive,
    Spinlock,
    Rwlock,
    /// A lock of the program's own, seen through its marks.
    Marked,
}

impl LockKind {
    pub const ALL: [LockKind; 5] = [
        LockKind::Mutex,
        LockKind::Adaptive,
        LockKind::Spinlock,
        LockKind::Rwlock,
        LockKind::Marked,
    ];

    /// Whether it is a pthread mutex.
    pub fn is_mutex(self) -> bool {
        matches!(self, LockKind::Mutex | LockKind::Adaptive)
    }

    pub fn noun(self) -> &'static str {
        ["mutex", "adaptive mutex", "spinlock", "rwlock", "marked lock"][self as usize]
    }

    pub fn plural(self) -> String {
        self.noun().to_owned() + if self.noun().ends_with('x') { "es" } else { "s" }
    }
}

/// One lock, or many from one site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedLock {
    pub name: String,
    pub kind: LockKind,
    /// The share of the threads' time that went to taking and releasing it, with the waiting.
    pub cost_share: Option<f64>,
    /// The function that first took it.
    pub first_used: Option<String>,
    /// The file and the line at which that did.
    pub location: Option<String>,
    /// The mean time to take it when it is free, and to release it.
    pub taking_ns: Option<f64>,
    /// The name of a lock that other threads take, and that lies in the same cache line.
    pub shares_line_with: Option<String>,
    /// The threads beyond which it stops the program from scaling.
    pub knee_threads: Option<u64>,
    /// The functions that took it, the most frequent first.
    pub callers: Vec<String>,
    /// How many locks these are.
    pub instances: u64,
    /// Whether there were more than could be counted.
    pub more_instances: bool,
    /// The number of equally busy locks on which threads would meet as often. It is `None` if no
    /// two threads were seen to take the same one.
    pub effective_instances: Option<f64>,
    /// The threads that ever took it.
    pub threads: usize,
    /// The most that used it at one time, without those that hardly did.
    pub busy_threads: usize,
    pub acquisitions: u64,
    /// Acquisitions by readers.
    pub reads: u64,
    /// Acquisitions that found it held. Marks cannot tell.
    pub contended: Option<u64>,
    /// Tries that found it held, and waits that timed out.
    pub failed_attempts: u64,
    /// The time that all threads waited. For marks it includes taking a free lock.
    pub total_wait_ns: u64,
    /// Whether that comes from a sample of the waits.
    pub total_wait_is_estimated: bool,
    /// Waits that had not ended when the recording did. They are only in its cost.
    #[serde(default)]
    pub unfinished_waits: u64,
    /// The part of the total wait that was in waits far longer than any timed hold, if that is more
    /// than the holds can explain.
    #[serde(default)]
    pub unexplained_wait_ns: Option<u64>,
    /// Acquisitions a second, while it was in use.
    pub per_sec: Option<f64>,
    /// The share of that time for which some thread had it alone.
    pub held_share: Option<f64>,
    pub hold_ns: Option<Spread>,
    pub think_ns: Option<Spread>,
    /// Whether timing an acquisition clearly lengthened it, so that the times are too high.
    pub perturbed: bool,
    /// Runs of consecutive acquisitions, one after another. All pairs stand for equally many.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<Pair>,
}

/// Nanoseconds, without any for which the thread was preempted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spread {
    pub mean: f64,
    pub p10: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    /// The longest that was timed.
    pub max: f64,
    /// The share that were mostly spent asleep.
    pub slept: f64,
    /// The part of the mean that is in those. It is not stored.
    #[serde(skip)]
    pub slept_mean: f64,
    /// How many were timed.
    pub samples: usize,
}

/// A think, the hold that followed it, and the sum of the flags that apply. Times are nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair(pub u64, pub u64, pub u8);

impl Pair {
    pub const READ: u8 = 1;
    pub const HOLD_SLEPT: u8 = 2;
    pub const THINK_SLEPT: u8 = 4;
}

impl RecordedLock {
    /// What no recording would have.
    fn flaw(&self) -> Option<&'static str> {
        const YEAR_NS: u64 = 365 * 86_400 * 1_000_000_000;
        let is_impossible = |&Pair(think_ns, hold_ns, flags): &Pair| {
            think_ns.max(hold_ns) > YEAR_NS
                || flags > Pair::READ | Pair::HOLD_SLEPT | Pair::THINK_SLEPT
        };
        let times = self
            .hold_ns
            .iter()
            .chain(&self.think_ns)
            .flat_map(|one| [one.mean, one.p10, one.p50, one.p90, one.p99, one.max]);
        let mut figures = times.chain(self.per_sec).chain(self.taking_ns);
        let mut shares = self
            .hold_ns
            .iter()
            .chain(&self.think_ns)
            .map(|one| one.slept)
            .chain(self.held_share)
            .chain(self.cost_share);
        let flaws = [
            (
                self.busy_threads == 0 || self.busy_threads > self.threads,
                "an impossible number of threads",
            ),
            (
                self.reads.max(self.contended.unwrap_or(0)) > self.acquisitions,
                "too few acquisitions",
            ),
            (figures.any(|figure| figure < 0.0), "a figure below zero"),
            (shares.any(|share| !(0.0..=1.000_001).contains(&share)), "an impossible share"),
            (
                self.instances == 0 || self.effective_instances.is_some_and(|count| count < 1.0),
                "less than one instance",
            ),
            (self.pairs.iter().any(is_impossible), "an impossible pair"),
        ];
        flaws.into_iter().find_map(|(found, flaw)| found.then_some(flaw))
    }
}

impl Recording {
    /// Reads a recording's folder, or its file.
    pub fn load(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(FILE) } else { path.into() };
        (files::read_json(&file, "a recording", limits::STORED_BYTES).and_then(Self::from_json))
            .map_err(|why| Error::Input(format!("'{}' {why}", file.display())))
    }

    /// Reads the `json` of a recording's file. An error follows the file's name.
    pub fn from_json(json: serde_json::Value) -> Result<Self, String> {
        if json.get("results").is_some() {
            return Err("has a run's results, and is not a recording".into());
        }
        let recording: Recording = from_stored(json, "a recording", FORMAT.into())?;
        match recording.locks.iter().zip(1..).find_map(|(lock, at)| Some((at, lock.flaw()?))) {
            Some((number, flaw)) => Err(format!("has been edited: lock {number} has {flaw}")),
            None if recording.seconds < 0.0 => {
                Err("has been edited: its length is below zero".into())
            }
            None if recording.shares().any(|share| !(0.0..=1.01).contains(&share)) => {
                Err("has been edited: it has an impossible share".into())
            }
            None => Ok(recording),
        }
    }

    fn shares(&self) -> impl Iterator<Item = f64> {
        let unseen = self.unseen.iter().flatten().map(|one| one.blocked_share);
        unseen.chain(self.cost_share).chain(self.recorder_share)
    }

    /// The lock that the recorder cannot wrap, if one cost more than any that it can.
    pub fn leading_unseen(&self) -> Option<&Unseen> {
        let seen = self.locks.first().and_then(|lock| lock.cost_share).unwrap_or(0.0);
        self.unseen.as_ref()?.first().filter(|one| one.blocked_share > seen)
    }

    /// The name of the program.
    pub fn program(&self) -> &str {
        self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }
}
