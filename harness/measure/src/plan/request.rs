//! What the user asked for.

use contend_results::input::{ThreadCount, format_cpus, format_duration};
use contend_results::{Goal, Result, limits, refuse};
use contend_round::shape::Shapes;
use contend_round::{Placement, Topology};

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
    /// Whether the shared state's pages go to every node in turn, in place of those.
    pub interleave: bool,
    /// Parameters, each with a list of values as typed.
    pub settings: Vec<(String, String)>,
    /// Parameters whose work is given as it is, having been recorded.
    pub recorded: Shapes,
    /// The rounds at each point. Without a number, they go on until the verdicts are settled.
    pub rounds: Option<u64>,
    /// The most time for a point whose number of rounds is open. By default it grows with the point.
    pub budget_ns: Option<f64>,
    /// The most time for the whole run, which then leaves out the points that do not fit.
    pub deadline_ns: Option<f64>,
    /// The least throughput time for a contender in a round.
    pub time_ns: Option<f64>,
    /// Offered rates, in requests a second. Without any, each thread asks again as soon as it has thought.
    pub rates: Vec<f64>,
    /// What verdicts rank by.
    pub goal: Goal,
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
            interleave: false,
            settings: Vec::new(),
            recorded: Shapes::new(),
            rounds: None,
            budget_ns: None,
            deadline_ns: None,
            time_ns: None,
            rates: Vec::new(),
            goal: Goal::Throughput,
            baselines: Vec::new(),
            control: false,
            quick: false,
            seed: 1,
            events: Vec::new(),
        }
    }
}

impl Request {
    /// The least throughput time for a contender in a round.
    pub(super) fn time_ns(&self) -> f64 {
        self.time_ns.unwrap_or(if self.rounds.is_some() { 40e6 } else { 24e6 })
    }
}

/// Refuses numbers that are out of range, and nodes that `topology` lacks.
pub(super) fn check_request(topology: &Topology, request: &Request) -> Result<()> {
    if request.rounds.is_some_and(|rounds| !(1..=limits::ROUNDS).contains(&rounds)) {
        refuse!("--rounds must be from 1 to {}", limits::ROUNDS);
    }
    if request.time_ns.is_some_and(|ns| ns <= 0.0 || ns > limits::TIME_NS) {
        refuse!("--time must be above 0 and at most {}", format_duration(limits::TIME_NS));
    }
    if request.budget_ns.is_some_and(|ns| ns <= 0.0 || ns > limits::BUDGET_NS) {
        refuse!("--budget must be above 0 and at most {}", format_duration(limits::BUDGET_NS));
    }
    if request.deadline_ns.is_some_and(|ns| ns <= 0.0 || ns > 1e9 * limits::PLAN_SECONDS) {
        refuse!("--deadline must be above 0 and at most {}h", limits::PLAN_SECONDS / 3600.0);
    }
    if let Some(node) = request.memory_nodes.iter().find(|node| !topology.nodes.contains(node)) {
        refuse!(
            "NUMA node {node} does not exist, has no memory or is not allowed; the usable nodes are {}",
            format_cpus(&topology.nodes)
        );
    }
    Ok(())
}
