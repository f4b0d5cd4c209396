//! From readings of meters to figures for a slice, and for a contender.

use super::group::Count;
use super::meter::Reading;
use crate::measure::protocol::Slice;
use crate::results::{EventNotes, Figures};
use serde::{Deserialize, Serialize};

/// With fewer scheduler ticks than this, user and system times are a guess.
const LEAST_TICKS: f64 = 20.0;
pub(super) const TASK_CLOCK_NS: &str = "task_clock_ns";
const CPU_NS: &str = "cpu_ns";
const ASLEEP_NS: &str = "asleep_ns";
const SWITCHES: &str = "context_switches";

/// The counters of all workers over one slice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rates {
    /// Counts a second; `None` if any worker's is missing.
    per_second: Figures,
    ticks: f64,
    kernel_ticks: f64,
}

impl Rates {
    /// Takes two readings of each worker. Each is divided by its own interval, since
    /// hundreds of workers cannot be read at one instant.
    pub fn between(first: &[Reading], last: &[Reading]) -> Self {
        let mut rates = Rates::default();
        for (first, last) in first.iter().zip(last) {
            let wall_ns = (last.at - first.at).as_nanos() as u64;
            let events = first.counts.iter().zip(&last.counts);
            let mut growth: Vec<_> = events
                .map(|((name, before), (_, after))| (name.as_str(), Count::growth(*before, *after)))
                .collect();
            let task_ns =
                growth.iter().find(|(name, _)| *name == TASK_CLOCK_NS).and_then(|&(_, ns)| ns);
            let mut accounts = [None; 3];
            if let Some((before, after)) = first.totals.zip(last.totals) {
                let cpu_ns = after.cpu_ns - before.cpu_ns;
                let sleeps = after.voluntary_switches - before.voluntary_switches;
                // What is neither running nor queued is asleep, or stolen by a hypervisor.
                // The task clock runs on while time is stolen.
                let asleep_ns = match sleeps > 0 || before.asleep || after.asleep {
                    true => before.queued_ns.zip(after.queued_ns).map(|(before, after)| {
                        wall_ns.saturating_sub(cpu_ns.max(task_ns.unwrap_or(0)) + (after - before))
                    }),
                    false => Some(0),
                };
                let switches = sleeps + after.involuntary_switches - before.involuntary_switches;
                accounts = [Some(cpu_ns), asleep_ns, Some(switches)];
                let ticks = after.ticks - before.ticks;
                rates.ticks += ticks as f64;
                rates.kernel_ticks +=
                    ticks.saturating_sub(after.user_ticks - before.user_ticks) as f64;
            }
            growth.extend([CPU_NS, ASLEEP_NS, SWITCHES].into_iter().zip(accounts));
            for (name, count) in growth {
                let sum = rates.per_second.entry(name.into()).or_insert(Some(0.0));
                *sum = sum.zip(count).map(|(sum, count)| sum + count as f64 * 1e9 / wall_ns as f64);
            }
        }
        rates
    }
}

/// The count called `name` over the sum of `per`, in the slices where it was whole.
/// Those must be half of the slices that tried to count it.
fn pooled(slices: &[&Slice], name: &str, per: impl Fn(&Slice) -> f64) -> Option<f64> {
    let (mut tried, mut whole, mut count, mut total) = (0, 0, 0.0, 0.0);
    for slice in slices {
        let Some(rate) = slice.counters.per_second.get(name) else { continue };
        tried += 1;
        if let Some(rate) = rate {
            whole += 1;
            count += rate * slice.window_ns / 1e9;
            total += per(slice);
        }
    }
    (2 * whole >= tried && total > 0.0).then(|| count / total)
}

/// All ticks, and those in the kernel.
fn ticks(slices: &[&Slice]) -> (f64, f64) {
    let each = slices.iter().map(|slice| &slice.counters);
    each.fold((0.0, 0.0), |sum, rates| (sum.0 + rates.ticks, sum.1 + rates.kernel_ticks))
}

/// Counts for each operation: of the standard events, of `events`, and from the accounts.
pub(crate) fn per_op(slices: &[&Slice], events: &[EventNotes]) -> Figures {
    let figure = |name: &str| pooled(slices, name, |slice| slice.total().ops as f64);
    let mut figures: Figures =
        events.iter().map(|event| (event.name.clone(), figure(&event.name))).collect();
    // Running code takes cycles and instructions. A PMU that says otherwise is a
    // hypervisor's stub.
    for name in ["cycles", "instructions", TASK_CLOCK_NS] {
        figures.insert(name.into(), figure(name).filter(|&count| count > 0.0));
    }
    let misses = figure("cache_misses").filter(|&count| count > 0.0 || figures["cycles"].is_some());
    let (all, kernel) = ticks(slices);
    let cpu_ns = figure(CPU_NS).filter(|_| all >= LEAST_TICKS);
    let rest = [
        ("cache_misses", misses),
        ("user_ns", cpu_ns.map(|ns| ns * (1.0 - kernel / all))),
        ("system_ns", cpu_ns.map(|ns| ns * kernel / all)),
        (SWITCHES, figure(SWITCHES)),
    ];
    figures.extend(rest.map(|(name, figure)| (name.into(), figure)));
    figures
}

/// How the scheduler saw the workers of some slices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    /// The share of their wall time that they ran.
    pub cpu: f64,
    /// The share that they were blocked.
    pub asleep: Option<f64>,
    /// The scheduler ticks that found them running, and those that found them in the kernel.
    pub ticks: f64,
    pub kernel_ticks: f64,
}

impl Usage {
    pub fn of(slices: &[&Slice]) -> Option<Self> {
        let share = |name| pooled(slices, name, |slice| slice.window_ns * slice.done.len() as f64);
        let (ticks, kernel_ticks) = ticks(slices);
        Some(Usage { cpu: share(CPU_NS)?, asleep: share(ASLEEP_NS), ticks, kernel_ticks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::counters::scheduler::SchedulerTotals;
    use std::time::{Duration, Instant};

    /// Two seconds of `ops` operations by one worker that ends as `last` says.
    fn slice(cycles: Count, last: SchedulerTotals) -> Slice {
        let start = Instant::now();
        let reading = |seconds, count, totals| Reading {
            at: start + Duration::from_secs(seconds),
            counts: vec![("cycles".into(), Some(count))],
            totals: Some(totals),
        };
        let first = SchedulerTotals { queued_ns: Some(0), ..SchedulerTotals::default() };
        let first = reading(0, Count { value: 0, missed_ns: 0 }, first);
        let counters = Rates::between(&[first], &[reading(2, cycles, last)]);
        Slice { counters, ..Slice::made_up(2e9, 1, 10) }
    }

    fn cycles(value: u64, missed_ns: u64) -> Slice {
        slice(Count { value, missed_ns }, SchedulerTotals::default())
    }

    #[test]
    fn multiplexed_or_dead_counters_are_unknown_not_small() {
        let each = |slices: &[&Slice]| per_op(slices, &[])["cycles"];
        assert_eq!(each(&[&cycles(1000, 0)]), Some(100.0));
        assert_eq!(each(&[&cycles(1000, 1)]), None);
        assert_eq!(each(&[&cycles(0, 0)]), None);
        assert_eq!(each(&[&cycles(1000, 0), &cycles(500, 1)]), Some(100.0));
    }

    #[test]
    fn a_few_ticks_give_no_split() {
        let with = |ticks: u64| {
            let last = SchedulerTotals {
                cpu_ns: 1000,
                ticks,
                user_ticks: ticks * 3 / 4,
                ..SchedulerTotals::default()
            };
            per_op(&[&slice(Count { value: 0, missed_ns: 0 }, last)], &[])["system_ns"]
        };
        assert_eq!((with(4), with(40)), (None, Some(25.0)));
    }

    #[test]
    fn only_a_thread_that_blocked_was_asleep() {
        let asleep = |voluntary_switches, asleep| {
            let (cpu_ns, queued_ns) = (500_000_000, Some(500_000_000));
            let last = SchedulerTotals {
                cpu_ns,
                queued_ns,
                voluntary_switches,
                asleep,
                ..SchedulerTotals::default()
            };
            Usage::of(&[&slice(Count { value: 0, missed_ns: 0 }, last)]).unwrap().asleep
        };
        assert_eq!(
            [asleep(3, false), asleep(0, true), asleep(0, false)],
            [Some(0.5), Some(0.5), Some(0.0)]
        );
    }
}
