//! A worker: a pinned thread that takes plain-data commands, and paces and meters itself.

use super::arrivals::{Arrivals, OpenLoop};
use super::handoff::HandoffCounter;
use super::instance::{AnyObserver, Instance};
use super::latency::WaitTimer;
use super::observed::Observed;
use super::orders::{Pass, Regime, RoundSetup, SliceOrders};
use super::pacer::Pacer;
use super::seed::{named_seed, subseed};
use super::window::{Operations, Passage, Window};
use super::workload::Setup;
use super::{last_holder, metering};
use crate::host::arena::Arena;
use crate::host::counters::Meter;
use crate::host::counters::sampler::Sampler;
use crate::host::pin;
use crate::host::ping_pong::PingPong;
use crate::host::scheduler::thread_cpu_time;
use crate::host::sleep::Overruns;
use crate::host::threads::PinnedThread;
use crate::host::work::Calibration;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

/// What a controller asks of a worker. Each gets one [`Reply`].
#[derive(Clone, Copy)]
pub(super) enum Command {
    /// Build your own part of this contender.
    Build { contender: Subject },
    /// Go through one slice of this contender.
    Run { contender: Subject, orders: SliceOrders, regime: Regime },
    /// Put your part of this contender in place, for another worker to use.
    Occupy { contender: Subject },
    /// Do work that touches no memory until the window closes.
    KeepBusy,
    /// Be this contender's helper thread until you are dismissed, and tell the CPU time that took.
    Help { contender: usize },
    /// Pass cache lines back and forth with another worker, of which one `serves`.
    PingPong { serves: bool },
    /// Time the work of the parameter that has this name.
    TimeWork(&'static str),
    /// Tell the pace of work on your CPU, once all have been busy for a while.
    Pace,
    /// Tell how much interrupts stretch busy work on your CPU.
    Stretch,
    /// Tell whether any of your memory is on another NUMA node than it should be.
    CheckMemory,
    /// Tell how much CPU time you have had.
    CpuTime,
    /// Tell how long work takes on your CPU.
    Calibration,
}

/// A worker's answer to a [`Command`].
pub(super) enum Reply {
    Done,
    Ran(Box<(Passage, Observed)>),
    /// The worker was found on another CPU than its own.
    Moved(String),
    /// Some memory is on another NUMA node than it should be.
    Misplaced,
    /// What was timed, in nanoseconds or as a ratio, if it could be.
    Timed(Option<f64>),
    /// The thread's CPU time: exactly, and as the scheduler's tick sampled it.
    CpuTime([f64; 2]),
    Calibration(Calibration),
}

/// The memory that a round's threads share, to which commands refer.
pub(super) struct Shared {
    pub setup: RoundSetup,
    /// Whether some CPU has more than one worker.
    pub crowded: bool,
    pub window: Window,
    pub ping_pong: &'static PingPong,
    /// Each contender that has been built, by its index.
    pub instances: RwLock<HashMap<usize, Arc<Instance>>>,
}

/// Which contender a command is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub index: usize,
    /// Whether it is a user's code, which might use its memory outside its slices.
    pub foreign: bool,
}

impl Subject {
    /// Makes `arena` hold this contender's state. A foreign one has addresses of its own.
    pub(super) fn occupy(self, arena: &Arena) {
        // SAFETY: the controller has every arena occupied before a contender is built or run, and
        // our own contenders touch their state only then and in the check that follows.
        unsafe { arena.occupy((!self.foreign).then_some(self.index)) };
    }
}

impl Shared {
    /// What the worker on `thread` builds its own state from.
    fn setup_of<'a>(&'a self, thread: &'a PinnedThread) -> Setup<'a> {
        let round = &self.setup;
        Setup {
            shapes: &round.shapes,
            host_cpus: round.host_cpus,
            worker: Some(thread.index),
            arena: Some(&thread.arena),
            calibration: thread.calibration,
            ..Setup::detached(&round.params, &round.cpus, subseed(round.seed, thread.index))
        }
    }

    pub fn instance(&self, contender: usize) -> Arc<Instance> {
        self.instances.read().unwrap_or_else(PoisonError::into_inner)[&contender].clone()
    }
}

/// One thread of a round.
pub(super) struct Worker<'a> {
    thread: &'a PinnedThread,
    shared: &'a Shared,
    /// The round's draws, which serve every contender.
    pacer: Pacer,
    /// The pacers of the contenders that have work of their own, by their indexes.
    own_pacers: RefCell<HashMap<usize, Pacer>>,
}

impl<'a> Worker<'a> {
    /// Makes the calling thread, which `thread` describes, a worker that runs operations.
    pub fn new(thread: &'a PinnedThread, shared: &'a Shared) -> Self {
        last_holder::identify(thread.index);
        metering::install(Meter::for_this_thread(&shared.setup.counters, thread.cpu.id));
        Self::helper(thread, shared)
    }

    /// Makes the calling thread one that only helps, and so has no meter.
    pub fn helper(thread: &'a PinnedThread, shared: &'a Shared) -> Self {
        Worker {
            thread,
            shared,
            pacer: Pacer::new(&shared.setup_of(thread)),
            own_pacers: RefCell::default(),
        }
    }

    pub fn obey(&self, command: Command) -> Reply {
        let Worker { thread, shared, .. } = *self;
        match command {
            Command::Build { contender } => {
                contender.occupy(&thread.arena);
                thread.arena.scatter(subseed(!shared.setup.seed, thread.index));
                let pacer = shared
                    .instance(contender.index)
                    .build_worker(thread.index, shared.setup_of(thread));
                self.own_pacers.borrow_mut().extend(pacer.map(|pacer| (contender.index, pacer)));
                Reply::Done
            }
            Command::Run { contender, orders, regime } => {
                contender.occupy(&thread.arena);
                let pacer =
                    self.own_pacers.borrow().get(&contender.index).unwrap_or(&self.pacer).clone();
                let outcome = self.run(&shared.instance(contender.index), pacer, orders, regime);
                pin::verify(thread.cpu.id)
                    .map_or_else(Reply::Moved, |()| Reply::Ran(outcome.into()))
            }
            Command::Occupy { contender } => {
                contender.occupy(&thread.arena);
                Reply::Done
            }
            Command::KeepBusy => {
                let work = thread.calibration.work(10e3);
                while !shared.window.is_closed() {
                    work.run();
                }
                Reply::Done
            }
            Command::Help { contender } => {
                let [before_ns, _] = thread_cpu_time();
                shared.instance(contender).workload.help();
                Reply::Timed(Some(thread_cpu_time()[0] - before_ns))
            }
            Command::PingPong { serves } => Reply::Timed(shared.ping_pong.play(serves)),
            Command::TimeWork(name) => {
                Reply::Timed(Some(shared.setup_of(thread).draws(name).time(thread.calibration)))
            }
            Command::Pace => {
                thread.calibration.work(1e6).run();
                Reply::Timed(Some(thread.calibration.pace()))
            }
            Command::Stretch => Reply::Timed(thread.calibration.stretch()),
            Command::CheckMemory if thread.arena.is_misplaced() => Reply::Misplaced,
            Command::CheckMemory => Reply::Done,
            Command::Calibration => Reply::Calibration(thread.calibration),
            Command::CpuTime => Reply::CpuTime(thread_cpu_time()),
        }
    }

    fn run(
        &self,
        instance: &Instance,
        pacer: Pacer,
        orders: SliceOrders,
        regime: Regime,
    ) -> (Passage, Observed) {
        let SliceOrders { pass, lengths, turn } = orders;
        let Shared {
            setup: RoundSetup { cpus, counters, offer, seed, .. }, window, crowded, ..
        } = self.shared;
        let mut arrivals = offer.filter(|_| pass != Pass::Solo).map(|offer| {
            let seed = subseed(named_seed(subseed(*seed, self.thread.index), "arrivals"), turn);
            Arrivals::new(offer, cpus.len(), lengths, seed)
        });
        let mut drive = |operations: &mut dyn Operations| {
            let through = |operations: &mut dyn Operations| {
                window.pass_through(operations, pass.event_group(), *crowded)
            };
            match &mut arrivals {
                Some(arrivals) => through(&mut OpenLoop { operations, arrivals }),
                None => through(operations),
            }
        };
        let mut run = |pacer, observer: AnyObserver| {
            instance.run(self.thread.index, pacer, observer, &mut drive)
        };
        // Workers that share a recorded sequence must not go through it in step.
        let pacer = pacer.starting_at(subseed(subseed(*seed, turn), self.thread.index) as usize);
        let (passage, observed) = match pass {
            Pass::Throughput => {
                let passage = run(pacer, AnyObserver::None);
                // The CPU is still at the frequency that this contender let it have.
                let paces = vec![self.thread.calibration.pace()];
                (passage, Observed { paces, ..Observed::default() })
            }
            Pass::Solo | Pass::OpenSolo | Pass::Events(_) => {
                (run(pacer, AnyObserver::None), Observed::default())
            }
            Pass::Sampling => {
                // A worker that cannot be sampled is left out of the samples.
                let sampler = counters.sampling.and_then(|method| {
                    let period_ns = Sampler::period_ns(method, cpus.len(), regime.cpu_share);
                    Sampler::start(method, self.thread.cpu.id, period_ns).ok()
                });
                let passage = run(pacer, AnyObserver::Marked);
                let samples = sampler.map(Sampler::finish).unwrap_or_default();
                (passage, Observed { samples, ..Observed::default() })
            }
            Pass::Handoffs => {
                let mut counter = HandoffCounter::new(cpus);
                let passage = run(pacer, AnyObserver::Handoffs(&mut counter));
                (passage, Observed { handoffs: counter.counts(), ..Observed::default() })
            }
            Pass::Latency | Pass::EveryWait => {
                // The open loop reads the clock for every request anyway.
                let ns_per_op = if offer.is_some() { f64::INFINITY } else { regime.ns_per_op };
                let (mut timer, pacer) =
                    WaitTimer::new(cpus, pacer, ns_per_op, pass == Pass::EveryWait);
                let passage = run(pacer, AnyObserver::Waits(&mut timer));
                (passage, timer.finish(window.closed_ns()))
            }
        };
        let served =
            arrivals.map(|arrivals| arrivals.finish(window.closed_ns(), passage.stopped_ns));
        (
            passage,
            Observed { served: served.unwrap_or_default(), overruns: Overruns::take(), ..observed },
        )
    }
}
