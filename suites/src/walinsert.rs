//! The `walinsert` suite: each operation inserts a record into the write-ahead log, and some then
//! commit, which flushes the log as far as their record.

use super::common::think;
use super::entry::Entry;
use super::variant::{Placed, Variant, variants};
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::postgres::wal::Reservation::{self, LockFree, Spinlock};
use crate::postgres::wal::{Design, PAGE_BYTES, Session, Wal};
use contend_locks::about::About;
use contend_locks::memory::{Context, Memory};
use contend_locks::postgres::spinlock::SPIN_KNOBS;
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Knob, Metric, Pace, Parameter, Per, Probe, Role, Setup,
    Suite, Work, Workload,
};

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "record",
        kind: Kind::Count(32, 1 << 20),
        default: "128",
        help: "bytes in a record, which are rounded up to a multiple of 8",
    },
    Parameter {
        name: "commits",
        kind: Kind::Percent,
        default: "1",
        help: "share of records whose backend then waits for a flush",
    },
    Parameter {
        name: "wal_buffers",
        kind: Kind::Count(4, 1 << 18),
        default: "512",
        help: "pages of 8 KiB in memory",
    },
    Parameter {
        name: "write",
        kind: Kind::Work,
        default: "2us",
        help: "each write or flush of the log, besides reading its pages",
    },
    think("exp:1us"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[], &[("commits", "100")]],
    threads: &[Exactly(2), Exactly(32), PerCpu(1)],
    source: "pgsql-hackers, 2025: Lock-free XLog Reservation from WAL",
    figures: &[],
};

const fn design(reservation: Reservation, insert_locks: u32) -> Design {
    Design { reservation, insert_locks }
}

variants! {
    Design:
    Spinlock8 = design(Spinlock, 8), "spinlock", "reserves under insertpos_lck, with 8 insertion locks, as in 18";
    Spinlock128 = design(Spinlock, 128), "spinlock-128", "reserves under insertpos_lck, with 128 insertion locks";
    LockFree8 = design(LockFree, 8), "lock-free", "reserves by fetch-and-add, and passes prev-links through a hash table";
    LockFree128 = design(LockFree, 128), "lock-free-128", "reserves by fetch-and-add, with 128 insertion locks, as proposed in 2025";
}

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "walinsert",
        summary: "Backends insert records into the write-ahead log, and some wait for a flush.",
        parameters: PARAMETERS,
        metrics: &[
            Metric { name: "writes_per_op", tally: "writes", per: Per::Op },
            Metric { name: "buffers_full_ratio", tally: "evictions", per: Per::Tally("writes") },
            SPINS,
            DELAYS,
            SLEEPS,
        ],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| {
            let pages = params.number("record") / f64::from(PAGE_BYTES);
            let writes = pages.max(params.number("commits") / 100.0);
            Pace {
                serial_ns: 100.0 + 3000.0 * pages + writes * params.number("write"),
                parallel_ns: params.number("think") + 200.0,
                setup_ns: 4000.0 * params.number("wal_buffers"),
            }
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// The log.
pub struct WalInsertWorkload<D: Placed<Design>> {
    wal: Wal<D::Memory>,
}

pub struct WalInsertWorker<M: Memory> {
    wal: Wal<M>,
    session: Session<M>,
    /// The chance that an operation commits.
    commits: f64,
    rng: fastrand::Rng,
}

impl<D: Placed<Design>> WalInsertWorkload<D> {
    const INSERT_LOCKS: Knob = Knob::count(
        "insert_locks",
        D::Variant::SETTING.insert_locks,
        1..=4096,
        "NUM_XLOGINSERT_LOCKS: how many backends can copy records at once",
    );
}

impl<D: Placed<Design>> Entry for WalInsertWorkload<D> {
    const ABOUT: About = D::Variant::ABOUT;

    fn knobs() -> Vec<Knob> {
        [Self::INSERT_LOCKS].into_iter().chain(SPIN_KNOBS).collect()
    }
}

impl<D: Placed<Design>> Workload for WalInsertWorkload<D> {
    type Worker = WalInsertWorker<D::Memory>;

    fn new(setup: &Setup) -> Self {
        let context = Context::new(setup);
        let design =
            Design { insert_locks: context.knob(&Self::INSERT_LOCKS), ..D::Variant::SETTING };
        let [buffers, record] = ["wal_buffers", "record"].map(|name| setup.params.count(name));
        WalInsertWorkload { wal: Wal::new(&context, design, buffers, record as u64) }
    }

    fn bytes(params: &Params, _: usize) -> u64 {
        /// More than the most insertion locks take.
        const LOCKS: u64 = 1 << 20;
        params.count("wal_buffers") as u64 * (u64::from(PAGE_BYTES) + 8) + LOCKS
    }

    fn worker(&self, index: usize, setup: &Setup) -> Self::Worker {
        WalInsertWorker {
            wal: self.wal.share(),
            session: self.wal.session(&Context::new(setup), index, setup.draws("write")),
            commits: setup.params.number("commits") / 100.0,
            rng: fastrand::Rng::with_seed(setup.seed),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut Self::Worker, _: Work, probe: &mut P) -> Role {
        let commits = worker.rng.f64() < worker.commits;
        probe.request();
        let end = worker.wal.insert(&mut worker.session, probe);
        if commits {
            worker.wal.flush(&mut worker.session, end, probe);
        }
        probe.granted();
        probe.released();
        Role::Writer
    }

    fn own_tallies(WalInsertWorker { session, .. }: &Self::Worker) -> Vec<(&'static str, u64)> {
        let mut tallies = wait_stats::tallies(Some(session.backend.spinner.stats));
        tallies.extend([("writes", session.writes), ("evictions", session.evictions)]);
        tallies
    }

    fn check(&self, workers: &[&Self::Worker], done: Done) -> Result<(), String> {
        match workers.iter().find_map(|worker| worker.session.flaw) {
            Some(flaw) => Err(flaw.into()),
            None => self.wal.check(done.ops).map_err(String::from),
        }
    }
}
