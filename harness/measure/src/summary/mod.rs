//! Turns the slices of a point into its results.

mod accounting;
mod causes;
mod costs;
mod counts;
mod metrics;
mod perturbation;
mod series;
#[cfg(test)]
mod tests;
mod throughput;
mod work;

pub(super) use counts::per_op;
pub(super) use throughput::{Measured, verdicts};

use super::counted::Counted;
use super::protocol::Round;
use contend_results::{EventNotes, Method, Record, Status};
use contend_round::orders::Pass;
use perturbation::Passes;
use series::Series;

/// What measuring a point needs to know of the host.
#[derive(Default)]
pub struct HostFacts<'a> {
    /// How many NUMA nodes the host has.
    pub nodes: usize,
    /// Whether it is a virtual machine.
    pub is_guest: bool,
    pub events: &'a [EventNotes],
    /// How many turns on the PMU those take.
    pub event_groups: usize,
    pub sampling: Option<Method>,
}

/// The results of a point, in the order of its entrants. Its verdicts may spend `error_share`.
pub(super) fn summarise(
    measured: &Measured,
    counted: &Counted,
    error_share: f64,
    host: &HostFacts,
) -> Vec<Record> {
    let mut records = verdicts(measured, counted, error_share);
    throughput::add_other_distances(&mut records, measured, counted);
    for (index, record) in records.iter_mut().enumerate() {
        if host.nodes > 1 && !counted.all.is_empty() {
            if !record.params.is_interleaved() {
                record.memory_node = observed_node(counted.all);
            }
            record.observed.memory_misplaced =
                counted.all.iter().any(|round| round.memory_misplaced);
        }
        if record.status != Status::Ok {
            continue;
        }
        let series = |pass| Series::new(counted, index, pass);
        let passes = Passes {
            throughput: series(Pass::Throughput),
            latency: series(Pass::Latency),
            handoffs: series(Pass::Handoffs),
            every_wait: series(Pass::EveryWait),
            sampling: series(Pass::Sampling),
            solo: series(Pass::Solo),
            open_solo: series(if record.threads > 1 { Pass::OpenSolo } else { Pass::Throughput }),
        };
        metrics::add_metrics(record, measured.point, &passes.throughput, &passes.handoffs);
        causes::add_waits(record, &passes.throughput, &passes.latency, &passes.every_wait);
        let events = (1..host.event_groups).map(|group| series(Pass::Events(group)));
        let counting: Vec<_> = events
            .flat_map(|series| series.all().collect::<Vec<_>>())
            .chain(passes.throughput.all())
            .collect();
        counts::add_counts(&mut record.observed, &counting, host.events, measured.point.cpus());
        if let Some(offer) = measured.point.offer {
            causes::add_latency(record, offer, &passes.throughput);
        }
        causes::add_cpu_use(record, &passes.throughput);
        causes::add_handoff_counts(record, &passes.handoffs);
        // With more threads than CPUs, a hand-off's time is the scheduler's.
        if !measured.point.timing.crowded {
            causes::add_handoff_times(record, &passes.every_wait);
        }
        // A collapsed rate differs tenfold from slice to slice, whatever observes it.
        if !record.throughput.collapsed {
            record.observed.perturbed = passes.perturbed(&record.observed);
        }
        if let Some(method) = host.sampling {
            accounting::add_parts(record, measured.point, &passes, method);
        }
    }
    causes::distrust_zeros(&mut records, host.events);
    records
}

/// The one node that held the shared state in every round, if there was one.
fn observed_node(rounds: &[Round]) -> Option<usize> {
    let mut seen = rounds.iter().map(|round| round.memory_nodes.as_deref());
    match seen.next()?? {
        first @ &[node] if seen.all(|nodes| nodes == Some(first)) => Some(node),
        _ => None,
    }
}
