//! One contender at one point.

use super::distance::Distance;
use super::figures::{
    Attribution, CacheLine, Comparison, Estimate, Figures, HandoffTime, Modelled, Percentiles,
    RoleFigures, RoundFigures,
};
use super::params::Params;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

/// Appended to the baseline's id for the copy that `--control` measures.
pub const CONTROL_SUFFIX: &str = "+control";

/// One contender at one point. The plan gives the fields that identify it, and each of its
/// parts has one producer. In JSON, the fields of the parts are the result's own.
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
    /// Where the figures come from.
    pub source: Source,
    /// Whether there are figures.
    pub status: Status,
    /// Why it failed or stalled.
    pub reason: Option<String>,
    /// Whether it is a yardstick rather than a choice.
    pub control: bool,
    /// How fast a contender was.
    #[serde(flatten)]
    pub throughput: Throughput,
    /// How a contender compares with the others at its point.
    #[serde(flatten)]
    pub standing: Standing,
    /// Why a contender was as fast as it was.
    #[serde(flatten)]
    pub observed: Observations,
    /// A contender's cache-line traffic.
    #[serde(flatten)]
    pub model: ModelFigures,
}

/// How fast a contender was. The throughput slices of its rounds give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Throughput {
    /// Whether it all but stopped, with more threads than CPUs.
    pub collapsed: bool,
    /// Throughput of all threads together.
    pub ops_per_sec: Option<Estimate>,
    /// Each thread's part of the median throughput.
    pub ops_by_thread: Option<Vec<f64>>,
    /// Jain's index of the threads' shares, in the median slice.
    pub fairness: Option<f64>,
    /// The longest that the workers took to stop after a slice.
    pub drain_ns: Option<f64>,
    /// The raw figures.
    pub rounds: Vec<RoundFigures>,
}

/// How a contender compares with the others at its point. The verdicts give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// Whether it cannot be told from the point's best.
    pub winner: bool,
    /// The comparison with the baseline.
    pub vs_baseline: Option<Comparison>,
    /// The comparison with the point's best, which has none.
    pub vs_best: Option<Comparison>,
}

/// Why a contender was as fast as it was. Counters and the observing passes give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    /// The durations among them, as measured.
    pub achieved: Figures,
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
    #[serde(deserialize_with = "numeric_keys")]
    pub histograms: BTreeMap<String, BTreeMap<u64, u64>>,
}

/// A contender's cache-line traffic. The coherence model gives this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelFigures {
    /// The model's count of transfers. A measured result has it beside trusted counters.
    pub modelled: Option<Modelled>,
    /// The cache lines that moved in the model, busiest first.
    pub lines: Vec<CacheLine>,
}

/// Reads histograms. Under `flatten`, serde does not turn JSON's string keys back into numbers.
fn numeric_keys<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, BTreeMap<u64, u64>>, D::Error> {
    serde_json::from_value(serde_json::Value::deserialize(from)?).map_err(serde::de::Error::custom)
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
        crate::results::stats::modes(
            self.throughput.rounds.iter().filter_map(|round| round.core_distance_ns),
        )
    }
}
