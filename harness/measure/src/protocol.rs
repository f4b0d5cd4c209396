//! What parent and child say to each other: one [`Orders`] on the child's standard
//! input, then an [`Message`] a line on its standard output, all as JSON.

use contend_results::{Distance, Figures};
use contend_round::orders::{Lengths, Pass, RoundSetup};
use contend_round::slice::Slice;
use contend_round::{PluginFile, Tuning};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The sole argument with which a program is started again to run a round. It must then call
/// [`serve_round`](crate::serve_round), with the catalog that the plan was made from.
pub const ROUND_ARGUMENT: &str = "__round";

/// One round's work. Contenders are referred to by their index among the point's entrants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub setup: RoundSetup,
    /// CPUs where the controlling thread disturbs no worker; there may be none.
    pub spare_cpus: Vec<usize>,
    pub suite: String,
    /// The library of the user's critical section, if that is in one.
    pub section: Option<PluginFile>,
    /// The contenders, in the order to set them up.
    pub contenders: Vec<Recipe>,
    pub turns: Vec<Turn>,
}

/// How to build one contender.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub index: usize,
    /// The name of its algorithm in the suite.
    pub algorithm: String,
    pub plugin: Option<PluginFile>,
    pub tuning: Tuning,
}

/// One slice of each contender, all of one pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub pass: Pass,
    /// Each contender in its order, with the lengths of its slice.
    pub slices: Vec<(usize, Lengths)>,
}

/// What the child tells the parent. All but the last are short, since the parent that reads them
/// may be running on a worker's CPU.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// This contender is being built; what goes wrong from now on is its fault.
    Building(usize),
    /// A slice of this contender begins, which should take so many nanoseconds.
    Running(usize, f64),
    /// The slice is overdue, but workers are still stopping.
    Alive,
    /// Nothing that follows is a contender's doing.
    Idle,
    /// The current contender broke its invariant or panicked.
    Broken(String),
    /// The round cannot go on, through no contender's fault.
    Fatal(String),
    /// The round is over, and measured this.
    Finished(Box<Round>),
}

/// What a finished round measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    /// The slices of each turn.
    pub turns: Vec<Vec<Slice>>,
    /// The contender of each throughput slice that was disturbed, and was taken again at once.
    pub retaken: Vec<usize>,
    /// Whether other programs used a worker's CPU for much of the round.
    pub disturbed: bool,
    /// The latency at each distance among the workers, just before hand-offs were timed.
    pub latency_ns: BTreeMap<Distance, f64>,
    /// How long each work parameter really took.
    pub achieved: Figures,
    /// The pace of work then, with every worker busy.
    pub busy_pace: Option<f64>,
    /// How many times that busy work takes on average, with the interrupts that fall into it.
    pub work_stretch: Option<f64>,
    /// The nodes that hold the shared state's pages, if the kernel will say.
    pub memory_nodes: Option<Vec<usize>>,
    /// Whether any memory was on another node than it should have been, or may have been.
    pub memory_misplaced: bool,
}
