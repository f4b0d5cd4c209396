//! The result format. `docs/results.md` documents every field; none may be renamed.

pub mod compare;
pub(crate) mod load;
pub(crate) mod stats;
pub(crate) mod store;
pub(crate) mod verdicts;

pub use crate::host::core_latency::{CoreLatency, LatencyClass};
pub use crate::host::describe::Host;
pub use crate::results::stats::Verdict;

use crate::host::describe::Build;
use crate::host::topology::{Distance, Topology};
use crate::plan::params::Params;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The version of the format that this program writes.
pub const FORMAT: u32 = 1;

/// Appended to the baseline's id for the copy that `--control` measures.
pub const CONTROL_SUFFIX: &str = "+control";

/// Figures by name. `None` is one that could not be measured.
pub type Figures = BTreeMap<String, Option<f64>>;

/// The contents of `results.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The version of the format.
    pub format: u32,
    /// Whether every planned point was measured.
    pub complete: bool,
    /// The seed of all orders and random choices.
    pub seed: u64,
    /// The command line.
    pub command: Vec<String>,
    /// When it began, in seconds since the Unix epoch.
    pub started: u64,
    /// How long the plan was expected to take.
    pub estimated_seconds: f64,
    /// A fingerprint of all that was to be measured, by which a resumed run knows its plan.
    pub plan: Option<String>,
    /// Rounds at each point.
    pub rounds: usize,
    /// The machine and the build.
    pub host: Host,
    /// What a reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// What a reader needs to know about each suite that ran.
    pub suites: BTreeMap<String, SuiteNotes>,
    /// The transfer events and the user's, and how far each is believed.
    pub events: Vec<EventNotes>,
    /// Whether perf events counted in the kernel too.
    pub counts_kernel: Option<bool>,
    /// The latency between the CPUs that were used.
    pub latency: Option<CoreLatency>,
    /// One for each contender at each point, with a point's together.
    pub results: Vec<Record>,
}

/// What reports say about a suite, stored so that they need nothing but results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteNotes {
    /// What its threads do.
    pub summary: String,
    /// The unit of each parameter that has one: `ns` or `%`.
    pub units: BTreeMap<String, String>,
    /// The experiment that it replays, if it does.
    pub published: Option<Published>,
}

/// Figures that others measured, on a whole server and on other hardware.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    /// Where and on what.
    pub source: String,
    /// A table, headings first.
    pub figures: Vec<Vec<String>>,
}

/// An event beyond the standard ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventNotes {
    /// Its key in `counters_per_op`.
    pub name: String,
    /// What it counts; a user's event has none.
    pub meaning: Option<String>,
    /// How far it is believed.
    pub trust: Trust,
    /// What it read in the self-check.
    pub evidence: Option<String>,
}

/// How far an event is believed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// It passed the self-check, or needs none.
    Trusted,
    /// At points where it counted something.
    UnlessZero,
    /// It failed the self-check, and was not counted.
    Untrusted,
    /// The host refused it.
    Unavailable,
}

/// One contender at one point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Such as `mutex/ticket`.
    pub id: String,
    /// The number of its point in the plan. Results that share it were interleaved.
    pub point: usize,
    /// The number of workers.
    pub threads: usize,
    /// The rule that chose the CPUs.
    pub placement: String,
    /// Other planned placements that chose the same CPUs, and so were not run again.
    pub same_placements: Vec<String>,
    /// The CPU of each worker.
    pub cpus: Vec<usize>,
    /// The CPU of its helper thread, if it has one.
    pub helper_cpu: Option<usize>,
    /// The NUMA node that holds the shared state.
    pub memory_node: Option<usize>,
    /// The parameters, as asked for.
    pub params: Params,
    /// The durations among them, as measured.
    pub achieved: Figures,
    /// Where the figures come from.
    pub source: Source,
    /// Whether there are figures.
    pub status: Status,
    /// Why it failed or stalled.
    pub reason: Option<String>,
    /// Whether it is a yardstick rather than a choice.
    pub control: bool,
    /// Whether it cannot be told from the point's best.
    pub winner: bool,
    /// Whether it all but stopped, with more threads than CPUs.
    pub collapsed: bool,
    /// Throughput of all threads together.
    pub ops_per_sec: Option<Estimate>,
    /// Each thread's part of the median throughput.
    pub ops_by_thread: Option<Vec<f64>>,
    /// Jain's index of the threads' shares, in the median slice.
    pub fairness: Option<f64>,
    /// The comparison with the baseline.
    pub vs_baseline: Option<Comparison>,
    /// The comparison with the point's best, which has none.
    pub vs_best: Option<Comparison>,
    /// How long an operation waited.
    pub wait_ns: Option<Percentiles>,
    /// Readers and writers apart, in suites that have both.
    pub roles: BTreeMap<String, RoleFigures>,
    /// Where the workers' wall time went.
    pub time_share: Option<Figures>,
    /// Where their time on a CPU went.
    pub cpu_share: Option<Figures>,
    /// How the CPUs' time divided into `user`, `system` and `idle`.
    pub cpu_use: Option<Figures>,
    /// What a server's backends were seen waiting for, as shares of their time.
    pub wait_events: BTreeMap<String, f64>,
    /// How `time_share` and `cpu_share` were found.
    pub attribution: Option<Attribution>,
    /// Changes of holder, by distance.
    pub handoffs_per_op: Option<BTreeMap<Distance, f64>>,
    /// How long they took when the next holder was already waiting.
    pub handoff_ns: BTreeMap<Distance, HandoffTime>,
    /// Counters, summed over the workers, for each operation.
    pub counters_per_op: Figures,
    /// The counters that are missing because their events are not believed.
    pub untrusted: Vec<String>,
    /// The suite's own figures.
    pub metrics: Figures,
    /// The suite's own distributions: how often each value occurred.
    pub histograms: BTreeMap<String, BTreeMap<u64, u64>>,
    /// The longest that the workers took to stop after a slice.
    pub drain_ns: Option<f64>,
    /// The model's count of transfers. A measured result has it beside trusted counters.
    pub modelled: Option<Modelled>,
    /// The cache lines that moved in the model, busiest first.
    pub lines: Vec<CacheLine>,
    /// The raw figures.
    pub rounds: Vec<RoundFigures>,
}

/// Where a result's figures come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Real threads on the host.
    #[default]
    Measured,
    /// The coherence model, which has no times.
    Model,
}

/// Whether a result has figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has.
    Ok,
    /// The contender broke its invariant or crashed.
    Failed,
    /// It stopped making progress.
    Stalled,
    /// It is not written against `Memory`, so the model cannot run it.
    Unmodelled,
    /// This is a dry run.
    #[default]
    Planned,
}

/// A median over rounds, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The interval's lower end; a single round has none.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
}

impl Estimate {
    /// From a value for each round.
    pub fn of(by_round: &[f64]) -> Option<Self> {
        let (low, high) = crate::results::stats::median_interval(by_round).unzip();
        Some(Estimate {
            median: crate::results::stats::median(by_round.iter().copied())?,
            low,
            high,
        })
    }
}

/// A contender's throughput over the baseline's. There are no numbers if either collapsed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// The baseline.
    pub id: String,
    /// Above 1 is faster.
    pub ratio: Option<f64>,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
    /// What may be concluded.
    pub verdict: Verdict,
}

/// A distribution of nanoseconds. A percentile is `None` with too few samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Percentiles {
    /// The median.
    pub p50: Option<u64>,
    /// The 99th percentile.
    pub p99: Option<u64>,
    /// The 99.9th.
    pub p999: Option<u64>,
    /// The longest.
    pub max: u64,
    /// Whether that ended only because the slice did, so that the true worst case is longer.
    pub max_cut_short: bool,
    /// How many were timed.
    pub samples: u64,
}

/// Transfers in the model. Each is the median and the range over its seeds and rules.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Modelled {
    /// All of them.
    pub transfers_per_op: Estimate,
    /// Those between sockets.
    pub cross_socket_per_op: Estimate,
}

/// The cache lines that have one name and the same fields, in the model. Counts divide the median of its runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheLine {
    /// What they are.
    pub name: String,
    /// The fields in use on such a line.
    pub fields: Vec<String>,
    /// How often they moved.
    pub transfers_per_op: f64,
    /// The least of any run.
    pub low: f64,
    /// The most.
    pub high: f64,
    /// How often they moved between sockets.
    pub cross_socket_per_op: f64,
    /// How often, for each distance.
    pub by_distance: BTreeMap<Distance, f64>,
    /// `true`, `false` or `mixed`.
    pub sharing: String,
    /// The share of transfers that were for a word that no other core had used.
    pub false_share: f64,
    /// Transfers for each operation: from a socket, to a socket, how many.
    pub between_sockets: Vec<(usize, usize, f64)>,
}

/// How time was attributed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attribution {
    /// What raised the samples.
    pub method: Method,
    /// How many there were.
    pub samples: u64,
    /// Half the widest 95% interval in `time_share`.
    pub time_margin: f64,
    /// Likewise in `cpu_share`.
    pub cpu_margin: f64,
}

/// What raises samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// perf, on the PMU.
    Cycles,
    /// perf, in software.
    CpuClock,
    /// A POSIX timer, which needs no perf.
    Timer,
}

impl Method {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        ["cycles", "cpu-clock", "timer"][self as usize]
    }
}

/// The hand-offs at one distance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HandoffTime {
    /// The median time from one critical section's end to the next one's start.
    pub achieved: u64,
    /// The latency at that distance: one line must cross it.
    pub floor: Option<f64>,
    /// How many were timed.
    pub samples: u64,
}

/// The readers, or the writers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RoleFigures {
    /// Their throughput.
    pub ops_per_sec: Option<Estimate>,
    /// Their waits.
    pub wait_ns: Option<Percentiles>,
}

/// One contender in one round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundFigures {
    /// The median of `slices`.
    pub ops_per_sec: f64,
    /// Operations a second in each slice. Slices with the same index are paired.
    pub slices: Vec<f64>,
    /// How long a cache line took between the first CPU and the last.
    pub core_distance_ns: Option<f64>,
}

impl Record {
    /// The part of the id before the slash.
    pub fn suite(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }

    /// The part after it.
    pub fn name(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, name)| name)
    }

    /// The core distances that its rounds fell into, each with its number of rounds.
    pub fn distance_modes(&self) -> Vec<(f64, usize)> {
        crate::results::stats::modes(self.rounds.iter().filter_map(|round| round.core_distance_ns))
    }
}

impl Run {
    /// A run that starts now, and has nothing in it yet.
    pub fn begin(command: Vec<String>, topology: &Topology, build: Build) -> Self {
        Run {
            format: FORMAT,
            complete: false,
            seed: 0,
            command,
            started: std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            estimated_seconds: 0.0,
            plan: None,
            rounds: 0,
            host: Host::new(topology, build),
            warnings: Vec::new(),
            suites: BTreeMap::new(),
            events: Vec::new(),
            counts_kernel: None,
            latency: None,
            results: Vec::new(),
        }
    }
    /// The results, a point at a time.
    pub fn points(&self) -> impl Iterator<Item = &[Record]> {
        self.results.chunk_by(|a, b| {
            (a.point, a.threads, a.suite(), &a.params) == (b.point, b.threads, b.suite(), &b.params)
        })
    }
}
