//! The kinds of figure that a result is made of.

use super::distance::Distance;
use super::stats::{self, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Figures by name. `None` is one that could not be measured.
pub type Figures = BTreeMap<String, Option<f64>>;

/// The median of some runs of the model, with their range.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The least of any run.
    pub low: Option<f64>,
    /// The most of any run.
    pub high: Option<f64>,
}

/// A figure and its 95% interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bounded {
    /// The figure.
    pub value: f64,
    /// The lower end of the interval. Too little evidence gives none.
    pub low: Option<f64>,
    /// The upper end of the interval.
    pub high: Option<f64>,
}

impl Bounded {
    /// The mean over `rounds`, each of which is a value and its weight.
    pub fn mean_of(rounds: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let (value, errors) = stats::weighted_mean(rounds);
        let half = stats::student(errors.len() as f64 - 1.0, 0.05)
            .map(|t| t * stats::mean_and_variance(&errors).1.sqrt());
        let (low, high) = half.map(|half| (value * (-half).exp(), value * half.exp())).unzip();
        Bounded { value, low, high }
    }
}

/// Operations a second, over the rounds of a point.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rate {
    /// All operations over all time, stalls included. It is unknown unless whole windows were timed.
    pub mean: Option<f64>,
    /// The lower end of the mean's 95% interval; a single round has none.
    pub mean_low: Option<f64>,
    /// The upper end of the mean's 95% interval.
    pub mean_high: Option<f64>,
    /// The rate of the median round, which leaves out stalls that most rounds lack.
    pub median: f64,
    /// The lower end of the median's 95% interval; a single round has none.
    pub low: Option<f64>,
    /// The upper end of the median's 95% interval.
    pub high: Option<f64>,
}

impl Rate {
    /// The rate over `rounds`, if there are any.
    pub fn of(rounds: &[RoundFigures]) -> Option<Self> {
        let rounds = rounds.iter().map(RoundFigures::rate_and_weight);
        let rates: Vec<_> = rounds.clone().map(|(rate, _)| rate).collect();
        let median = stats::median(rates.iter().copied())?;
        let (low, high) = stats::median_interval(&rates).unzip();
        let Bounded { value: mean, low: mean_low, high: mean_high } = Bounded::mean_of(rounds);
        Some(Rate { mean: Some(mean), mean_low, mean_high, median, low, high })
    }

    /// The figure to show: the mean, or the median where that is unknown.
    pub fn value(self) -> f64 {
        self.mean.unwrap_or(self.median)
    }

    /// The ends of the interval of [`Self::value`].
    pub fn interval(self) -> [Option<f64>; 2] {
        if self.mean.is_some() { [self.mean_low, self.mean_high] } else { [self.low, self.high] }
    }
}

/// How many times better a contender is than another, by the goal. There are no numbers if either
/// [is overwhelmed](super::Record::is_overwhelmed).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// The id of the contender that it is compared with.
    pub id: String,
    /// Its throughput over the other's, or the other's cost over its own. Above 1 is faster.
    pub ratio: Option<f64>,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// The interval's upper end.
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
    /// The 99.9th percentile.
    pub p999: Option<u64>,
    /// The longest duration.
    pub max: u64,
    /// Whether the longest ended only because the slice did, so that the true worst case is longer.
    pub max_cut_short: bool,
    /// How many waits the percentiles are of.
    pub samples: u64,
    /// One operation in so many was timed for the percentiles.
    pub one_in: u32,
    /// Whether a wait began at the end of the thread's last critical section, and so includes its release.
    pub includes_release: bool,
}

/// A distribution of nanoseconds from the arrival of a request. A percentile is `None` with too few samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Latency {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: Option<u64>,
    /// The 99th percentile.
    pub p99: Option<u64>,
    /// The 99.9th percentile.
    pub p999: Option<u64>,
    /// The longest.
    pub max: u64,
    /// How many requests these are of.
    pub samples: u64,
}

/// Transfers in the model. Each is the median and the range over its seeds and rules.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Modelled {
    /// All transfers for each operation.
    pub transfers_per_op: Estimate,
    /// Transfers between sockets for each operation.
    pub cross_socket_per_op: Estimate,
}

/// The cache lines that have one name and the same fields, in the model. Counts divide the median of its runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheLine {
    /// What the lines hold.
    pub name: String,
    /// The fields in use on such a line.
    pub fields: Vec<String>,
    /// How often the lines moved.
    pub transfers_per_op: f64,
    /// The least of any run.
    pub low: f64,
    /// The most of any run.
    pub high: f64,
    /// How often the lines moved between sockets.
    pub cross_socket_per_op: f64,
    /// How often the lines moved over each distance.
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
    /// The number of samples.
    pub samples: u64,
    /// Half the 95% interval of `spin` or `kernel` in `time_share`, whichever is wider.
    pub time_margin: f64,
    /// The same in `cpu_share`.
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
    /// The method's name in results.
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
    /// The number of hand-offs that were timed.
    pub samples: u64,
}

/// The readers, or the writers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RoleFigures {
    /// The throughput of operations in this role.
    pub ops_per_sec: Option<Rate>,
    /// The waits of operations in this role.
    pub wait_ns: Option<Percentiles>,
}

/// One contender in one round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RoundFigures {
    /// The round's place among its point's. Figures that have the same were measured together.
    pub number: Option<usize>,
    /// The operations of its slices, over their time.
    pub ops_per_sec: f64,
    /// Operations a second in each slice that counts.
    pub slices: Vec<f64>,
    /// The time that something else took from the workers in each of those, summed over the workers.
    #[serde(default)]
    pub lost_ns: Vec<u64>,
    /// The time of its slices together.
    pub timed_ns: Option<f64>,
    /// The time that it stands for in a mean, if that is less because it has a long slice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight_ns: Option<f64>,
    /// How long a cache line took between the first CPU and the last.
    pub core_distance_ns: Option<f64>,
}

impl RoundFigures {
    /// The round's rate, and its weight in a mean over rounds.
    pub fn rate_and_weight(&self) -> (f64, f64) {
        (self.ops_per_sec, self.weight_ns.or(self.timed_ns).unwrap_or(1.0))
    }
}

/// How many of a contender's throughput slices do not count, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetAside {
    /// Something else took a worker's CPU, in that slice or in much of its round.
    pub disturbed: usize,
    /// The cores were at another distance than the point's usual one.
    pub other_distance: usize,
}

/// A contender's throughput while the cores were at a distance that is not the point's usual one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherDistance {
    /// How long a cache line then took between the first CPU and the last.
    pub core_distance_ns: f64,
    /// The number of rounds at that distance.
    pub rounds: usize,
    /// All operations of those rounds, over their time.
    pub ops_per_sec: f64,
    /// The comparison with the baseline in those rounds. Its verdict is always unclear.
    pub vs_baseline: Option<Comparison>,
}
