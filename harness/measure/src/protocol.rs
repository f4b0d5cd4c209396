//! What parent and child say to each other: one [`Orders`] on the child's standard
//! input, then a [`Message`] a line on its standard output, all as JSON.

use contend_results::{Distance, Figures, Status};
use contend_round::orders::{Lengths, Pass, RoundSetup};
use contend_round::slice::Slice;
use contend_round::{PluginFile, Tuning};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The sole argument with which a program is started again to run a round. It must then call
/// [`serve_if_round`](crate::serve_if_round), with the catalog that the plan was made from.
pub(crate) const ROUND_ARGUMENT: &str = "__round";

/// One round's work. Contenders are referred to by their index among the point's entrants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub setup: RoundSetup,
    /// CPUs where the controlling thread disturbs no worker; there may be none.
    pub spare_cpus: Vec<usize>,
    pub suite: String,
    /// The library of the user's critical section, if that is in one.
    pub section: Option<PluginFile>,
    /// How to build each contender of the script, in its order.
    pub recipes: Vec<Recipe>,
    pub script: Script,
}

/// What happens in one round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    pub seed: u64,
    /// The contenders, in the order to set them up.
    pub contenders: Vec<usize>,
    pub turns: Vec<Turn>,
    /// Whether the core distance is read after every slice.
    pub labels_distance: bool,
    /// The round ends before any turn but its first that would take it past this time.
    pub time_left_ns: Option<f64>,
}

impl Script {
    /// Whether turn `number` is taken, when the round has lasted `elapsed_ns`.
    pub fn has_time_for(&self, number: usize, elapsed_ns: f64) -> bool {
        let ends_ns = elapsed_ns + self.turns[number].length_ns();
        number == 0 || self.time_left_ns.is_none_or(|left_ns| ends_ns <= left_ns)
    }
}

/// How to build one contender.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The name of its algorithm in the suite.
    pub algorithm: String,
    pub plugin: Option<PluginFile>,
    pub tuning: Tuning,
}

/// One slice of each of some contenders, all of one pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub pass: Pass,
    pub lengths: Lengths,
    /// The contenders in their order.
    pub contenders: Vec<usize>,
    /// Whether the slices are longer than usual, to see whether rates have settled.
    pub is_long: bool,
}

impl Turn {
    /// The time of its warm-ups and windows.
    pub fn length_ns(&self) -> f64 {
        self.contenders.len() as f64 * (self.lengths.warm_ns + self.lengths.window_ns)
    }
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

/// A contender that spoiled a round.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) contender: usize,
    pub(crate) status: Status,
    pub(crate) reason: String,
}

/// What a finished round measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Round {
    /// Its place among its point's rounds, which the parent fills in.
    pub number: usize,
    /// The slices of each turn.
    pub turns: Vec<Vec<Slice>>,
    /// The greatest share that other programs took of any worker's CPU.
    pub others_share: f64,
    /// The core distance at its start.
    pub distance_ns: Option<f64>,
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

impl Round {
    /// The throughput slices of `contender`.
    pub fn throughput_of(&self, contender: usize) -> impl Iterator<Item = &Slice> + Clone {
        let slices = self.turns.iter().flatten();
        slices.filter(move |slice| slice.contender == contender && slice.pass == Pass::Throughput)
    }
}
