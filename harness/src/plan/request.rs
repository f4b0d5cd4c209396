//! What the user asked for.

use crate::error::{Result, refuse};
use crate::host::topology::{Placement, Topology};
use crate::input::{ThreadCount, format_cpus, format_duration};
use crate::limits;

/// What the user asked for. An empty list leaves the choice to the planner.
#[derive(Clone, Debug)]
pub struct Request {
    /// Suites and contenders: `mutex`, `mutex/*`, `mutex/mcs`.
    pub selectors: Vec<String>,
    /// Whether a suite's name selects all of it.
    pub all: bool,
    /// Thread counts.
    pub threads: Vec<ThreadCount>,
    /// Rules for choosing CPUs.
    pub placements: Vec<Placement>,
    /// CPUs to use in this order, instead of a placement.
    pub cpus: Vec<usize>,
    /// NUMA nodes to hold the shared state.
    pub memory_nodes: Vec<usize>,
    /// Parameters, each with a list of values as typed.
    pub settings: Vec<(String, String)>,
    /// Rounds at each point.
    pub rounds: u64,
    /// The least throughput time for a contender in a round.
    pub time_ns: f64,
    /// Baselines, at most one a suite.
    pub baselines: Vec<String>,
    /// Whether to measure each baseline twice.
    pub control: bool,
    /// Whether to run only the throughput pass.
    pub quick: bool,
    /// The seed of all orders and random choices.
    pub seed: u64,
    /// Further perf events to count, as `perf` spells them.
    pub events: Vec<String>,
}

impl Default for Request {
    fn default() -> Self {
        Request {
            selectors: Vec::new(),
            all: false,
            threads: Vec::new(),
            placements: Vec::new(),
            cpus: Vec::new(),
            memory_nodes: Vec::new(),
            settings: Vec::new(),
            rounds: 10,
            time_ns: 40e6,
            baselines: Vec::new(),
            control: false,
            quick: false,
            seed: 1,
            events: Vec::new(),
        }
    }
}

pub(super) fn check_request(topology: &Topology, request: &Request) -> Result<()> {
    if !(1..=limits::ROUNDS).contains(&request.rounds) {
        refuse!("--rounds must be from 1 to {}", limits::ROUNDS);
    }
    if request.time_ns <= 0.0 || request.time_ns > limits::TIME_NS {
        refuse!("--time must be above 0 and at most {}", format_duration(limits::TIME_NS));
    }
    if let Some(node) = request.memory_nodes.iter().find(|node| !topology.nodes.contains(node)) {
        refuse!(
            "NUMA node {node} does not exist or is not allowed; the usable nodes are {}",
            format_cpus(&topology.nodes)
        );
    }
    Ok(())
}
