//! What one slice measured, put together from its workers' reports.

use super::metering::{Metered, Stretch};
use super::observed::Observed;
use super::orders::Pass;
use super::window::{Edges, Passage};
use super::workload::Done;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One timed stretch of one contender.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slice {
    /// The contender's index among its point's entrants.
    pub contender: usize,
    pub pass: Pass,
    /// The window's actual length.
    pub window_ns: f64,
    /// What each worker completed inside the window.
    pub done: Vec<Done>,
    pub metered: Metered,
    /// The CPU time of the contender's helper thread, for each operation of the whole slice.
    pub helper_ns_per_op: f64,
    pub observed: Observed,
    /// The workload's levels afterwards.
    pub levels: BTreeMap<String, f64>,
    /// The workload's names for readers and writers.
    pub roles: Option<[String; 2]>,
    /// The time from the window's close until the last worker had stopped.
    pub drain_ns: f64,
    /// The time from the window's close until any operation ended, which is in `window_ns`.
    pub overrun_ns: f64,
    /// The time that something else took from the workers, summed over them.
    pub lost_ns: f64,
    /// On a virtual machine, the core distance just before the slice and just after it.
    pub distance_ns: [Option<f64>; 2],
    /// Whether it was longer than its contender's others, to see whether the rate had settled.
    pub is_long: bool,
}

impl Slice {
    /// The slice in which the workers made these `passages` between these `edges`. A worker that is
    /// `alone` on its CPU can tell what time it lost.
    pub(super) fn of(pass: Pass, passages: &[Passage], edges: &Edges, alone: &[bool]) -> Self {
        let stops = || passages.iter().map(|passage| passage.stopped_ns);
        let mut metered = Metered::default();
        for passage in passages {
            metered.add_worker(
                &passage.stretches,
                passage.in_window.ops,
                edges.metering_ns,
                edges.closed_ns,
            );
        }
        let lost_ns = |(passage, _): (&Passage, _)| {
            // A worker that only started inside the window had been kept from its CPU until then.
            let first = &passage.stretches[0];
            let late_ns = first.ended_ns as f64 - first.counts.wall_ns - edges.opened_ns as f64;
            late_ns.max(0.0) + passage.stretches.last().map_or(0.0, Stretch::lost_ns)
        };
        Slice {
            pass,
            window_ns: stops().min().unwrap_or(0).saturating_sub(edges.opened_ns).max(1) as f64,
            done: passages.iter().map(|passage| passage.in_window).collect(),
            metered,
            drain_ns: stops().max().unwrap_or(0).saturating_sub(edges.closed_ns) as f64,
            overrun_ns: stops().min().unwrap_or(0).saturating_sub(edges.closed_ns) as f64,
            lost_ns: passages.iter().zip(alone).filter(|(_, alone)| **alone).map(lost_ns).sum(),
            ..Slice::default()
        }
    }

    /// What all workers completed.
    pub fn total(&self) -> Done {
        let mut total = Done::default();
        self.done.iter().for_each(|&done| total += done);
        total
    }

    /// The lost time as a share of the window. Any one worker's absence can hold up all the others,
    /// so this is about the most that it can have cost.
    pub fn lost_share(&self) -> f64 {
        self.lost_ns / self.window_ns
    }

    /// The operations of all workers in a second.
    pub fn ops_per_sec(&self) -> f64 {
        self.total().ops as f64 * 1e9 / self.window_ns
    }
}
