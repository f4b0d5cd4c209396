//! The `clog` suite: each operation is a transaction that looks up the status of some
//! older ones, and then sets its own.

use super::common::think;
use super::entry::Entry;
use super::variant::{Placed, Variant, variants};
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::postgres::clog::{Clog, SPARE_PAGES, Session, Setting, Shape, XIDS_PER_PAGE};
use contend_locks::about::About;
use contend_locks::memory::Context;
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Knob, Metric, Pace, Parameter, Per, Probe, Role, Setup,
    Suite, Work, Workload,
};

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "age",
        kind: Kind::Count(1, 100_000),
        default: "100",
        help: "pages of history, of 32,768 transactions each, that lookups span",
    },
    Parameter {
        name: "lookups",
        kind: Kind::Count(0, 10_000),
        default: "2",
        help: "status lookups in each transaction",
    },
    Parameter {
        name: "miss",
        kind: Kind::Work,
        default: "2us",
        help: "reading or writing a page, besides copying it",
    },
    Parameter {
        name: "subxacts",
        kind: Kind::Count(0, 10_000),
        default: "0",
        help: "subtransactions in each transaction",
    },
    think("exp:1us"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[], &[("age", "4")]],
    threads: &[Exactly(2), Exactly(32), PerCpu(1)],
    source: "pgsql-hackers, 2016: tps of unlogged TPC-B on 8 sockets with 128 CPUs",
    figures: &[
        &["clients", "2", "128", "256"],
        &["32 slots", "2,832", "35,001", "26,756"],
        &["128 slots", "2,909", "50,685", "40,998"],
        &["128 + group", "2,981", "53,043", "50,779"],
        &["128 + content lock", "2,843", "56,261", "54,059"],
        &["128 + no content lock", "2,630", "56,554", "54,429"],
    ],
};

const fn shape(banks: usize, slots_per_bank: usize, setting: Setting) -> Shape {
    Shape { banks, slots_per_bank, setting }
}

variants! {
    Shape:
    Buffers32 = shape(1, 32, Setting::Exclusive), "buffers-32", "32 slots under one control lock, as in 9.5";
    Buffers128 = shape(1, 128, Setting::Exclusive), "buffers-128", "128 slots, as in 9.6";
    GroupUpdate = shape(1, 128, Setting::Grouped), "group-update", "128 slots, and a leader sets waiting statuses, as in 11";
    ContentLock = shape(1, 128, Setting::ContentLock), "content-lock", "128 slots; setters share the control lock, and lock the page";
    NoContentLock = shape(1, 128, Setting::Atomically), "no-content-lock", "128 slots; setters share it, and compare-and-swap";
    Banks = shape(8, 16, Setting::Grouped), "banks", "8 banks of 16 slots with a lock each, and group update, as in 17";
}

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "clog",
        summary: "Transactions look up old statuses in the commit log, then set their own.",
        parameters: PARAMETERS,
        metrics: &[
            Metric { name: "miss_ratio", tally: "misses", per: Per::Tally("lookups") },
            Metric { name: "batch_size", tally: "members", per: Per::Tally("groups") },
            Metric { name: "grouped_ratio", tally: "members", per: Per::Op },
            SPINS,
            DELAYS,
            SLEEPS,
        ],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace {
            serial_ns: 200.0 + 10.0 * params.number("subxacts") + 500.0 * params.number("lookups"),
            parallel_ns: params.number("think") + params.number("lookups") * params.number("miss"),
            setup_ns: 10e3 * params.number("age"),
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// The log.
pub struct ClogWorkload<D: Placed<Shape>> {
    clog: &'static Clog<D::Memory>,
    subtransactions: u64,
}

pub struct ClogWorker<D: Placed<Shape>> {
    load: ClogWorkload<D>,
    /// How far back a lookup may reach.
    span: u64,
    lookups: usize,
    looked_up: u64,
    rng: fastrand::Rng,
    misread: bool,
    session: Session<D::Memory>,
}

impl<D: Placed<Shape>> ClogWorkload<D> {
    const SLOTS: Knob = Knob::count(
        "slots",
        D::Variant::SETTING.slots_per_bank as u32,
        16..=1024,
        "pages in memory, in each bank",
    );
}

impl<D: Placed<Shape>> Entry for ClogWorkload<D> {
    const ABOUT: About = D::Variant::ABOUT;

    fn knobs() -> Vec<Knob> {
        vec![Self::SLOTS]
    }
}

impl<D: Placed<Shape>> Workload for ClogWorkload<D> {
    type Worker = ClogWorker<D>;

    fn new(setup: &Setup) -> Self {
        let context = Context::new(setup);
        let shape =
            Shape { slots_per_bank: context.knob(&Self::SLOTS) as usize, ..D::Variant::SETTING };
        let clog = context.place("clog", Clog::new(&context, shape, setup.params.count("age")));
        ClogWorkload { clog, subtransactions: setup.params.count("subxacts") as u64 }
    }

    fn bytes(params: &Params, _: usize) -> u64 {
        (params.count("age") + SPARE_PAGES + 256) as u64 * 8192
    }

    fn worker(&self, _: usize, setup: &Setup) -> ClogWorker<D> {
        ClogWorker {
            load: ClogWorkload { ..*self },
            span: setup.params.count("age") as u64 * XIDS_PER_PAGE,
            lookups: setup.params.count("lookups"),
            looked_up: 0,
            rng: fastrand::Rng::with_seed(setup.seed),
            misread: false,
            session: Session::new(&Context::new(setup), setup.draws("miss")),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut ClogWorker<D>, _: Work, probe: &mut P) -> Role {
        let ClogWorkload { clog, subtransactions } = worker.load;
        probe.request();
        let xids = clog.begin(subtransactions);
        worker.looked_up += worker.lookups as u64;
        for _ in 0..worker.lookups {
            worker.misread |=
                !clog.look_up(&mut worker.session, xids.start - worker.rng.u64(1..=worker.span));
        }
        clog.finish(&mut worker.session, D::Variant::SETTING.setting, xids, probe);
        probe.granted();
        probe.released();
        Role::Writer
    }

    fn own_tallies(
        ClogWorker { session, looked_up, .. }: &ClogWorker<D>,
    ) -> Vec<(&'static str, u64)> {
        let mut tallies = wait_stats::tallies(Some(session.client.backend.spinner.stats));
        tallies.extend([("lookups", *looked_up), ("misses", session.client.misses)]);
        if D::Variant::SETTING.setting == Setting::Grouped {
            tallies.extend([("groups", session.groups), ("members", session.members)]);
        }
        tallies
    }

    fn check(&self, workers: &[&ClogWorker<D>], done: Done) -> Result<(), String> {
        /// More than a slice of 10 ms sets.
        const CHECKED: u64 = 8 * XIDS_PER_PAGE;
        match self.clog.first_wrong(CHECKED.min(done.ops * (1 + self.subtransactions))) {
            Some(xid) => Err(format!("lost update: transaction {xid} has the wrong status")),
            None if workers.iter().any(|worker| worker.misread) => {
                Err("a lookup returned another transaction's status".into())
            }
            None => Ok(()),
        }
    }
}
