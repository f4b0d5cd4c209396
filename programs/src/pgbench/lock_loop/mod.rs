//! Compares the spinlocks or the LWLocks of builds of PostgreSQL, which pinned backends take in a loop.
//!
//! Builds alternate in short slices, as contenders do in a run. Every round restarts their servers,
//! since a process has luck of its own in where its code and its memory lie.

mod board;
mod extension;

use super::SUITE;
use super::cluster::Cluster;
use super::process::Process;
use super::variants::{PRELOAD, ServerVariant};
use board::Board;
use contend_measure::Watcher;
use contend_results::{
    Error, Params, Rate, Record, Result, RoundFigures, Run, Status, Value, judge,
};
use contend_round::shape::Shape;
use contend_round::{Calibration, Draws};
use extension::{LIBRARY, Toolchain};
use std::time::{Duration, Instant};

/// The workloads' names, in the order of the extension's kinds of lock.
pub const LOCK_WORKLOADS: [&str; 3] = ["s_lock", "lwlock", "lwlock-shared"];
/// The time before a window and the window's, with a CPU for each backend and without.
const LENGTHS_MS: [[u64; 2]; 2] = [[2, 8], [40, 60]];
/// The longest wait for backends to connect, or to leave a slice.
const PATIENCE: Duration = Duration::from_secs(60);

/// One point: what the backends do, and where.
pub struct LockCase {
    pub hold: Shape,
    pub think: Shape,
    /// The CPU of each backend.
    pub cpus: Vec<usize>,
}

/// What to compare, and how thoroughly.
pub struct LockRace {
    /// The baseline comes first.
    pub variants: Vec<ServerVariant>,
    /// An index into [`LOCK_WORKLOADS`].
    pub kind: usize,
    pub cases: Vec<LockCase>,
    pub rounds: usize,
    /// The time for which each variant is counted in a round.
    pub time_ns: f64,
}

/// One server's backends, for one round. The fields are dropped in order.
struct Backends<'a, 'b> {
    clients: Process,
    board: Board,
    cluster: &'b Cluster<'a>,
}

impl LockCase {
    /// The time before each window, and the window's.
    fn lengths(&self) -> [Duration; 2] {
        let is_crowded = contend_results::input::distinct(&self.cpus).len() < self.cpus.len();
        let [warm, window] = LENGTHS_MS[usize::from(is_crowded)].map(Duration::from_millis);
        let one_each = Duration::from_nanos(
            (self.cpus.len() as f64 * self.hold.mean_ns() + self.think.mean_ns()) as u64,
        );
        [warm.max(one_each), window.max(20 * one_each)]
    }

    /// The steps of its holds and thinks, for a round with this `seed`.
    fn steps(&self, seed: u64) -> Vec<[u64; 2]> {
        let calibration = Calibration::measure(2e6, 1.0);
        let draws = [(&self.hold, seed), (&self.think, !seed)]
            .map(|(shape, seed)| Draws::new(shape, seed, calibration));
        let count = Draws::count(&self.hold).max(Draws::count(&self.think));
        (0..count)
            .map(|position| draws.each_ref().map(|draws| draws.at(position).steps()))
            .collect()
    }
}

impl Backends<'_, '_> {
    /// Waits until the board `is_ready`.
    fn await_board(&mut self, is_ready: fn(&Board) -> bool) -> Result<()> {
        let start = Instant::now();
        while !is_ready(&self.board) {
            if self.cluster.check(&mut self.clients)?.is_some() || start.elapsed() > PATIENCE {
                return Err(Error::Host(format!(
                    "its backends stalled for {} s",
                    start.elapsed().as_secs()
                )));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    /// Takes one slice of these `lengths`, and gives its operations and its nanoseconds.
    fn slice(&mut self, seed: u32, [warm, window]: [Duration; 2]) -> Result<(f64, f64)> {
        self.board.open(seed);
        std::thread::sleep(warm);
        let (before, began) = (self.board.operations(), Instant::now());
        std::thread::sleep(window);
        let (after, took) = (self.board.operations(), began.elapsed());
        self.board.close();
        self.await_board(Board::is_finished)?;
        self.board.fault().map_or(Ok(((after - before) as f64, took.as_nanos() as f64)), |fault| {
            Err(Error::Host(fault.into()))
        })
    }
}

impl LockRace {
    /// The slices that a variant has in a round of `case`.
    fn turns(&self, case: &LockCase) -> usize {
        ((self.time_ns / case.lengths()[1].as_nanos() as f64).ceil() as usize).next_multiple_of(2)
    }

    fn round_seconds(&self, case: &LockCase) -> f64 {
        /// A guess at restarting a server, and at connecting each backend.
        const START_SECONDS: [f64; 2] = [0.1, 0.003];
        let slices =
            self.turns(case) as f64 * case.lengths().iter().sum::<Duration>().as_secs_f64();
        self.variants.len() as f64
            * (slices + START_SECONDS[0] + START_SECONDS[1] * case.cpus.len() as f64)
    }

    pub fn estimated_seconds(&self) -> f64 {
        self.cases.iter().map(|case| self.rounds as f64 * self.round_seconds(case)).sum()
    }

    /// Makes a cluster for each variant, and builds the extension for it.
    pub fn start<'a>(&'a self, watcher: &'a dyn Watcher) -> Result<Vec<Cluster<'a>>> {
        contend_round::raise_descriptor_limit();
        let toolchains = self
            .variants
            .iter()
            .map(|variant| Toolchain::of(&variant.programs))
            .collect::<Result<Vec<_>>>()?;
        let most = self.cases.iter().map(|case| case.cpus.len()).max().unwrap_or(1);
        let start = |(variant, toolchain): (&'a ServerVariant, Toolchain)| {
            let mut cluster = Cluster::start(variant, most, watcher)?;
            toolchain.build(&cluster)?;
            let libraries: Vec<_> =
                cluster.libraries().into_iter().chain([LIBRARY.into()]).collect();
            cluster.overrides = vec![
                (PRELOAD, libraries.join(",")),
                ("fsync", "off".into()),
                ("autovacuum", "off".into()),
                ("statement_timeout", "0".into()),
            ];
            cluster.restart()?;
            cluster.sql(&format!(
                "CREATE FUNCTION contend_loop() RETURNS void AS '{LIBRARY}' LANGUAGE C"
            ))?;
            Ok(cluster)
        };
        self.variants.iter().zip(toolchains).map(start).collect()
    }

    /// Restarts `cluster`, and has its backends wait for slices of `case` with these `steps`.
    fn connect<'a, 'b>(
        &self,
        cluster: &'b mut Cluster<'a>,
        case: &LockCase,
        steps: &[[u64; 2]],
    ) -> Result<Backends<'a, 'b>> {
        cluster.restart()?;
        let board =
            Board::create(&cluster.write("board", &[])?, self.kind as u32, &case.cpus, steps);
        let board = board.map_err(|error| {
            Error::Host(format!("cannot share a file with the server: {error}"))
        })?;
        let mut pgbench = cluster.client("pgbench");
        pgbench.arg("--file").arg(cluster.write("loop.sql", b"SELECT contend_loop();\n")?);
        pgbench.args([
            "--no-vacuum",
            "--transactions=1",
            &format!("--client={}", case.cpus.len()),
            "postgres",
        ]);
        let mut backends = Backends { clients: Process::start(pgbench)?, board, cluster };
        backends.await_board(Board::have_all_arrived).map(|()| backends)
    }

    /// Adds one round of `case` to the `records` that are still ok. One whose server or lock fails gets the reason.
    fn round(
        &self,
        clusters: &mut [Cluster],
        case: &LockCase,
        records: &mut [Record],
        rng: &mut fastrand::Rng,
    ) -> Result<()> {
        let (steps, lengths) = (case.steps(rng.u64(..)), case.lengths());
        let mut running: Vec<_> = clusters
            .iter_mut()
            .zip(records)
            .filter(|(_, record)| record.status == Status::Ok)
            .collect();
        rng.shuffle(&mut running);
        let mut running: Vec<_> = running
            .into_iter()
            .map(|(cluster, record)| (self.connect(cluster, case, &steps), record, Vec::new()))
            .collect();
        for _ in 0..self.turns(case) {
            let seed = rng.u32(..);
            for (backends, _, slices) in &mut running {
                match backends.as_mut().map(|backends| backends.slice(seed, lengths)) {
                    Ok(Ok(slice)) => slices.push(slice),
                    Ok(Err(error)) => *backends = Err(error),
                    Err(_) => {}
                }
            }
            // ABC, then CBA, so that a steady drift favours nobody.
            running.reverse();
        }
        for (backends, record, slices) in running {
            let (operations, ns) =
                slices.iter().fold((0.0, 0.0), |sums, slice| (sums.0 + slice.0, sums.1 + slice.1));
            match backends {
                Ok(_) => record.throughput.rounds.push(RoundFigures {
                    number: Some(record.throughput.rounds.len()),
                    ops_per_sec: 1e9 * operations / ns,
                    slices: slices.iter().map(|(operations, ns)| 1e9 * operations / ns).collect(),
                    timed_ns: Some(ns),
                    ..RoundFigures::default()
                }),
                Err(Error::Host(reason)) => {
                    (record.status, record.reason, record.throughput.rounds) =
                        (Status::Failed, Some(reason), Vec::new())
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn blank_record(&self, point: usize, case: &LockCase, variant: &ServerVariant) -> Record {
        let work = [("hold", &case.hold), ("think", &case.think)];
        let means = work.map(|(name, shape)| (name.into(), Value::Number(shape.mean_ns())));
        let varied = work.iter().filter(|(_, shape)| !shape.is_constant());
        Record {
            id: format!("{SUITE}/{}", variant.name),
            point,
            threads: case.cpus.len(),
            placement: "compact".into(),
            cpus: case.cpus.clone(),
            params: Params(
                means
                    .into_iter()
                    .chain([("workload".into(), Value::Word(LOCK_WORKLOADS[self.kind].into()))])
                    .collect(),
            ),
            shapes: varied
                .clone()
                .map(|(name, shape)| (name.to_string(), shape.text().into()))
                .collect(),
            shape_digests: varied
                .filter_map(|(name, shape)| Some((name.to_string(), shape.digest()?)))
                .collect(),
            status: Status::Ok,
            control: variant.control,
            ..Record::default()
        }
    }

    /// Measures `clusters` into `run`, and has that saved after each point.
    pub fn measure(
        &self,
        clusters: &mut [Cluster],
        run: &mut Run,
        watcher: &dyn Watcher,
        save: impl Fn(&Run) -> Result<()>,
    ) -> Result<()> {
        let (mut rng, mut left_seconds) =
            (fastrand::Rng::with_seed(run.seed), self.estimated_seconds());
        for (point, case) in self.cases.iter().enumerate() {
            let mut records: Vec<_> = self
                .variants
                .iter()
                .map(|variant| self.blank_record(point, case, variant))
                .collect();
            let label = format!(
                "[{}/{}] {}, {} backends",
                point + 1,
                self.cases.len(),
                LOCK_WORKLOADS[self.kind],
                case.cpus.len()
            );
            watcher.visit(&label, left_seconds);
            for _ in 0..self.rounds {
                watcher.round();
                self.round(clusters, case, &mut records, &mut rng)?;
            }
            left_seconds -= self.rounds as f64 * self.round_seconds(case);
            records.iter_mut().for_each(|record| {
                record.throughput.ops_per_sec = Rate::of(&record.throughput.rounds)
            });
            judge(&mut records);
            run.results.extend(records);
            run.complete = point + 1 == self.cases.len();
            save(run)?;
        }
        Ok(())
    }
}
