//! A worker's readings of its own meter, and what those of all workers say of a slice.
//!
//! A worker reads its meter between two operations, so one that is in a long wait reads it late.
//! Its two stretches, before and after the first reading, are weighted so that together they stand
//! for the same span as everybody else's. A prompt worker's weights are 0 and 1.
//!
//! Each worker reads its own, between two operations, just before the window and at its close, and
//! reports them with the operations that it did in between. Events are switched off while they are
//! read, so a slow reading adds nothing to them.
//!
//! - A worker that is in a long wait reads late. What it counted in that wait is estimated from its
//!   rates in the rest of the slice, so a starved thread's spinning or sleeping is not lost.
//! - A counter that was off the PMU for part of a slice is dropped for that slice, never scaled.
//!   `partly_counted` has the share of slices that are left, and under half give no figure.
//! - They include the kernel where `perf_event_paranoid` allows, and a warning says when they do
//!   not.
//! - The kernel splits user from system time by sampling at its tick. Under 20 ticks, both are n/a.
//! - Task clock includes time stolen by a hypervisor, and user and system time may not.
//! - Open perf events make each context switch a little dearer, for all contenders alike.

use super::phase::now_ns;
use crate::host::counters::{Counts, Meter};
use crate::host::scheduler::SchedulerTotals;
use contend_results::Figures;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::BTreeMap;

pub const CPU_NS: &str = "cpu_ns";
pub const ASLEEP_NS: &str = "asleep_ns";
pub const SWITCHES: &str = "context_switches";

/// The share of a worker's time that its CPU's own interrupts may take. Some kernels count that as time off the CPU.
const INTERRUPT_SHARE: f64 = 0.005;
/// What a sleeper may wait for its CPU after each wake-up, through nobody else's doing. Sapphire Rapids
/// takes 290 µs to leave C6 (Linux's `intel_idle.c`), which older kernels count as time on the run queue.
const WAKE_UP_NS: f64 = 300e3;

thread_local! {
    static METER: RefCell<Option<Meter>> = const { RefCell::new(None) };
    /// The closing reading and its time, if [`give_way`] has taken it already.
    static EARLY_READING: RefCell<Option<(u64, Counts)>> = const { RefCell::new(None) };
}

/// Makes `meter` the calling worker's.
pub(super) fn install(meter: Meter) {
    METER.set(Some(meter));
}

/// Starts the calling worker's meter on this `group` of events.
pub(super) fn start(group: Option<usize>) {
    METER.with_borrow_mut(|meter| meter.iter_mut().for_each(|meter| meter.start(group)));
}

fn read() -> Option<(u64, Counts)> {
    let ended_ns = now_ns();
    Some((ended_ns, METER.with_borrow_mut(|meter| meter.as_mut()?.stop())?))
}

/// Stops the calling worker's meter, which has run for so many `ops`.
pub(super) fn stop(ops: u64) -> Stretch {
    let (ended_ns, counts) = EARLY_READING.take().or_else(read).unwrap_or_default();
    Stretch { ended_ns, ops, counts, tallies: Vec::new() }
}

/// Lets another thread have the CPU, for a spinner that finds the slice [`draining`](crate::draining).
/// The worker's meter is stopped first, since yielding is no part of what is measured.
#[cold]
#[inline(never)]
pub fn give_way() {
    if let Some(reading) = read() {
        EARLY_READING.set(Some(reading));
    }
    std::thread::yield_now();
}

/// What a worker counted between two readings, and the operations that it did between them.
#[derive(Clone, Debug, Default)]
pub(super) struct Stretch {
    pub ended_ns: u64,
    pub ops: u64,
    pub counts: Counts,
    /// How much each of the worker's own tallies grew.
    pub tallies: Vec<(&'static str, u64)>,
}

impl Stretch {
    fn off_cpu_ns(&self) -> f64 {
        let cpu_ns = self.counts.scheduler.map_or(self.counts.wall_ns, |totals| totals.cpu_ns);
        (self.counts.wall_ns - cpu_ns).max(0.0)
    }

    /// What is neither running, queued nor stolen is asleep.
    fn asleep_ns(&self) -> Option<f64> {
        let totals = self.counts.scheduler?;
        if totals.sleeps == 0.0 {
            return Some(0.0);
        }
        let awake_ns = totals.queued_ns? + self.counts.stolen_ns().unwrap_or(0.0);
        Some((self.off_cpu_ns() - awake_ns).max(0.0))
    }

    /// The share of this stretch that its last `late_ns` stand for. A worker is most often late
    /// because it is off its CPU, so the length of one such absence is taken to have counted nothing.
    fn share_of_last(&self, late_ns: f64) -> f64 {
        let switches =
            self.counts.scheduler.map_or(0.0, |totals| totals.sleeps + totals.preemptions);
        let absence_ns = self.off_cpu_ns() / switches.max(1.0);
        ((late_ns - absence_ns) / self.counts.wall_ns.max(1.0)).clamp(0.0, 1.0)
    }

    /// The time that something else took from the worker, if it has its CPU to itself.
    pub fn lost_ns(&self) -> f64 {
        let Some(SchedulerTotals { sleeps, queued_ns, .. }) = self.counts.scheduler else {
            return 0.0;
        };
        let kept_off_ns = if sleeps == 0.0 {
            self.off_cpu_ns()
        } else {
            queued_ns.unwrap_or(0.0) + self.counts.stolen_ns().unwrap_or(0.0)
        };
        (kept_off_ns - sleeps * WAKE_UP_NS - INTERRUPT_SHARE * self.counts.wall_ns).max(0.0)
    }
}

/// The counters of all workers over one slice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metered {
    /// The operations between each worker's readings, which the counts are of.
    pub ops: f64,
    /// The wall time that the counts are of, summed over the workers.
    pub wall_ns: f64,
    /// Each count, or `None` if any worker's is missing.
    pub counts: Figures,
    /// Whether hardware events left out the kernel.
    pub user_mode_only: bool,
    /// The sum of the workers' own tallies.
    pub tallies: BTreeMap<String, f64>,
    /// The scheduler ticks that found a worker running.
    pub ticks: f64,
    /// The ticks that found it in the kernel.
    pub kernel_ticks: f64,
}

impl Metered {
    /// Adds a worker's `stretches`, as they stand for the span from `from_ns` to `until_ns`. If
    /// it has only one, its operations in the span are taken to be those `in_window`.
    pub(super) fn add_worker(
        &mut self,
        stretches: &[Stretch],
        in_window: u64,
        from_ns: u64,
        until_ns: u64,
    ) {
        match stretches {
            [only] => {
                self.ops += in_window as f64;
                let span_ns = (until_ns - from_ns) as f64;
                self.add(only, (span_ns / only.counts.wall_ns.max(1.0)).min(1.0), span_ns);
            }
            [first, second] => {
                let late_start_ns = first.ended_ns.saturating_sub(from_ns) as f64;
                let late_end_ns = second.ended_ns.saturating_sub(until_ns) as f64;
                // The operation that ended after the span stands for the one that ended the first stretch.
                self.ops += second.ops as f64;
                self.add(first, first.share_of_last(late_start_ns), late_start_ns);
                let wall_ns = (second.counts.wall_ns - late_end_ns).max(0.0);
                self.add(second, 1.0 - second.share_of_last(late_end_ns), wall_ns);
            }
            _ => unreachable!("a worker reads its meter once or twice"),
        }
    }

    /// Adds `weight` times the counts of `stretch`, for `wall_ns` of the span. What that leaves
    /// off the CPU is asleep in the same proportion as in the stretch.
    fn add(&mut self, stretch: &Stretch, weight: f64, wall_ns: f64) {
        let totals = stretch.counts.scheduler;
        let cpu_ns = totals.map(|totals| weight * totals.cpu_ns);
        let asleep_ns = stretch.asleep_ns().zip(cpu_ns).map(|(asleep_ns, cpu_ns)| {
            (wall_ns - cpu_ns).max(0.0) * asleep_ns / stretch.off_cpu_ns().max(1.0)
        });
        let switches = totals.map(|totals| weight * (totals.sleeps + totals.preemptions));
        let events = stretch.counts.events.iter();
        let events = events.map(|(name, count)| (name.as_str(), count.map(|count| weight * count)));
        for (name, count) in
            events.chain([(CPU_NS, cpu_ns), (ASLEEP_NS, asleep_ns), (SWITCHES, switches)])
        {
            let sum = self.counts.entry(name.into()).or_insert(Some(0.0));
            *sum = sum.zip(count).map(|(sum, count)| sum + count);
        }
        for &(name, count) in &stretch.tallies {
            *self.tallies.entry(name.into()).or_default() += weight * count as f64;
        }
        self.user_mode_only |= stretch.counts.user_mode_only;
        self.wall_ns += wall_ns;
        self.ticks += totals.map_or(0.0, |totals| weight * totals.ticks);
        self.kernel_ticks += totals.map_or(0.0, |totals| weight * totals.kernel_ticks);
    }
}

/// How much each tally grew between two readings of the same ones.
pub(super) fn growth(
    first: &[(&'static str, u64)],
    last: &[(&'static str, u64)],
) -> Vec<(&'static str, u64)> {
    first.iter().zip(last).map(|(&(name, first), (_, last))| (name, last - first)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: f64 = 1e6;

    /// A stretch that ends at `ended` and lasts `wall` milliseconds, with `cpu` of them running at
    /// 3 cycles a nanosecond, `queued` waiting for a CPU, and the rest in so many `sleeps`.
    fn stretch(ended: f64, [wall, cpu, queued]: [f64; 3], sleeps: f64, ops: u64) -> Stretch {
        let totals = SchedulerTotals {
            cpu_ns: cpu * MS,
            queued_ns: Some(queued * MS),
            sleeps,
            ..SchedulerTotals::default()
        };
        let events = vec![("cycles".into(), Some(3.0 * cpu * MS))];
        let counts =
            Counts { wall_ns: wall * MS, events, scheduler: Some(totals), ..Counts::default() };
        Stretch { ended_ns: (ended * MS) as u64, ops, counts, tallies: Vec::new() }
    }

    /// Operations, and milliseconds of wall time, CPU time and sleep, from 10 ms to 30 ms.
    fn metered(stretches: &[Stretch]) -> [f64; 4] {
        let mut sum = Metered::default();
        sum.add_worker(stretches, 0, 10_000_000, 30_000_000);
        let [cpu_ns, asleep_ns] = [CPU_NS, ASLEEP_NS].map(|name| sum.counts[name].unwrap());
        assert!((sum.counts["cycles"].unwrap() - 3.0 * cpu_ns).abs() < 1.0);
        [sum.ops, sum.wall_ns / MS, cpu_ns / MS, asleep_ns / MS].map(f64::round)
    }

    #[test]
    fn a_slow_reading_changes_no_count_for_each_operation() {
        let warm = stretch(10.0, [10.0, 10.0, 0.0], 0.0, 7);
        let prompt = stretch(30.0, [20.0, 20.0, 0.0], 0.0, 2000);
        let after_5_ms = stretch(30.0, [15.0, 15.0, 0.0], 0.0, 1500);
        assert_eq!(metered(&[warm.clone(), prompt]), [2000.0, 20.0, 20.0, 0.0]);
        assert_eq!(metered(&[warm, after_5_ms]), [1500.0, 15.0, 15.0, 0.0]);
    }

    #[test]
    fn a_late_worker_still_accounts_for_the_whole_span() {
        // One spins, and one sleeps, from before the span until after it. What the first did
        // before that is no part of the span.
        assert_eq!(metered(&[stretch(40.0, [40.0, 40.0, 0.0], 0.0, 900)]), [0.0, 20.0, 20.0, 0.0]);
        assert_eq!(metered(&[stretch(40.0, [40.0, 0.0, 0.0], 3.0, 0)]), [0.0, 20.0, 0.0, 20.0]);
        // This one sleeps from 5 to 20 ms, runs until 25, and sleeps until 60.
        let stretches =
            [stretch(20.0, [20.0, 5.0, 0.0], 1.0, 500), stretch(60.0, [40.0, 5.0, 0.0], 1.0, 500)];
        assert_eq!(metered(&stretches), [500.0, 20.0, 5.0, 15.0]);
    }

    #[test]
    fn only_what_others_took_is_lost() {
        let lost_us = |times, sleeps| (stretch(0.0, times, sleeps, 1).lost_ns() / 1e3).round();
        assert_eq!(
            [[10.0, 9.96, 0.0], [10.0, 9.0, 1.0]].map(|times| lost_us(times, 0.0)),
            [0.0, 950.0]
        );
        // Time that a hypervisor steals is on no run queue.
        assert_eq!(lost_us([10.0, 9.0, 0.0], 0.0), 950.0);
        // A lock's own stall is its own, and so are twenty wake-ups from the deepest idle state.
        assert_eq!([lost_us([30.0, 10.0, 0.05], 1.0), lost_us([10.0, 2.0, 5.8], 20.0)], [0.0; 2]);
        assert_eq!(lost_us([10.0, 4.0, 4.0], 2.0), 3350.0);
    }
}
