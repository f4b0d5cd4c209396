//! Compares builds or settings of a real PostgreSQL with pgbench, on throw-away clusters.

mod cluster;
mod folder;
mod lock_loop;
mod observe;
mod outcome;
mod process;
mod script;
mod values;
mod variants;
mod workload;

pub use lock_loop::{LOCK_WORKLOADS, LockCase, LockRace};
pub use script::{Script, SqlFile};
pub use variants::{ServerVariant, variants};
pub use workload::{QueryMode, SqlWorkload};

use cluster::Cluster;
use contend_measure::Watcher;
use contend_report::ProgramWarning;
use contend_results::input::distinct;
use contend_results::{
    Observations, Rate, Record, Result, RoundFigures, Run, Status, Throughput, judge,
};
use observe::{BackendSamples, CpuTimes};
use outcome::{PgbenchRun, failed_ratio};

/// The suite that its results are of.
pub const SUITE: &str = "pgbench";

/// What to compare, and how thoroughly.
pub struct Matchup {
    /// The baseline comes first.
    pub variants: Vec<ServerVariant>,
    pub workload: SqlWorkload,
    pub clients: Vec<usize>,
    pub rounds: usize,
    /// The length of one run of pgbench.
    pub seconds: u64,
}

/// The servers of an experiment. They are stopped and removed when this is dropped.
pub struct Servers<'a> {
    experiment: &'a Matchup,
    clusters: Vec<Cluster<'a>>,
    watcher: &'a dyn Watcher,
}

/// Rounds that also get a run of their own under the profiler.
fn observed(round: usize) -> bool {
    round.is_multiple_of(4)
}

impl Matchup {
    /// How long the first `rounds` rounds at one client count take, with a warm-up.
    fn seconds_of(&self, rounds: usize) -> f64 {
        let runs = 1 + rounds + (0..rounds).filter(|&round| observed(round)).count();
        (runs * self.variants.len()) as f64 * (self.seconds as f64 + 0.1)
    }

    pub fn estimated_seconds(&self) -> f64 {
        self.clients.len() as f64 * self.seconds_of(self.rounds)
    }

    /// Makes, starts and loads a cluster for each variant, and tries the workload on it.
    pub fn start<'a>(&'a self, watcher: &'a dyn Watcher) -> Result<Servers<'a>> {
        // pgbench needs a descriptor for each client, and inherits the limit.
        contend_round::raise_descriptor_limit();
        let start = |variant| {
            let cluster =
                Cluster::start(variant, self.clients.iter().copied().max().unwrap_or(1), watcher)?;
            self.workload.load(&cluster)?;
            Ok(cluster)
        };
        Ok(Servers {
            experiment: self,
            clusters: self.variants.iter().map(start).collect::<Result<_>>()?,
            watcher,
        })
    }
}

/// What a reader must know of the `outcomes` of `variant` with so many `clients`, in runs of `run_seconds`.
fn warnings(
    variant: &ServerVariant,
    clients: usize,
    outcomes: &[PgbenchRun],
    run_seconds: u64,
) -> impl Iterator<Item = ProgramWarning> {
    let failed = (failed_ratio(outcomes).filter(|&share| share > 0.0)).map(|share| {
        ProgramWarning::FailedTransactions { variant: variant.name.clone(), clients, share }
    });
    let seconds = outcomes.iter().map(|outcome| outcome.connecting_seconds).fold(0.0, f64::max);
    let connecting =
        (seconds > 0.25 * run_seconds as f64).then(|| ProgramWarning::SlowConnecting {
            variant: variant.name.clone(),
            clients,
            seconds,
            run_seconds,
        });
    failed.into_iter().chain(connecting)
}

impl Servers<'_> {
    /// A warning for each module that a setting implies and a build lacks.
    pub fn warnings(&self) -> Vec<String> {
        let absent = distinct(self.clusters.iter().flat_map(|cluster| &cluster.absent_modules));
        let warning = |module| {
            format!(
                "There is no module '{module}' to preload, so its settings are only variables that SQL can read. Check the spelling."
            )
        };
        absent.into_iter().map(warning).collect()
    }

    /// Measures into `run`, and has it saved after each client count.
    pub fn measure(&self, run: &mut Run, save: impl Fn(&Run) -> Result<()>) -> Result<()> {
        let Matchup { clients, .. } = self.experiment;
        let mut said = Vec::new();
        for (point, &count) in clients.iter().enumerate() {
            let records = self.point(point, count, run, &mut said)?;
            run.results.extend(records);
            run.complete = point + 1 == clients.len();
            save(run)?;
        }
        Ok(())
    }

    /// Measures one client count. The profiler's warnings that have been `said` are not said again.
    fn point(
        &self,
        point: usize,
        clients: usize,
        run: &mut Run,
        said: &mut Vec<ProgramWarning>,
    ) -> Result<Vec<Record>> {
        let Matchup { variants, workload, rounds, seconds, .. } = self.experiment;
        let threads = clients.min(run.host.allowed_cpus.len());
        let bench = |cluster| workload.command(cluster, clients, threads, *seconds);
        let mut seen: Vec<(Vec<PgbenchRun>, CpuTimes, BackendSamples)> =
            variants.iter().map(|_| Default::default()).collect();
        let mut order: Vec<_> = (0..variants.len()).collect();
        let mut rng = fastrand::Rng::with_seed(run.seed ^ point as u64);
        for round in 0..*rounds {
            let done = point as f64 * self.experiment.seconds_of(*rounds)
                + if round == 0 { 0.0 } else { self.experiment.seconds_of(round) };
            let place = format!("[{}/{}]", point + 1, self.experiment.clients.len());
            let label = format!("{place} {SUITE}, {clients} clients, round {}", round + 1);
            self.watcher.visit(&label, self.experiment.estimated_seconds() - done);
            self.watcher.round();
            // ABC, then CBA, so that a steady drift favours nobody.
            if round % 2 == 0 {
                rng.shuffle(&mut order)
            } else {
                order.reverse()
            }
            for &index in &order {
                let (cluster, (outcomes, cpu, observations)) =
                    (&self.clusters[index], &mut seen[index]);
                if round == 0 {
                    cluster.run(bench(cluster), || ())?;
                }
                outcomes.push(PgbenchRun::parse(
                    &cpu.during(&run.host.allowed_cpus, || cluster.run(bench(cluster), || ()))?,
                )?);
                if observed(round) {
                    observations.add(cluster, bench(cluster), *seconds)?;
                }
                workload.settle(cluster)?;
            }
        }

        let mut records = Vec::new();
        for (variant, (outcomes, cpu, observations)) in variants.iter().zip(seen) {
            let rates: Vec<_> = outcomes.iter().map(|outcome| outcome.tps).collect();
            run.warnings
                .extend(warnings(variant, clients, &outcomes, *seconds).map(|one| one.to_string()));
            let round = |&rate: &f64| RoundFigures {
                ops_per_sec: rate,
                slices: vec![rate],
                ..RoundFigures::default()
            };
            let rounds: Vec<_> = rates.iter().map(round).collect();
            records.push(Record {
                id: format!("{SUITE}/{}", variant.name),
                point,
                threads: clients,
                placement: "unpinned".into(),
                cpus: run.host.allowed_cpus.clone(),
                params: workload.params(*seconds),
                status: Status::Ok,
                control: variant.control,
                throughput: Throughput {
                    ops_per_sec: Rate::of(&rounds),
                    rounds,
                    ..Default::default()
                },

                observed: Observations {
                    metrics: [("failed_ratio".into(), failed_ratio(&outcomes))].into(),
                    cpu_use: cpu.shares(),
                    cpu_share: observations.cpu_share(),
                    wait_events: observations.wait_events(),
                    ..Default::default()
                },

                ..Record::default()
            });
            for warning in observations.warnings {
                if !said.iter().any(|known| warning.repeats(known)) {
                    run.warnings.push(warning.to_string());
                    said.push(warning);
                }
            }
        }
        judge(&mut records);
        Ok(records)
    }
}
