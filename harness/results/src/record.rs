//! One contender at one point.

use super::distance::Distance;
use super::figures::{
    Attribution, Bounded, CacheLine, Comparison, Figures, HandoffTime, Latency, Modelled,
    OtherDistance, Percentiles, Rate, RoleFigures, RoundFigures, SetAside,
};
use super::goal::Goal;
use super::params::Params;
use super::parts::{Part, Parts};
use super::stats::modes;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::{BTreeMap, HashSet};

/// Appended to the baseline's id for the copy that `--control` measures.
pub const CONTROL_SUFFIX: &str = "+control";

/// One contender at one point. The plan gives the fields that identify it, and each of its
/// parts has one producer. In JSON, the fields of the parts are the result's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The contender's id, such as `mutex/ticket`.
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
    /// Each parameter that is not constant busy work, as typed. `params` has its mean.
    pub shapes: BTreeMap<String, String>,
    /// For each of `shapes` that names a file, a digest of the durations that it had.
    pub shape_digests: BTreeMap<String, String>,
    /// Where the figures come from.
    pub source: Source,
    /// Whether there are figures.
    pub status: Status,
    /// Why it failed or stalled.
    pub reason: Option<String>,
    /// Whether it is a yardstick rather than a choice.
    pub control: bool,
    /// How it promises less than others of its suite do, if it does.
    pub weaker_contract: Option<String>,
    /// How fast a contender was.
    #[serde(flatten)]
    pub throughput: Throughput,
    /// How a contender bore an offered rate.
    #[serde(flatten)]
    pub load: OfferedLoad,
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
    pub ops_per_sec: Option<Rate>,
    /// Each thread's part of the median throughput.
    pub ops_by_thread: Option<Vec<f64>>,
    /// Jain's index of the threads' shares, in the median slice.
    pub fairness: Option<f64>,
    /// The longest that the workers took to stop after a slice.
    pub drain_ns: Option<f64>,
    /// Whether longer slices had the same rate; `None` if that was not found out.
    pub steady: Option<bool>,
    /// Whether it was timed from a cold start, with no wait for a steady state.
    pub cold_start: bool,
    /// The warm-up before each window.
    pub warm_ns: Option<f64>,
    /// The planned length of each window.
    pub window_ns: Option<f64>,
    /// The distance between the cores in the slices that count.
    pub core_distance_ns: Option<f64>,
    /// The slices that do not count.
    pub set_aside: Option<SetAside>,
    /// How much of one CPU's time something else took from the workers, in the slices that count. If it is
    /// disturbed, this is of its worst round.
    pub lost_share: Option<f64>,
    /// How long its whole point took.
    pub point_ns: Option<f64>,
    /// Whether the host was so busy that the figures have no verdict.
    pub disturbed: bool,
    /// The figures at each further core distance that gathered enough rounds.
    pub other_distances: Vec<OtherDistance>,
    /// The figures of each round that counts.
    pub rounds: Vec<RoundFigures>,
}

/// How a contender bore an offered rate. The throughput slices of an open loop give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OfferedLoad {
    /// The requests that arrived in a second, on average. A closed loop has none.
    pub offered_per_sec: Option<f64>,
    /// Whether it could not keep up. Its queue then grows without end, so it has no latency.
    pub saturated: bool,
    /// The time from a request's arrival to its completion.
    pub latency_ns: Option<Latency>,
    /// The part of that by which an idle worker was late to start.
    pub pacer_late_ns: Option<Latency>,
}

/// How a contender compares with the others at its point. The verdicts give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// What the comparisons and the winners go by.
    pub goal: Goal,
    /// The figure that a goal other than throughput goes by, of which less is better.
    pub goal_ns: Option<Bounded>,
    /// Whether it cannot be told from the point's best.
    pub winner: bool,
    /// The comparison with the baseline.
    pub vs_baseline: Option<Comparison>,
    /// The comparison with the point's best, which has none.
    pub vs_best: Option<Comparison>,
    /// A sentence that says why it lost, if it clearly did.
    pub cause: Option<String>,
}

/// Why a contender was as fast as it was. Counters and the observing passes give this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    /// The fields whose observation changed the workload, or was disturbed.
    pub perturbed: Vec<String>,
    /// Whether any memory at its point was on another NUMA node than planned, or may have been.
    pub memory_misplaced: bool,
    /// The duration parameters, as measured.
    pub achieved: Figures,
    /// How long an operation waited.
    pub wait_ns: Option<Percentiles>,
    /// How long a socket waited for the lock: the end of a wait, since it last left the waiter's socket.
    pub socket_wait_ns: Option<Percentiles>,
    /// Readers and writers apart, in suites that have both.
    pub roles: BTreeMap<String, RoleFigures>,
    /// Where a thread's time for one operation went. The parts add up to the threads over their throughput.
    pub ns_per_op: Option<Parts>,
    /// Half the 95% interval of each part of `ns_per_op`.
    pub ns_per_op_margin: Option<Parts>,
    /// The cache-line transfers that trusted hardware events counted for each operation.
    pub transfers_per_op: Option<f64>,
    /// The same of only those between sockets, where the workers are on several and an event tells them apart.
    pub cross_socket_transfers_per_op: Option<f64>,
    /// The `bounce` of `ns_per_op` over `transfers_per_op`, if it is beyond its margin.
    pub ns_per_transfer: Option<f64>,
    /// The parts of `ns_per_op` as shares of their sum.
    pub time_share: Option<Figures>,
    /// The same of only the time on a CPU.
    pub cpu_share: Option<Figures>,
    /// How the CPUs' time divided into `user`, `system` and `idle`.
    pub cpu_use: Option<Figures>,
    /// What a server's backends were seen waiting for, as shares of their time.
    pub wait_events: BTreeMap<String, f64>,
    /// How the parts were sampled.
    pub attribution: Option<Attribution>,
    /// Changes of holder, by distance.
    pub handoffs_per_op: Option<BTreeMap<Distance, f64>>,
    /// How long hand-offs took when the next holder was already waiting.
    pub handoff_ns: BTreeMap<Distance, HandoffTime>,
    /// Counters, summed over the workers, for each operation.
    pub counters_per_op: Figures,
    /// Whether the hardware events among them left out the kernel.
    pub user_mode_only: bool,
    /// For each counter that some slices lack, the share of slices that have it. Under half give no figure.
    pub partly_counted: BTreeMap<String, f64>,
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
    /// The result has figures.
    Ok,
    /// The contender broke its invariant or crashed.
    Failed,
    /// The contender stopped making progress, or made too little to be timed.
    Stalled,
    /// The contender is not written against `Memory`, so the model cannot run it.
    Unmodelled,
    /// This is a dry run.
    #[default]
    Planned,
}

/// The part of a contender's `id` after the slash.
pub fn name_of(id: &str) -> &str {
    id.split_once('/').map_or(id, |(_, name)| name)
}

impl Record {
    /// Whether it is a change to a replayed program, such as a split lock, and no algorithm to choose.
    pub fn is_remedy(&self) -> bool {
        self.control && [":shards=", ":hold="].iter().any(|knob| self.id.contains(knob))
    }

    /// Whether it is so far behind that its figure for the goal has no precise ratio.
    pub fn is_overwhelmed(&self) -> bool {
        self.throughput.collapsed || (self.load.saturated && self.standing.goal != Goal::Throughput)
    }

    /// The time of one thread for each operation.
    pub fn thread_ns_per_op(&self) -> Option<f64> {
        let rate = self.throughput.ops_per_sec?.value();
        (rate > 0.0).then(|| 1e9 * self.threads as f64 / rate)
    }

    /// One `part` of that time, if it was measured.
    pub fn part_ns(&self, part: Part) -> Option<f64> {
        *self.observed.ns_per_op.as_ref()?.get(&part)?
    }

    /// Whether observing its `field` changed the workload, or was disturbed.
    pub fn is_perturbed(&self, field: &str) -> bool {
        self.observed.perturbed.iter().any(|other| other == field)
    }

    /// What the counter called `name` read for each operation, if it was counted and is believed.
    pub fn count_per_op(&self, name: &str) -> Option<f64> {
        *self.observed.counters_per_op.get(name)?
    }

    /// The share of its CPU time that it spent spinning, if that was sampled.
    pub fn spin_share(&self) -> Option<f64> {
        *self.observed.cpu_share.as_ref()?.get("spin")?
    }

    /// The number of CPUs that its workers ran on.
    pub fn cpu_count(&self) -> usize {
        self.cpus.iter().collect::<HashSet<_>>().len()
    }

    /// Whether it had more threads than CPUs.
    pub fn is_crowded(&self) -> bool {
        self.cpu_count() < self.cpus.len()
    }

    /// What tells the shape of parameter `name` from any other, unless it is constant.
    pub(crate) fn shape_identity(&self, name: &str) -> Option<&String> {
        self.shape_digests.get(name).or(self.shapes.get(name))
    }

    /// Whether `other` has the same suite and parameters, in the same shapes.
    pub fn has_workload_of(&self, other: &Record) -> bool {
        (self.suite(), &self.params, &self.shapes) == (other.suite(), &other.params, &other.shapes)
    }

    /// The part of the id before the slash.
    pub fn suite(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }

    /// The part of the id after the slash.
    pub fn name(&self) -> &str {
        name_of(&self.id)
    }
}

impl Throughput {
    /// Whether these figures may have a verdict: neither unsteady nor disturbed.
    pub fn is_sound(&self) -> bool {
        self.steady != Some(false) && !self.disturbed
    }

    /// The core distances that the rounds fell into, each with its number of rounds. There are several
    /// only if no one distance had rounds enough to count alone.
    pub fn distance_modes(&self) -> Vec<(f64, usize)> {
        match self.core_distance_ns {
            Some(ns) => vec![(ns, self.rounds.len())],
            None => modes(self.rounds.iter().filter_map(|round| round.core_distance_ns)),
        }
    }
}
