//! Runs a workload on the coherence model.

use super::machine;
use crate::{Model, ModelFault, Rules, TrafficCount};
use contend_locks::memory::Memory;
use contend_locks::memory::placed::Names;
use contend_results::{Cpu, Params};
use contend_round::shape::Shapes;
use contend_round::{Done, Pacer, Probe, Role, Setup, Tuning, Work, Workload};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

/// The settings of one simulation.
#[derive(Clone, Copy)]
pub struct Scenario<'a> {
    pub params: &'a Params,
    pub shapes: &'a Shapes,
    pub tuning: &'a Tuning,
    /// The CPU of each thread. No two are alike.
    pub cpus: &'a [Cpu],
    /// How many CPUs the modelled host has.
    pub host_cpus: usize,
    pub rules: Rules,
    pub seed: u64,
    /// Operations of all threads together, before traffic is counted and while it is.
    pub warm_ops: u64,
    pub counted_ops: u64,
    /// Warming and counting each also end after this many of the model's events.
    pub most_events: u64,
    /// Another thread sets this to end the simulation at once, with [`ModelFault::Stopped`].
    pub stop: &'a AtomicBool,
}

/// One operation, with its moments as [`machine::tick`]s.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub thread: usize,
    pub role: Role,
    pub requested: u64,
    /// When the operation first spun or slept.
    pub waiting: Option<u64>,
    pub granted: u64,
}

/// What happened while traffic was counted.
pub struct Simulation {
    pub counted: TrafficCount,
    /// How many operations finished.
    pub counted_ops: u64,
    /// The operations that finished while traffic was counted, and those under way when counting
    /// ended, since a starved thread finishes only at the end.
    pub operations: Vec<Operation>,
}

impl Probe for Operation {
    fn run(work: Work) {
        Model::work(work);
    }

    fn request(&mut self) {
        machine::first_wait(self.thread);
        (self.requested, self.waiting) = (machine::tick(), None);
    }

    fn granted(&mut self) {
        (self.granted, self.waiting) =
            (machine::tick(), self.waiting.or(machine::first_wait(self.thread)));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ModelPhase {
    Warming,
    Counting,
    Draining,
}

/// What the threads of a simulation keep together.
struct SimulationState<Worker> {
    phase: ModelPhase,
    /// The operations done and the tick when the current phase began.
    since: (u64, u64),
    done: Done,
    counted_ops: u64,
    operations: Vec<Operation>,
    finished: Vec<Worker>,
}

/// [`simulate`], for some workload.
pub type Simulator = fn(Scenario) -> Result<Simulation, ModelFault>;

/// Runs `W`, which must be built on [`Model`], as `scenario` says.
pub fn simulate<W: Workload>(scenario: Scenario) -> Result<Simulation, ModelFault> {
    let setup = |seed| {
        let mut setup = Setup::detached(scenario.params, scenario.cpus, seed);
        (setup.shapes, setup.tuning) = (scenario.shapes, scenario.tuning);
        setup.host_cpus = scenario.host_cpus;
        setup
    };
    let ((workload, workers), names) = Names::record(|| {
        let workload = W::new(&setup(scenario.seed));
        let worker = |index| {
            let setup =
                setup(fastrand::Rng::with_seed(scenario.seed).fork().u64(..) ^ index as u64);
            (workload.worker(index, &setup), Pacer::new(&setup))
        };
        let workers: Vec<_> = (0..scenario.cpus.len()).map(worker).collect();
        (workload, workers)
    });

    let progress = Rc::new(RefCell::new(SimulationState {
        phase: ModelPhase::Warming,
        since: (0, 0),
        done: Done::default(),
        counted_ops: 0,
        operations: Vec::new(),
        finished: Vec::new(),
    }));
    let Scenario { warm_ops, counted_ops, most_events, .. } = scenario;
    let body =
        |(thread, (mut worker, mut pacer)): (usize, (W::Worker, Pacer))| -> Box<dyn FnOnce()> {
            let progress = progress.clone();
            Box::new(move || {
                let mut operation = Operation {
                    thread,
                    role: Role::Writer,
                    requested: 0,
                    waiting: None,
                    granted: 0,
                };
                while progress.borrow().phase != ModelPhase::Draining {
                    operation.role = pacer.operate::<W, _>(&mut worker, &mut operation);
                    machine::progress();
                    let progress = &mut *progress.borrow_mut();
                    progress.done += Done::one(operation.role);
                    progress.counted_ops += u64::from(progress.phase == ModelPhase::Counting);
                    progress
                        .operations
                        .extend((progress.phase != ModelPhase::Warming).then_some(operation));
                    let (ops, next) = if progress.phase == ModelPhase::Warming {
                        (warm_ops, ModelPhase::Counting)
                    } else {
                        (counted_ops, ModelPhase::Draining)
                    };
                    let now = (progress.done.ops, machine::tick());
                    if now.0 - progress.since.0 >= ops || now.1 - progress.since.1 >= most_events {
                        (progress.phase, progress.since) = (next, now);
                        machine::count_traffic(next == ModelPhase::Counting);
                    }
                }
                progress.borrow_mut().finished.push(worker);
            })
        };
    let bodies = workers.into_iter().enumerate().map(body).collect();
    let counted =
        machine::run(names, scenario.cpus, scenario.rules, scenario.seed, scenario.stop, bodies)?;
    let progress = &mut *progress.borrow_mut();
    workload
        .check(&progress.finished.iter().collect::<Vec<_>>(), progress.done)
        .map_err(ModelFault::Broken)?;
    Ok(Simulation {
        counted,
        counted_ops: progress.counted_ops,
        operations: std::mem::take(&mut progress.operations),
    })
}
