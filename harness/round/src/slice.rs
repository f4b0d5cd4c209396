//! What one slice measured, put together from its workers' reports.

use super::metering::Metered;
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
    /// Whether something else took enough of a worker's CPU to matter.
    pub disturbed: bool,
    /// The core distance just before the slice and just after it.
    pub distance_ns: [Option<f64>; 2],
    /// How the rate moved, in a pilot.
    pub trace: Trace,
}

/// A pilot's window, bin by bin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// The operations of all workers in each bin, and its length in nanoseconds.
    pub bins: Vec<(u64, f64)>,
    /// The longest time in which some worker completed nothing, in whole bins.
    pub longest_absence_ns: f64,
}

impl Trace {
    fn of(passages: &[Passage], edges: &Edges) -> Self {
        let ends = edges.bins_ns.iter().skip(1).chain([&edges.closed_ns]);
        let lengths = edges.bins_ns.iter().zip(ends).map(|(start, end)| (end - start) as f64);
        let mut trace =
            Trace { bins: lengths.map(|ns| (0, ns)).collect(), longest_absence_ns: 0.0 };
        for passage in passages {
            let mut absence_ns = 0.0;
            for (bin, (all_ops, bin_ns)) in trace.bins.iter_mut().enumerate() {
                let ops = passage.by_bin.get(bin).copied().unwrap_or(0);
                *all_ops += ops;
                absence_ns = if ops == 0 { absence_ns + *bin_ns } else { 0.0 };
                trace.longest_absence_ns = trace.longest_absence_ns.max(absence_ns);
            }
        }
        trace
    }
}

impl Slice {
    /// The slice in which the workers made these `passages` between these `edges`. A worker that is
    /// `alone` on its CPU can tell whether it was disturbed.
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
        let was_disturbed = |(passage, &alone): (&Passage, &bool)| {
            // A worker that only started inside the window had been kept from its CPU until then.
            let first = &passage.stretches[0];
            let started_late =
                first.ended_ns as f64 - first.counts.wall_ns > edges.opened_ns as f64;
            alone
                && (started_late
                    || passage.stretches.last().is_some_and(|last| last.was_disturbed()))
        };
        Slice {
            pass,
            window_ns: stops().min().unwrap_or(0).saturating_sub(edges.opened_ns).max(1) as f64,
            done: passages.iter().map(|passage| passage.in_window).collect(),
            metered,
            drain_ns: stops().max().unwrap_or(0).saturating_sub(edges.closed_ns) as f64,
            disturbed: passages.iter().zip(alone).any(was_disturbed),
            trace: if pass == Pass::Pilot { Trace::of(passages, edges) } else { Trace::default() },
            ..Slice::default()
        }
    }

    /// What all workers completed.
    pub fn total(&self) -> Done {
        let mut total = Done::default();
        self.done.iter().for_each(|&done| total += done);
        total
    }

    /// The operations of all workers in a second.
    pub fn ops_per_sec(&self) -> f64 {
        self.total().ops as f64 * 1e9 / self.window_ns
    }
}
