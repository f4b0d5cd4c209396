//! Threads that are each pinned to a CPU, and the means to give them jobs.

use super::arena::Arena;
use super::habits::CpuHabits;
use super::pin;
use super::resources::thread_limit;
use super::topology::{Topology, reload};
use super::work::Calibration;
use contend_results::{Cpu, Error, Result};
use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

const STACK_BYTES: usize = 1 << 20;

/// What a job knows of the worker that runs it.
pub struct PinnedThread {
    pub index: usize,
    pub cpu: Cpu,
    /// Memory on the worker's own node.
    pub arena: Arena,
    pub calibration: Calibration,
}

type Job = Box<dyn FnOnce(&PinnedThread) + Send>;

/// Threads that sleep between jobs, and end when this is dropped.
pub struct PinnedThreads {
    inboxes: Vec<Sender<Job>>,
}

/// The answers to a job that is under way.
pub struct Pending<R> {
    /// Their type is erased, since each kind of channel takes long to compile.
    answers: Receiver<(usize, Box<dyn Any + Send>)>,
    kind: PhantomData<R>,
}

impl PinnedThreads {
    /// Starts a worker on each of `cpus` of `topology`, which must be this host's.
    pub fn on_this_host(topology: &Topology, cpus: &[Cpu]) -> Result<Self> {
        Self::spawn(&Arc::new(reload(topology.live()?)?), cpus, CpuHabits::NONE)
    }

    /// Starts a worker on each of `cpus`. They calibrate together, so that the
    /// processors run at the frequency they will have under load.
    pub fn spawn(
        hwloc: &Arc<hwlocality::Topology>,
        cpus: &[Cpu],
        habits: CpuHabits,
    ) -> Result<Self> {
        let (report, outcomes) = unbounded();
        let (go, hold) = bounded::<()>(0);
        let mut inboxes = Vec::new();
        for (index, &cpu) in cpus.iter().enumerate() {
            let (inbox, jobs) = unbounded::<Job>();
            let (hwloc, report, hold) = (hwloc.clone(), report.clone(), hold.clone());
            let serve = move || {
                // The receiver is gone only if spawning has already failed.
                let _ = report.send(pin::pin_to(&hwloc, cpu.id));
                let _ = hold.recv();
                let thread = PinnedThread {
                    index,
                    cpu,
                    arena: Arena::new(hwloc, cpu.node),
                    calibration: Calibration::measure(habits.ramp_ns, habits.stretch),
                };
                jobs.into_iter().for_each(|job| job(&thread));
            };
            let builder =
                std::thread::Builder::new().name(format!("worker-{index}")).stack_size(STACK_BYTES);
            builder.spawn(serve).map_err(|_| {
                let count = cpus.len();
                Error::Host(format!(
                    "cannot start thread {} of {count}: {}",
                    index + 1,
                    thread_limit()
                ))
            })?;
            inboxes.push(inbox);
        }
        outcomes.iter().take(cpus.len()).try_for_each(|outcome| outcome.map_err(Error::Host))?;
        drop(go);
        Ok(PinnedThreads { inboxes })
    }

    /// Has each of the `chosen` workers run `job`.
    pub fn start_on<R: Send + 'static>(
        &self,
        chosen: impl IntoIterator<Item = usize>,
        job: impl Fn(&PinnedThread) -> R + Send + Sync + 'static,
    ) -> Pending<R> {
        let job = Arc::new(job);
        let (reply, answers) = unbounded();
        for index in chosen {
            let (job, reply) = (job.clone(), reply.clone());
            let sent = self.inboxes[index].send(Box::new(move |thread| {
                drop(reply.send((index, Box::new(job(thread)) as _)))
            }));
            sent.expect("a worker ends only by panicking");
        }
        Pending { answers, kind: PhantomData }
    }

    /// Has every worker run `job`.
    pub fn start<R: Send + 'static>(
        &self,
        job: impl Fn(&PinnedThread) -> R + Send + Sync + 'static,
    ) -> Pending<R> {
        self.start_on(0..self.inboxes.len(), job)
    }
}

impl<R: 'static> Pending<R> {
    /// The answers in the workers' order, once all are in.
    pub fn wait(self) -> Vec<R> {
        let answers: BTreeMap<_, _> = self.answers.into_iter().collect();
        let typed =
            |answer: Box<dyn Any + Send>| *answer.downcast().expect("the job gave this type");
        answers.into_values().map(typed).collect()
    }
}
