//! Runs a plan on this host.

use super::agenda::Agenda;
use super::source::{Processes, RoundSource};
use crate::plan::{Plan, Point};
use contend_results::input::distinct;
use contend_results::{Error, Result, Run, Store};
use contend_round::CpuHabits;
use contend_round::Finding;
use contend_round::host::counters::CounterPlan;
use contend_round::host::doctor::Examination;
use std::time::Duration;

/// Follows a run, and can stop it.
pub trait Watcher {
    /// A visit of the point with this label begins. The run has about so many seconds left at most.
    fn visit(&self, _label: &str, _left_seconds: f64) {}
    /// A round of that visit is about to start.
    fn round(&self) {}
    /// Whether to stop at once.
    fn interrupted(&self) -> bool;
}

/// Measures `plan` into `run`, saving it after each visit of a point. If its deadline comes, or on an
/// error, `run` holds the results of the visits that were finished.
pub fn measure(plan: &Plan, run: &mut Run, store: &Store, watcher: &dyn Watcher) -> Result<()> {
    let finished = run.points().count();
    if run.complete {
        return Ok(());
    } else if finished > 0 {
        run.warnings.push(format!("This run was resumed after {finished} of its points. Ratios within a point are sound, but the host may have drifted between them."));
    }
    // A visit ends in time by itself, unless a contender hangs or its slices are far longer than planned.
    let stops = || watcher.interrupted() || plan.is_overdue();
    let outcome = examine(plan, run, &stops).and_then(|Examined { counters, habits, is_guest }| {
        store.save(run)?;
        let mut source = Processes {
            plan,
            counters,
            habits,
            is_guest,
            events: run.events.clone(),
            progress: &|| watcher.round(),
            interrupted: &stops,
            stretches: Default::default(),
            uncharged: Duration::ZERO,
        };
        measure_from(&mut source, plan, run, watcher, |run, point| store.append(run, point))
    });
    match outcome {
        Err(Error::Interrupted) if !watcher.interrupted() => {
            let is_whole = plan.unmeasured(run).next().is_none();
            run.complete = is_whole;
        }
        outcome => outcome?,
    }
    store.save(run)
}

/// Measures what `run` lacks of `plan` with the rounds of `source`. After each visit, `save` gets
/// the run and the number of the point.
pub fn measure_from(
    source: &mut dyn RoundSource,
    plan: &Plan,
    run: &mut Run,
    watcher: &dyn Watcher,
    save: impl Fn(&Run, usize) -> Result<()>,
) -> Result<()> {
    run.left_out = plan.unmeasured(run).map(Point::left_out).collect();
    let (mut agenda, mut begun) = (Agenda::new(plan, run), run.points().count());
    while let Some(visit) = agenda.next(source.elapsed_ns()) {
        let point = visit.point;
        let place = if visit.is_repeat() {
            "again".into()
        } else {
            begun += 1;
            format!("{begun}/{}", begun + run.left_out.len() - usize::from(point.is_planned))
        };
        let left_ns = agenda.left_ns(&visit, source.elapsed_ns());
        watcher.visit(&format!("[{place}] {}", point.label()), left_ns / 1e9);
        agenda.make(visit, source, run)?;
        save(run, point.number)?;
    }
    run.complete = run.left_out.is_empty();
    Ok(())
}

/// What the rounds must know of the host.
struct Examined {
    counters: CounterPlan,
    habits: CpuHabits,
    is_guest: bool,
}

/// Checks the host and its counters, and notes in `run` what was found.
fn examine(plan: &Plan, run: &mut Run, stops: &dyn Fn() -> bool) -> Result<Examined> {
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
        run.latency = Some(examination.latency(false, stops)?);
    }
    Ok(Examined {
        counters: probed.plan,
        habits: examination.habits,
        is_guest: examination.is_guest(),
    })
}
