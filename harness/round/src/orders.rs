//! What a round and each of its slices are told to do. All of it is plain data.

use crate::host::counters::CounterPlan;
use crate::host::habits::CpuHabits;
use crate::shape::Shapes;
use contend_results::{Cpu, Params};
use serde::{Deserialize, Serialize};

/// Where and with what a round runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundSetup {
    pub hwloc_xml: String,
    /// The CPU of each worker.
    pub cpus: Vec<Cpu>,
    /// How many usable CPUs the host has.
    pub host_cpus: usize,
    pub helper_cpu: Option<Cpu>,
    pub memory_node: Option<usize>,
    pub params: Params,
    pub shapes: Shapes,
    /// The load, if the loop is open.
    pub offer: Option<Offer>,
    pub counters: CounterPlan,
    pub habits: CpuHabits,
    pub seed: u64,
}

/// Requests that arrive at random, whether or not the last has finished.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Offer {
    /// Arrivals a second, at all workers together.
    pub per_sec: f64,
    /// Whether an idle worker sleeps until its next request. Otherwise it spins, which is more exact.
    pub asleep: bool,
    /// Whether workers read their CPU time whenever they start or stop being busy.
    pub times_cpu: bool,
}

/// What a slice observes. Each observation would disturb the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Pass {
    /// Counts operations, with no clock in the loop.
    #[default]
    Throughput,
    /// Times as many waits as can be timed without changing them.
    Latency,
    /// Samples what each worker is doing.
    Sampling,
    /// Counts changes of holder.
    Handoffs,
    /// Times every wait and every change of holder, whatever that costs, to find the longest wait.
    EveryWait,
    /// Runs one worker alone, so that nothing is shared and no cache line moves. Its loop is closed.
    Solo,
    /// Runs one worker alone in an open loop, to find what that loop adds to a request.
    OpenSolo,
    /// Counts this group of events, which did not fit on the PMU beside the first.
    Events(usize),
}

impl Pass {
    /// Whether only one worker runs the contender.
    pub fn is_solo(self) -> bool {
        matches!(self, Pass::Solo | Pass::OpenSolo)
    }

    /// The group of hardware events that the pass counts.
    pub fn event_group(self) -> Option<usize> {
        match self {
            Pass::Throughput => Some(0),
            Pass::Events(group) => Some(group),
            _ => None,
        }
    }
}

/// How long a slice warms up, and how long it then counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lengths {
    pub warm_ns: f64,
    pub window_ns: f64,
}

/// What a slice is to do.
#[derive(Clone, Copy, Debug)]
pub struct SliceOrders {
    pub pass: Pass,
    pub lengths: Lengths,
    /// The number of its turn in the round. Slices of one turn get the same draws.
    pub turn: usize,
}

/// How a contender fared in its latest throughput slice, which tells an observer how much it may do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Regime {
    /// The time from one operation to the next, of all workers together.
    pub ns_per_op: f64,
    /// The share of their time that the workers were on a CPU.
    pub cpu_share: f64,
}

impl Default for Regime {
    fn default() -> Self {
        Regime { ns_per_op: f64::INFINITY, cpu_share: 1.0 }
    }
}
