//! The kinds of figure that a result is made of.

use super::distance::Distance;
use super::stats::Verdict;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Figures by name. `None` is one that could not be measured.
pub type Figures = BTreeMap<String, Option<f64>>;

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
