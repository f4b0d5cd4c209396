//! The `lockmgr` suite: each operation is a transaction. A query locks every relation weakly, and
//! a DDL statement locks one of them strongly.

use super::common::think;
use super::entry::Entry;
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::postgres::lockmgr::{
    GroupedSlots, InlineSlots, LEAST_PROCS, LockManager, LockMode, Oid, Session, Slots,
};
use contend_locks::about::About;
use contend_locks::memory::{Atomic, Context, Memory};
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Knob, Metric, Pace, Parameter, Per, Probe, Role, Setup,
    Suite, Work, Workload,
};
use std::sync::atomic::Ordering::Relaxed;

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "tables",
        kind: Kind::Count(1, 100_000),
        default: "32",
        help: "tables, partitions and indexes that every query locks",
    },
    Parameter {
        name: "strong",
        kind: Kind::Percent,
        default: "0",
        help: "share of transactions that instead lock one relation exclusively",
    },
    think("exp:1us"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[], &[("tables", "8")]],
    threads: &[Exactly(2), Exactly(32), PerCpu(1)],
    source: "pgsql-hackers, 2024: scalability bottlenecks with (many) partitions",
    figures: &[],
};

const MAX_LOCKS: Knob = Knob::count(
    "max_locks_per_transaction",
    64,
    10..=16_384,
    "fast-path slots for each backend, once rounded up to a power of two and at least 16",
);

const SLOT_ALIGNMENT: Knob = Knob::count(
    "slot_alignment",
    8,
    8..=4096,
    "bytes to which each backend's slots are padded; at 128, neighbours share no cache line",
);

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "lockmgr",
        summary: "Queries lock the same relations, and release them at commit.",
        parameters: PARAMETERS,
        metrics: &[
            Metric { name: "fast_path_ratio", tally: "fast_locks", per: Per::Tally("locks") },
            SPINS,
            DELAYS,
            SLEEPS,
        ],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, threads| Pace {
            serial_ns: 50.0 * params.number("tables"),
            parallel_ns: params.number("think")
                + 200.0 * params.number("tables")
                + 50.0 * params.number("strong"),
            setup_ns: 200e3 + 100.0 * params.number("tables") * (threads + 2) as f64,
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// A release's fast-path slots, on a machine.
pub trait Design: Slots<Self::Memory> {
    type Memory: Memory;
    const ABOUT: About;
}

impl<M: Memory> Design for InlineSlots<M> {
    type Memory = M;
    const ABOUT: About = About {
        name: "slots-16",
        summary: "16 fast-path slots for each backend, as in 15",
        guarantees: &[],
    };
}

impl<M: Memory> Design for GroupedSlots<M> {
    type Memory = M;
    const ABOUT: About = About {
        name: "slot-groups",
        summary: "Groups of 16 slots, as many as max_locks_per_transaction needs, as in 18",
        guarantees: &[],
    };
}

/// The OID of relation number `index`. Tables that are created one after another get every third
/// OID, since each has a row type and an array type.
#[inline(always)]
fn oid(index: usize) -> Oid {
    const FIRST_NORMAL_OID: Oid = 16_384;
    FIRST_NORMAL_OID + 3 * index as Oid
}

/// Reads a relation's version.
#[inline(always)]
fn read(version: &impl Atomic<u64>) -> u64 {
    // Relaxed: the relation's lock orders it.
    version.load(Relaxed)
}

/// The lock manager, and the relations that it guards.
pub struct LockMgrWorkload<D: Design> {
    manager: LockManager<D::Memory, D>,
    relations: usize,
    /// How many times DDL has changed each relation. It is empty if there is no DDL, so that
    /// queries then touch only the lock manager. They are atomics so that loom can put a change
    /// between a transaction's two looks.
    versions: &'static [<D::Memory as Memory>::U64],
}

pub struct LockMgrWorker<D: Design> {
    load: LockMgrWorkload<D>,
    session: Session<D::Memory, D>,
    /// The chance that a transaction is DDL.
    strong: f64,
    rng: fastrand::Rng,
    /// Whether another thread changed a relation while this one had it locked.
    saw_change: bool,
}

impl<D: Design> LockMgrWorker<D> {
    /// Locks every relation weakly, and looks whether any changed after it was locked.
    #[inline(always)]
    fn query(&mut self, probe: &mut impl Probe) {
        let LockMgrWorkload { manager, relations, versions } = &self.load;
        let mut sum_when_locked = 0;
        for index in 0..*relations {
            manager.acquire(&mut self.session, oid(index), LockMode::AccessShare, probe);
            sum_when_locked += versions.get(index).map_or(0, read);
        }
        self.saw_change |= versions.iter().map(read).sum::<u64>() != sum_when_locked;
    }

    /// Locks relation number `index` strongly, changes it, and looks whether anyone else did too.
    #[inline(always)]
    fn alter(&mut self, index: usize, probe: &mut impl Probe) {
        let LockMgrWorkload { manager, versions, .. } = &self.load;
        manager.acquire(&mut self.session, oid(index), LockMode::AccessExclusive, probe);
        // Relaxed: the relation's lock orders it.
        let version = versions[index].fetch_add(1, Relaxed) + 1;
        self.saw_change |= read(&versions[index]) != version;
    }
}

impl<D: Design> Entry for LockMgrWorkload<D> {
    const ABOUT: About = D::ABOUT;

    fn knobs() -> Vec<Knob> {
        if D::APART { vec![MAX_LOCKS, SLOT_ALIGNMENT] } else { Vec::new() }
    }
}

impl<D: Design> Workload for LockMgrWorkload<D> {
    type Worker = LockMgrWorker<D>;

    const ROLES: Option<[&'static str; 2]> = Some(["query", "DDL"]);

    fn new(setup: &Setup) -> Self {
        let (context, relations) = (Context::new(setup), setup.params.count("tables"));
        let versions = if setup.params.number("strong") > 0.0 { relations } else { 0 };
        let [max_locks, alignment] = [MAX_LOCKS, SLOT_ALIGNMENT].map(|knob| context.knob(&knob));
        LockMgrWorkload {
            manager: LockManager::new(&context, (0..relations).map(oid), max_locks, alignment),
            relations,
            versions: context.place_all("relations", (0..versions).map(|_| Atomic::new(0))),
        }
    }

    fn bytes(params: &Params, threads: usize) -> u64 {
        /// More than a relation takes in the tables, for each thread and once more.
        const PER_LOCK: u64 = 256;
        // The knobs are not known here, so this allows for the most slots.
        let per_proc = 1024 + if D::APART { 5 * u64::from(*MAX_LOCKS.range.end()) } else { 0 };
        let threads = threads as u64;
        params.count("tables") as u64 * (threads + 1) * PER_LOCK
            + threads.max(LEAST_PROCS.into()) * per_proc
    }

    fn worker(&self, index: usize, setup: &Setup) -> LockMgrWorker<D> {
        LockMgrWorker {
            load: LockMgrWorkload { manager: self.manager.share(), ..*self },
            session: self.manager.session(&Context::new(setup), index),
            strong: setup.params.number("strong") / 100.0,
            rng: fastrand::Rng::with_seed(setup.seed),
            saw_change: false,
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut LockMgrWorker<D>, _: Work, probe: &mut P) -> Role {
        let role = if worker.rng.f64() < worker.strong { Role::Writer } else { Role::Reader };
        probe.request();
        worker.load.manager.begin(&mut worker.session);
        match role {
            Role::Reader => worker.query(probe),
            Role::Writer => {
                let index = worker.rng.usize(..worker.load.relations);
                worker.alter(index, probe);
            }
        }
        worker.load.manager.release_all(&mut worker.session, probe);
        probe.granted();
        probe.released();
        role
    }

    fn own_tallies(LockMgrWorker { session, .. }: &LockMgrWorker<D>) -> Vec<(&'static str, u64)> {
        let mut tallies = wait_stats::tallies(Some(session.backend.spinner.stats));
        tallies.extend([("locks", session.locks), ("fast_locks", session.fast_locks)]);
        tallies
    }

    fn check(&self, workers: &[&LockMgrWorker<D>], _: Done) -> Result<(), String> {
        if workers.iter().any(|worker| worker.saw_change) {
            return Err("a relation was changed while another transaction had it locked".into());
        }
        self.manager.check_idle().map_err(String::from)
    }
}
