//! What parent and child say to each other: one [`Orders`] on the child's standard
//! input, then an [`Event`] a line on its standard output, all as JSON.

use crate::host::counters::{CounterPlan, Rates};
use crate::plan::catalog::Plugin;
use crate::plan::timing::{Pass, Timing};
use crate::results::{Cpu, Distance, Figures, Params};
use crate::round::observed::Observed;
use crate::round::workload::Done;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where and with what a round runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RoundSetup {
    pub hwloc_xml: String,
    /// The CPU of each worker.
    pub cpus: Vec<Cpu>,
    pub helper_cpu: Option<Cpu>,
    pub memory_node: Option<usize>,
    pub params: Params,
    pub counters: CounterPlan,
    pub seed: u64,
}

/// One round's work. Contenders are referred to by their index among the point's entrants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub round_setup: RoundSetup,
    /// CPUs where the controlling thread disturbs no worker; there may be none.
    pub spare_cpus: Vec<usize>,
    pub suite: String,
    /// The index, name and library of each contender, in the order to set them up.
    pub contenders: Vec<(usize, String, Option<Plugin>)>,
    pub timing: Timing,
    /// Each pass, and the order in which it visits the contenders.
    pub passes: Vec<(Pass, Vec<usize>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// This contender is being built; what goes wrong from now on is its fault.
    Building(usize),
    /// One of its slices begins, and likewise.
    Running(usize),
    /// The slice is overdue, but workers are still stopping.
    Alive,
    /// It ended with its invariant intact.
    Measured(Box<Slice>),
    /// Nothing that follows is a contender's doing.
    Idle,
    /// The current contender broke its invariant or panicked.
    Broken(String),
    /// The round cannot go on, through no contender's fault.
    Fatal(String),
    /// The round is over.
    Finished(Conditions),
}

/// What one slice measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub pass: Pass,
    /// The window's actual length.
    pub window_ns: f64,
    /// What each worker completed inside it.
    pub done: Vec<Done>,
    pub counters: Rates,
    pub observed: Observed,
    /// The workload's levels afterwards.
    pub levels: BTreeMap<String, f64>,
    /// The workload's names for readers and writers.
    pub roles: Option<[String; 2]>,
    /// From the order to stop until the last worker had.
    pub drain_ns: f64,
}

impl Slice {
    /// A throughput slice in which each of `threads` did `ops`, and nothing was observed.
    #[cfg(test)]
    pub fn made_up(window_ns: f64, threads: usize, ops: u64) -> Self {
        let done = vec![Done { ops, writes: 0 }; threads];
        let (counters, observed, levels) = Default::default();
        Slice {
            pass: Pass::Throughput,
            window_ns,
            done,
            counters,
            observed,
            levels,
            roles: None,
            drain_ns: 0.0,
        }
    }

    /// What all workers completed.
    pub fn total(&self) -> Done {
        let mut total = Done::default();
        self.done.iter().for_each(|&done| total += done);
        total
    }

    /// `count`, as a rate over the window.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 * 1e9 / self.window_ns
    }
}

/// What a round found out about its surroundings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub core_distance_ns: Option<f64>,
    /// The latency at each distance among the workers, just before hand-offs were timed.
    pub latency_ns: BTreeMap<Distance, f64>,
    /// How long each work parameter really took.
    pub achieved: Figures,
    /// The nodes that hold the shared state's pages, if the kernel will say.
    pub memory_nodes: Option<Vec<usize>>,
}
