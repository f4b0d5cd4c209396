//! Finds the thread counts at which a curve needs another point.
//!
//! A curve's steps are 1, 2, 3, 4, 6, 8, 12, 16 and so on, with the cores of a cache and of a
//! socket. The middle step of a gap is added where nobody is within 3% of the leader at both ends,
//! or where the slope of the leader's throughput falls by 0.3 on logarithmic axes. A contender that
//! leads only between two measured counts can be missed.

use crate::plan::Point;
use contend_results::input::distinct;
use contend_results::{Field, Record};
use std::collections::{HashMap, HashSet};

/// Rates within this ratio are level, as contenders within it are the same.
const LEVEL: f64 = 0.97;
/// Throughput turns where its slope falls by this much. On logarithmic axes, perfect scaling has a
/// slope of 1, and a ceiling has 0.
const TURN: f64 = 0.3;

/// Who leads at a measured point.
struct Lead {
    /// The ids of the leader, and of those that seem level with it.
    ids: HashSet<String>,
    threads: usize,
    /// The leader's throughput.
    ops_per_sec: f64,
}

/// What is known of the curves of a plan.
#[derive(Default)]
pub(super) struct Curves {
    /// By the point's number. A point that was measured may have no leader.
    leads: HashMap<usize, Option<Lead>>,
}

impl Curves {
    /// Takes in the `records` of point `number`.
    pub fn add(&mut self, number: usize, records: &[Record]) {
        let field = Field::advisable(records, &HashSet::new());
        let lead = |leader: &Record| {
            let is_level = |one: &&&Record| {
                one.id == leader.id || field.versus(one, leader).ratio >= Some(LEVEL)
            };
            let ids = field.members().iter().filter(is_level).map(|one| one.id.clone()).collect();
            Some(Lead {
                ids,
                threads: leader.threads,
                ops_per_sec: leader.throughput.ops_per_sec?.value(),
            })
        };
        self.leads.insert(number, field.leader().and_then(lead));
    }

    /// Whether point `number` has been measured.
    fn has(&self, number: usize) -> bool {
        self.leads.contains_key(&number)
    }

    /// The numbers of those of `points` that should be measured next: the middle one of each gap
    /// across which the leader changes, or beside which throughput turns.
    pub fn refinements(&self, points: &[Point]) -> Vec<usize> {
        let mut due = Vec::new();
        for workload in points.chunk_by(|a, b| a.workload == b.workload) {
            let places = workload.iter().filter(|point| point.is_spare());
            let places = places.map(|point| (point.cpu_choice.placements[0], point.memory_node));
            for (placement, node) in distinct(places) {
                let on_curve = |point: &&Point| {
                    point.is_placed_by(placement)
                        && point.memory_node == node
                        && !point.timing.crowded
                        && (point.is_spare() || self.has(point.number))
                };
                let curve = workload.iter().filter(on_curve).map(|point| point.number);
                due.extend(self.in_gaps(&curve.collect::<Vec<_>>()));
            }
        }
        due
    }

    /// The same of one `curve`, which has the numbers of its points by thread count.
    fn in_gaps(&self, curve: &[usize]) -> Vec<usize> {
        let lead_at = |(step, number)| Some((step, self.leads.get(number)?.as_ref()?));
        let known: Vec<_> = curve.iter().enumerate().filter_map(lead_at).collect();
        let slope_to = |index: usize| {
            let ((_, from), (_, to)) = (known.get(index.checked_sub(1)?)?, known.get(index)?);
            Some(
                (to.ops_per_sec / from.ops_per_sec).ln()
                    / (to.threads as f64 / from.threads as f64).ln(),
            )
        };
        let turns = |index: usize| {
            slope_to(index)
                .zip(slope_to(index + 1))
                .is_some_and(|(before, after)| before - after > TURN)
        };
        let middle = |index: usize| {
            let [(from, before), (to, after)] = [known[index - 1], known[index]];
            let changes = before.ids.is_disjoint(&after.ids) || turns(index - 1) || turns(index);
            let untried = curve[from..to].iter().filter(|&&number| !self.has(number));
            let untried: Vec<_> = untried.copied().collect();
            untried.get(untried.len() / 2).copied().filter(|_| changes)
        };
        (1..known.len()).filter_map(middle).collect()
    }
}
