//! The thread that runs a round: it builds the contenders, and conducts one slice after another.
//!
//! Where a lock's lines lie in the shared cache moves its rate by several percent, for a whole
//! round. Contenders therefore take turns at the same addresses, which change each round. Your own
//! locks keep addresses to themselves, and so need more rounds.

use super::instance::Instance;
use super::metering::{CPU_NS, growth};
use super::observed::Observed;
use super::orders::{Pass, Regime, RoundSetup, SliceOrders};
use super::other_programs::CpuLedger;
use super::plugin_file::PluginFile;
use super::section::SectionSource;
use super::slice::Slice;
use super::tuning::Tuning;
use super::window::Window;
use super::worker::{Command, Reply, Shared, Subject, Worker};
use super::workers::Workers;
use super::workload::Setup;
use crate::host::arena::Arena;
use crate::host::counters::raise_descriptor_limit;
use crate::host::ping_pong::PingPong;
use crate::host::scheduler::{ask_for_prompt_wake_ups, thread_cpu_time};
use crate::host::topology::reload;
use crate::host::work::Calibration;
use crate::host::{cpu_times, pin};
use contend_results::{Cpu, Distance, Result, median};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, PoisonError};

/// Why a slice has no figures.
#[derive(Debug)]
pub enum Fault {
    /// The contender broke its invariant.
    Broken(String),
    /// A worker was moved off its CPU.
    Unpinned(String),
}

/// Everything that the contenders of a round have in common: workers, memory and a window.
pub struct Controller {
    hwloc: Arc<hwlocality::Topology>,
    shared: Arc<Shared>,
    /// Holds what the workers share.
    pub arena: Arena,
    workers: Workers,
    /// One thread, if some contender needs a helper.
    helper: Option<Workers>,
    /// How long work takes on the first worker.
    calibration: Calibration,
    /// How many workers each CPU has.
    workers_on: HashMap<usize, usize>,
    regimes: HashMap<usize, Regime>,
    /// The user's critical section, which every contender gets.
    section: Option<SectionSource>,
}

/// Which workers do what in a slice.
struct Assignment {
    /// Those that run the contender.
    running: Vec<usize>,
    /// Those that only keep their CPUs busy.
    busy: Vec<usize>,
}

fn timed(reply: Reply) -> Option<f64> {
    if let Reply::Timed(ns) = reply { ns } else { None }
}

impl Controller {
    pub fn new(setup: RoundSetup, section: Option<SectionSource>) -> Result<Self> {
        let hwloc = Arc::new(reload(&setup.hwloc_xml)?);
        raise_descriptor_limit();
        let arena = match setup.params.is_interleaved() {
            true => Arena::interleaved(hwloc.clone()),
            false => Arena::new(hwloc.clone(), setup.memory_node),
        };
        let mut workers_on = HashMap::new();
        setup.cpus.iter().for_each(|cpu| *workers_on.entry(cpu.id).or_default() += 1);
        let crowded = workers_on.len() < setup.cpus.len();
        let (window, ping_pong) = (Window::new(), PingPong::place(&arena));
        let shared =
            Arc::new(Shared { setup, crowded, window, ping_pong, instances: Default::default() });
        let workers = Workers::spawn(&hwloc, &shared.setup.cpus, &shared, |thread, shared| {
            Worker::new(thread, shared)
        })?;
        // The workers calibrate before a helper starts on one of their CPUs.
        let Some(&Reply::Calibration(calibration)) = workers.ask_all(Command::Calibration).first()
        else {
            unreachable!("there is a worker, and it answers what it is asked")
        };
        let spawn_helper = |cpu| {
            Workers::spawn(&hwloc, &[cpu], &shared, |thread, shared| Worker::helper(thread, shared))
        };
        let helper = shared.setup.helper_cpu.map(spawn_helper).transpose()?;
        Ok(Controller {
            hwloc,
            shared,
            arena,
            workers,
            helper,
            calibration,
            workers_on,
            regimes: HashMap::new(),
            section,
        })
    }

    /// Moves the calling thread to `cpus`. It sleeps through the windows, so where there are none,
    /// or this fails, it costs the workers only a wake-up at each edge.
    pub fn step_aside(&self, cpus: &[usize]) {
        ask_for_prompt_wake_ups();
        if !cpus.is_empty() {
            pin::confine(&self.hwloc, cpus);
        }
    }

    /// Builds the shared state of `contender`, and then each worker's on its own thread.
    pub fn build(
        &self,
        contender: Subject,
        build: fn(&Setup) -> Instance,
        plugin: Option<&PluginFile>,
        tuning: &Tuning,
    ) {
        let round = &self.shared.setup;
        contender.occupy(&self.arena);
        self.arena.scatter(round.seed);
        let instance = Arc::new(build(&Setup {
            shapes: &round.shapes,
            host_cpus: round.host_cpus,
            tuning,
            plugin,
            section: self.section.as_ref(),
            arena: Some(&self.arena),
            calibration: self.calibration,
            ..Setup::detached(&round.params, &round.cpus, round.seed)
        }));
        self.shared
            .instances
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(contender.index, instance);
        self.workers.ask_all(Command::Build { contender });
    }

    /// Measures one slice of `contender`, and checks its invariant. `alive` is called whenever a
    /// worker has stopped.
    pub fn slice(
        &mut self,
        subject: Subject,
        orders: SliceOrders,
        alive: impl FnMut(),
    ) -> Result<Slice, Fault> {
        let Shared { setup, window, .. } = &*self.shared;
        let SliceOrders { pass, lengths, .. } = orders;
        subject.occupy(&self.arena);
        let (contender, instance) = (subject.index, self.shared.instance(subject.index));
        let workload = &instance.workload;
        let (first_tallies, first_histograms) = (workload.tallies(), workload.histograms());
        let helper = self.helper.as_ref().filter(|_| workload.has_helper());
        let regime = self.regimes.get(&contender).copied().unwrap_or_default();
        let helper_cpu = helper.and(setup.helper_cpu);
        let Assignment { running, busy } = self.assign(pass, regime, helper_cpu);

        window.reset(running.len());
        if pass.is_solo() {
            self.workers.ask_all(Command::Occupy { contender: subject });
        }
        busy.iter().for_each(|&worker| self.workers.send(worker, Command::KeepBusy));
        helper.iter().for_each(|helper| helper.send_to_all(Command::Help { contender }));
        let run = Command::Run { contender: subject, orders, regime };
        running.iter().for_each(|&worker| self.workers.send(worker, run));
        let edges = window.conduct(lengths);
        let mut replies = self.workers.collect(running.len() + busy.len(), alive);
        replies.retain(|reply| !matches!(reply, Reply::Done));
        let helper_ns = helper.and_then(|helper| {
            workload.dismiss();
            helper.collect(1, || ()).into_iter().find_map(timed)
        });

        let report = |reply| match reply {
            Reply::Ran(report) => Ok(*report),
            Reply::Moved(reason) => Err(Fault::Unpinned(reason)),
            _ => unreachable!("a worker answers what it is asked"),
        };
        let (passages, observed): (Vec<_>, Vec<_>) =
            replies.into_iter().map(report).collect::<Result<_, _>>()?;
        let levels = instance.check().map_err(Fault::Broken)?;
        let alone = running.iter().map(|&worker| setup.cpus[worker]).map(|cpu| {
            (pass.is_solo() || self.workers_on[&cpu.id] == 1) && Some(cpu) != helper_cpu
        });
        let all_ops: u64 = passages.iter().map(|passage| passage.in_all.ops).sum();
        let mut slice = Slice {
            contender,
            helper_ns_per_op: helper_ns.unwrap_or(0.0) / all_ops.max(1) as f64,
            observed: Observed::sum(&observed),
            levels: levels.into_iter().map(|(name, level)| (name.into(), level)).collect(),
            roles: workload.roles().map(|roles| roles.map(String::from)),
            ..Slice::of(pass, &passages, &edges, &alone.collect::<Vec<_>>())
        };
        slice.observed.add_tallies(growth(&first_tallies, &workload.tallies()).into_iter());
        slice.observed.set_histograms(&first_histograms, &workload.histograms());
        if pass == Pass::Throughput {
            let cpu_ns = slice.metered.counts.get(CPU_NS).copied().flatten();
            let cpu_share = cpu_ns.map_or(1.0, |ns| ns / slice.metered.wall_ns.max(1.0));
            self.regimes
                .insert(contender, Regime { ns_per_op: 1e9 / slice.ops_per_sec(), cpu_share });
        }
        Ok(slice)
    }

    /// The workers' parts in a slice of `pass`. Beside a solo, the other CPUs are as busy as the
    /// contender's `regime` keeps them, since that sets the clock rate and a sibling's share of a core.
    fn assign(&self, pass: Pass, regime: Regime, helper_cpu: Option<Cpu>) -> Assignment {
        let cpus = &self.shared.setup.cpus;
        if !pass.is_solo() {
            return Assignment { running: (0..cpus.len()).collect(), busy: Vec::new() };
        }
        let solo = self.chosen_worker();
        let wanted = (regime.cpu_share * cpus.len() as f64).round() as usize;
        let mut taken: HashSet<_> =
            helper_cpu.iter().chain([&cpus[solo]]).map(|cpu| cpu.id).collect();
        let others = (0..cpus.len()).filter(|&worker| taken.insert(cpus[worker].id));
        Assignment { running: vec![solo], busy: others.take(wanted.saturating_sub(1)).collect() }
    }

    fn latency(&self, pair: [usize; 2]) -> Option<f64> {
        self.shared.ping_pong.reset();
        self.workers.send(pair[0], Command::PingPong { serves: true });
        self.workers.send(pair[1], Command::PingPong { serves: false });
        self.workers.collect(2, || ()).into_iter().find_map(timed)
    }

    /// One-way latency between the first worker's CPU and the last other one.
    pub fn core_distance(&self) -> Option<f64> {
        let cpus = &self.shared.setup.cpus;
        self.latency([0, cpus.iter().rposition(|cpu| cpu.id != cpus[0].id)?])
    }

    /// One-way latency at each distance that there is among the workers.
    pub fn latencies(&self) -> BTreeMap<Distance, f64> {
        let at = |distance: Distance| {
            let pair = distance.pair(&self.shared.setup.cpus, |_, _| true)?;
            Some((distance, median((0..3).filter_map(|_| self.latency(pair)))?))
        };
        Distance::ALL.into_iter().filter_map(at).collect()
    }

    /// How long the work for parameter `name` takes on the median worker.
    pub fn time_work(&self, name: &'static str) -> Option<f64> {
        median(self.workers.ask_all(Command::TimeWork(name)).into_iter().filter_map(timed))
    }

    /// The median worker's pace of work while all are busy, as they are when it is timed.
    pub fn busy_pace(&self) -> Option<f64> {
        median(self.workers.ask_all(Command::Pace).into_iter().filter_map(timed))
    }

    /// How many times its usual length busy work takes on average, on the round's chosen worker.
    pub fn work_stretch(&self) -> Option<f64> {
        self.workers.send(self.chosen_worker(), Command::Stretch);
        self.workers.collect(1, || ()).into_iter().find_map(timed)
    }

    /// Whether any of the round's memory is on another NUMA node than it should be, or may be.
    pub fn has_misplaced_memory(&self) -> bool {
        let replies = self.workers.ask_all(Command::CheckMemory);
        self.arena.is_misplaced() || replies.iter().any(|reply| matches!(reply, Reply::Misplaced))
    }

    /// The worker for what only one does. Each round has another, since workers may differ in
    /// their kind of core and their distance from memory.
    fn chosen_worker(&self) -> usize {
        let RoundSetup { cpus, seed, .. } = &self.shared.setup;
        (seed % cpus.len() as u64) as usize
    }

    /// The time that the workers' CPUs have been busy so far, and how much of that was this round's.
    pub fn cpu_ledger(&self) -> CpuLedger {
        let RoundSetup { cpus, helper_cpu, .. } = &self.shared.setup;
        let mut ledger = CpuLedger::new(cpu_times::read("/".as_ref()), thread_cpu_time());
        let threads = [&self.workers].into_iter().chain(&self.helper);
        let replies = threads.flat_map(|threads| threads.ask_all(Command::CpuTime));
        for (cpu, reply) in cpus.iter().chain(helper_cpu).zip(replies) {
            if let Reply::CpuTime(time) = reply {
                ledger.add_own(cpu.id, time);
            }
        }
        ledger
    }
}
