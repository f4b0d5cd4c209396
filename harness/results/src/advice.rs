//! What to use, as results store it.

use super::params::Params;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What to use for one workload and placement, over a range of thread counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    /// The suite's name.
    pub suite: String,
    /// The workload's parameters.
    pub params: Params,
    /// Each parameter that is not constant busy work, as typed.
    pub shapes: BTreeMap<String, String>,
    /// The rule that chose the CPUs.
    pub placement: String,
    /// The NUMA node that held the shared state.
    pub memory_node: Option<usize>,
    /// Each thread count that was measured in the range, in rising order.
    pub threads: Vec<usize>,
    /// The number of the point at each of `threads`.
    pub points: Vec<usize>,
    /// The id of the contender to use. There is none if the figures cannot tell.
    #[serde(rename = "use")]
    pub choice: Option<String>,
    /// The others that are as good throughout the range.
    pub ties: Vec<String>,
    /// Those that may be best, leader first. With a choice, they are that and its ties.
    pub shortlist: Vec<String>,
    /// Without a choice, those that are shown not to be best.
    pub ruled_out: Vec<String>,
    /// Without a choice, the most that the leader's ratio to the best may be below 1, if that is known.
    pub most_loss: Option<f64>,
    /// How the choice promises less than others do. The best of those then has advice of its own.
    pub caveat: Option<String>,
    /// The id of the baseline.
    pub baseline: String,
    /// The choice's ratio to the baseline: its greatest clear gain, with a CPU for each thread if it has one there, or else that at the most threads.
    pub ratio: Option<f64>,
    /// The lower end of that ratio's interval.
    pub low: Option<f64>,
    /// The upper end of that ratio's interval.
    pub high: Option<f64>,
    /// The thread count at which it has that ratio.
    pub at_threads: Option<usize>,
    /// Where the choice loses most in this workload or, failing that, in the run, if it loses badly.
    /// Failing that too, where it is furthest behind the baseline, if that is in another workload.
    pub loses: Option<Loss>,
    /// Why there is no choice, and what would give one.
    pub doubt: Option<String>,
}

/// A point at which a contender is behind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    /// The point's number.
    pub point: usize,
    /// The point's number of threads.
    pub threads: usize,
    /// The id of the best contender there, or of the baseline.
    pub to: String,
    /// The ratio to that one. There is none if it collapsed, was saturated or stalled.
    pub ratio: Option<f64>,
}
