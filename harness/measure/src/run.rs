//! Runs a plan, point by point.

use super::point::measure_point;
use super::source::Processes;
use super::summary::HostFacts;
use crate::plan::{Plan, Point};
use contend_results::input::distinct;
use contend_results::{Result, Run, Store};
use contend_round::CpuHabits;
use contend_round::Finding;
use contend_round::host::counters::CounterPlan;
use contend_round::host::doctor::Examination;
use std::time::Instant;

/// Follows a run, and can stop it.
pub trait Watcher {
    /// Round `round` of point number `point` is about to start. The first is round 0.
    /// It comes after `done_seconds` of the plan's estimate.
    fn round(&self, point: usize, label: &str, round: usize, done_seconds: f64);
    /// Whether to stop at once.
    fn interrupted(&self) -> bool;
}

/// Measures `plan` into `run`, saving it after each point. On an error, `run` holds
/// the points that were finished.
pub fn measure(plan: &Plan, run: &mut Run, store: &Store, watcher: &dyn Watcher) -> Result<()> {
    let finished = run.points().count();
    if finished >= plan.points.len() {
        return Ok(());
    } else if finished > 0 {
        run.warnings.push(format!("This run was resumed after {finished} of its points. Ratios within a point are sound, but the host may have drifted between them."));
    }
    let Examined { counters, habits, is_guest } = examine(plan, run, watcher)?;
    store.save(run)?;
    let seconds = |point: &Point| point.effort.expected_ns / 1e9;
    let mut done_seconds = plan.points[..finished].iter().map(seconds).sum::<f64>();
    for point in &plan.points[finished..] {
        let counters = counters.for_threads(point.threads());
        let host = HostFacts {
            is_guest,
            event_groups: counters.groups.len(),
            nodes: plan.topology.nodes.len(),
            events: &run.events,
            sampling: counters.sampling,
        };
        let progress = |round, spent_seconds: f64| {
            watcher.round(
                point.number,
                &point.label(),
                round,
                done_seconds + spent_seconds.min(seconds(point)),
            );
        };
        let (progress, interrupted) = (&progress, &|| watcher.interrupted());
        let began = Instant::now();
        let mut source =
            Processes { plan, point, counters, habits, progress, interrupted, began, rounds: 0 };
        let records = measure_point(point, &host, &mut source)?;
        done_seconds += seconds(point);

        run.complete = point.number + 1 == plan.points.len();
        run.add_point(records);
        store.append(run, point.entrants.len())?;
    }
    Ok(())
}

/// What the rounds must know of the host.
struct Examined {
    counters: CounterPlan,
    habits: CpuHabits,
    is_guest: bool,
}

/// Checks the host and its counters, and notes in `run` what was found.
fn examine(plan: &Plan, run: &mut Run, watcher: &dyn Watcher) -> Result<Examined> {
    let cpus = plan.cpus();
    let wants_latency = cpus.len() > 1 && !plan.quick && run.latency.is_none();
    let examination = Examination::new(plan.topology, cpus)?;
    let threads = plan.points.iter().map(Point::threads).max().unwrap_or(0);
    let probed = examination.probe(threads, &plan.events);
    run.warnings.extend(probed.findings.iter().filter_map(Finding::as_warning));
    // A resumed run has found them twice.
    run.warnings = distinct(run.warnings.drain(..));
    (run.events, run.counts_kernel) = (probed.events, Some(probed.plan.kernel));
    if wants_latency {
        run.latency = Some(examination.latency(false, &|| watcher.interrupted())?);
    }
    Ok(Examined {
        counters: probed.plan,
        habits: examination.habits,
        is_guest: examination.is_guest(),
    })
}
