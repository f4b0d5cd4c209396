//! Runs a plan, point by point and round by round.

use super::protocol::{Orders, RoundSetup};
use super::schedule::{arrange, shuffled, subseed};
use super::summary::{Setting, summarise};
use super::supervise::run_round;
use super::warnings;
use crate::error::Result;
use crate::host::counters::CounterPlan;
use crate::host::doctor::Examination;
use crate::host::finding::Finding;
use crate::plan::{Plan, Point};
use crate::results::store::Store;
use crate::results::{Record, Run};

/// Follows a run, and can stop it.
pub trait Watcher {
    /// Round `round` of point number `point` is about to start, after `done_seconds` of the plan's estimate.
    fn round(&self, point: usize, label: &str, round: usize, done_seconds: f64);
    /// A point is finished and saved.
    fn point(&self, records: &[Record], run: &Run);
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
    let counters = examine(plan, run, watcher)?;
    let standing = run.warnings.clone();
    let mut done_seconds = plan.points[..finished]
        .iter()
        .map(|point| plan.seconds_of(point, plan.rounds))
        .sum::<f64>();
    for point in &plan.points[finished..] {
        let (seed, counters) =
            (subseed(plan.seed, point.number), counters.for_threads(point.threads()));
        let mut remaining: Vec<_> = (0..point.entrants.len()).collect();
        let (mut rounds, mut failures) = (Vec::new(), Vec::new());
        while rounds.len() < plan.rounds && !remaining.is_empty() {
            watcher.round(
                point.number,
                &point.label(),
                rounds.len(),
                done_seconds + plan.seconds_of(point, rounds.len()),
            );
            let orders = plan.orders(point, &remaining, counters.clone(), seed, rounds.len())?;
            match run_round(&orders, &|| watcher.interrupted())? {
                Ok(round) => rounds.push(round),
                Err(failure) => {
                    remaining.retain(|&contender| contender != failure.contender);
                    failures.push(failure);
                }
            }
        }
        done_seconds += plan.seconds_of(point, plan.rounds);

        let first = run.results.len();
        let setting = Setting {
            nodes: plan.topology.nodes.len(),
            events: &run.events,
            sampling: counters.sampling,
        };
        let records = summarise(point, &rounds, &failures, &setting);
        run.results.extend(records);
        run.complete = point.number + 1 == plan.points.len();
        run.warnings = [standing.clone(), warnings::of_results(run)].concat();
        store.save(run)?;
        watcher.point(&run.results[first..], run);
    }
    Ok(())
}

/// Checks the host and its counters, and notes in `run` what was found.
fn examine(plan: &Plan, run: &mut Run, watcher: &dyn Watcher) -> Result<CounterPlan> {
    let cpus = plan.cpus();
    let wants_latency = cpus.len() > 1 && !plan.quick && run.latency.is_none();
    let examination = Examination::new(plan.topology, cpus)?;
    let threads = plan.points.iter().map(Point::threads).max().unwrap_or(0);
    let probed = examination.probe(threads, &plan.events);
    run.warnings.extend(probed.findings.iter().filter_map(Finding::as_warning));
    (run.events, run.counts_kernel) = (probed.events, Some(probed.plan.kernel));
    if wants_latency {
        run.latency = Some(examination.latency(false, &|| watcher.interrupted())?);
    }
    Ok(probed.plan)
}

impl Plan<'_> {
    pub(crate) fn round_setup(
        &self,
        point: &Point,
        counters: CounterPlan,
        seed: u64,
    ) -> Result<RoundSetup> {
        let hwloc_xml = self.topology.live()?.to_owned();
        let (cpus, params) = (point.cpu_choice.cpus.clone(), point.params.clone());
        Ok(RoundSetup {
            hwloc_xml,
            cpus,
            helper_cpu: point.helper_cpu,
            memory_node: point.memory_node,
            params,
            counters,
            seed,
        })
    }

    fn orders(
        &self,
        point: &Point,
        contenders: &[usize],
        counters: CounterPlan,
        point_seed: u64,
        round: usize,
    ) -> Result<Orders> {
        let seed = subseed(point_seed, round);
        let named = |index: usize| {
            let contender = point.entrants[index].contender;
            (index, contender.name.clone(), contender.plugin.clone())
        };
        let passes = point.timing.passes(round, self.quick, counters.groups.len());
        Ok(Orders {
            round_setup: self.round_setup(point, counters, seed)?,
            spare_cpus: self.spare_cpus(point),
            suite: point.suite.name.into(),
            contenders: shuffled(contenders, seed).into_iter().map(named).collect(),
            timing: point.timing,
            passes: arrange(&passes, contenders, point_seed, round),
        })
    }

    /// The given CPUs on cores that run no worker; failing that, those that run none themselves.
    fn spare_cpus(&self, point: &Point) -> Vec<usize> {
        let apart_by = |key: fn(&crate::Cpu) -> usize| -> Vec<usize> {
            let taken: std::collections::HashSet<_> =
                point.cpu_choice.cpus.iter().map(key).collect();
            self.topology
                .given_cpus()
                .iter()
                .filter(|cpu| !taken.contains(&key(cpu)))
                .map(|cpu| cpu.id)
                .collect()
        };
        Some(apart_by(|cpu| cpu.core))
            .filter(|cpus| !cpus.is_empty())
            .unwrap_or_else(|| apart_by(|cpu| cpu.id))
    }
}
