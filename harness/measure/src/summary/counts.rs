//! From the counters of slices to figures for a contender.

use contend_results::{Cpu, EventNotes, Figures, Observations};
use contend_round::KERNEL_NS;
use contend_round::host::counters::{
    TASK_CLOCK_NS, cross_socket_transfers_per_op, transfers_per_op,
};
use contend_round::metering::{ASLEEP_NS, CPU_NS, Metered, SWITCHES};
use contend_round::slice::Slice;

/// With fewer scheduler ticks than this, user and system times are a guess.
const LEAST_TICKS: f64 = 20.0;

/// The share of the slices that tried to count `name` in which its count was whole, if any tried.
fn whole_share(slices: &[&Slice], name: &str) -> Option<f64> {
    let tried = || slices.iter().filter_map(|slice| slice.metered.counts.get(name));
    tried().next().map(|_| tried().flatten().count() as f64 / tried().count() as f64)
}

/// The count called `name` over the sum of `per`, in the slices where it was whole.
/// Those must be half of the slices that tried to count it.
fn pooled(slices: &[&Slice], name: &str, per: fn(&Metered) -> f64) -> Option<f64> {
    let (mut sum, mut total) = (0.0, 0.0);
    for Slice { metered, .. } in slices {
        if let Some(Some(count)) = metered.counts.get(name) {
            sum += count;
            total += per(metered);
        }
    }
    (whole_share(slices, name)? >= 0.5 && total > 0.0).then(|| sum / total)
}

/// All ticks, and those in the kernel. A slice's may be a little negative, so only sums are clamped.
/// The kernel has at least the share that the workload itself timed there.
fn ticks(slices: &[&Slice]) -> (f64, f64) {
    let sum = |part: fn(&Metered) -> f64| {
        slices.iter().map(|slice| part(&slice.metered)).sum::<f64>().max(0.0)
    };
    let all = sum(|metered| metered.ticks);
    let timed_ns = sum(|metered| metered.tallies.get(KERNEL_NS).copied().unwrap_or(0.0));
    let cpu_ns = sum(|metered| metered.counts.get(CPU_NS).copied().flatten().unwrap_or(0.0));
    let timed = if cpu_ns > 0.0 { all * timed_ns / cpu_ns } else { 0.0 };
    (all, sum(|metered| metered.kernel_ticks).max(timed).min(all))
}

/// Counts for each operation: of the standard events, of `events`, and from the accounts.
pub(crate) fn per_op(slices: &[&Slice], events: &[EventNotes]) -> Figures {
    let figure = |name: &str| pooled(slices, name, |metered| metered.ops);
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

/// Adds what workers on `cpus` counted in `slices`, and the transfers that follow from it.
pub(super) fn add_counts(
    observed: &mut Observations,
    slices: &[&Slice],
    events: &[EventNotes],
    cpus: &[Cpu],
) {
    let counts = per_op(slices, events);
    // On one socket, these events could only count remote memory or another sub-NUMA cluster.
    let spans_sockets = cpus.iter().any(|cpu| cpu.socket != cpus[0].socket);
    observed.cross_socket_transfers_per_op =
        cross_socket_transfers_per_op(&counts, events).filter(|_| spans_sockets);
    observed.transfers_per_op = transfers_per_op(&counts, events);
    let partial = |name: &String| {
        Some((name.clone(), whole_share(slices, name).filter(|&share| share < 1.0)?))
    };
    observed.partly_counted = counts.keys().filter_map(partial).collect();
    observed.user_mode_only = slices.iter().any(|slice| slice.metered.user_mode_only);
    observed.counters_per_op = counts;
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
        let share = |name| pooled(slices, name, |metered| metered.wall_ns);
        let (ticks, kernel_ticks) = ticks(slices);
        Some(Usage { cpu: share(CPU_NS)?, asleep: share(ASLEEP_NS), ticks, kernel_ticks })
    }

    /// The kernel's share of the time that they ran.
    pub fn kernel_share(&self) -> f64 {
        if self.ticks > 0.0 { self.kernel_ticks / self.ticks } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slice of ten operations with one count, and so many ticks of which a quarter are the kernel's.
    fn slice(name: &str, count: Option<f64>, ticks: f64) -> Slice {
        let counts = [(name.into(), count)].into();
        let metered = Metered {
            ops: 10.0,
            wall_ns: 2e9,
            counts,
            ticks,
            kernel_ticks: ticks / 4.0,
            ..Metered::default()
        };
        Slice { metered, ..crate::made_up::slice(2e9, 1, 7) }
    }

    #[test]
    fn multiplexed_or_dead_counters_are_unknown_not_small() {
        let cycles = |count| slice("cycles", count, 0.0);
        let each = |slices: &[&Slice]| per_op(slices, &[])["cycles"];
        assert_eq!(each(&[&cycles(Some(1000.0))]), Some(100.0));
        assert_eq!(each(&[&cycles(None)]), None);
        assert_eq!(each(&[&cycles(Some(0.0))]), None);
        assert_eq!(each(&[&cycles(Some(1000.0)), &cycles(None)]), Some(100.0));
    }

    #[test]
    fn calls_that_hide_from_the_tick_are_kernel_time_all_the_same() {
        let with = |timed_ns| {
            let mut slice = slice(CPU_NS, Some(1000.0), 40.0);
            slice.metered.tallies.insert(KERNEL_NS.into(), timed_ns);
            per_op(&[&slice], &[])["system_ns"]
        };
        assert_eq!((with(100.0), with(600.0)), (Some(25.0), Some(60.0)));
    }

    #[test]
    fn a_kernel_clock_that_steps_back_under_nohz_full_costs_only_that_step() {
        let mut slices = [40.0, 40.0].map(|ticks| slice(CPU_NS, Some(1000.0), ticks));
        slices[1].metered.kernel_ticks = -2.0;
        assert_eq!(per_op(&slices.each_ref(), &[])["system_ns"].map(f64::round), Some(10.0));
    }

    #[test]
    fn a_few_ticks_give_no_split() {
        let with = |ticks| per_op(&[&slice(CPU_NS, Some(1000.0), ticks)], &[])["system_ns"];
        assert_eq!((with(4.0), with(40.0)), (None, Some(25.0)));
    }
}
