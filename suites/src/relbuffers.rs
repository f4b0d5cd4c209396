//! The `relbuffers` suite: each operation reads a page, or fills a small relation and drops it.

use super::common::think;
use super::entry::Entry;
use super::pool::{self, MISS_RATIO, READ};
use super::variant::{Variant, variants};
use super::wait_stats::{DELAYS, SLEEPS, SPINS};
use crate::postgres::buffers::{Dropping, Pool, Session, Tag, Victims, tag};
use contend_locks::about::About;
use contend_locks::memory::{Context, Memory, Native};
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Metric, Pace, Parameter, Per, Probe, Role, Setup, Suite,
    Work, Workload,
};
use std::marker::PhantomData;

const PARAMETERS: &[Parameter] = &[
    pool::pool("32768"),
    Parameter {
        name: "misses",
        kind: Kind::Percent,
        default: "50",
        help: "share of reads that are of a page never seen before",
    },
    Parameter {
        name: "relations",
        kind: Kind::Count(1, 10_000_000),
        default: "100",
        help: "relations that reads are spread over",
    },
    Parameter {
        name: "drops",
        kind: Kind::Percent,
        default: "0",
        help: "share of operations that fill and drop a relation of 8 pages",
    },
    Parameter {
        name: "partitions",
        kind: Kind::Count(1, 65_536),
        default: "128",
        help: "locks on the mapping",
    },
    READ,
    think("exp:200ns"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[("drops", "0.1"), ("misses", "10")], &[]],
    threads: &[Exactly(1), PerCpu(1)],
    source: "pgsql-hackers, 2019: tps on 16 cores; no drops were timed",
    figures: &[
        &["workload", "clients", "master", "cached-buffer hash", "of master"],
        &["read-write", "16", "14,754", "14,691", "99.6%"],
        &["read-only", "1", "29,690", "27,833", "93.7%"],
        &["read-only", "16", "300,935", "283,383", "94.1%"],
    ],
};

/// The pages of a relation that is dropped.
const BLOCKS: u32 = 8;

variants! {
    Dropping:
    Scan = Dropping::Scan, "scan", "a drop compares every buffer's tag, as released";
    RelationHash = Dropping::Index, "relation-hash", "every miss keeps a list of each relation's buffers, as proposed in 2019";
    Lookup = Dropping::Lookup, "lookup", "a drop looks up each block, as 14 does in recovery";
}

pub fn suite(contenders: Vec<Contender>) -> Suite {
    const METRICS: &[Metric] = &[
        Metric { name: "drop_ns", tally: "drop_ns", per: Per::Tally("drops") },
        Metric { name: "hit_ns", tally: "hit_ns", per: Per::Audited("timed_hits") },
        Metric { name: "miss_ns", tally: "miss_ns", per: Per::Audited("timed_misses") },
        MISS_RATIO,
        SPINS,
        DELAYS,
        SLEEPS,
    ];
    Suite {
        name: "relbuffers",
        summary: "Backends read pages through the buffer pool, and now and then drop a relation's buffers.",
        parameters: PARAMETERS,
        metrics: METRICS,
        contenders,
        vet: pool::vet,
        pace: |params, _| {
            // A slice must see some drops, and a scan takes up to 10 ns a buffer.
            let (drops, read) =
                (params.number("drops") / 100.0, params.number("think") + params.number("read"));
            let scan =
                if drops > 0.0 { 10.0 * params.number("pool") * drops.max(0.02) } else { 0.0 };
            Pace {
                serial_ns: 100.0,
                parallel_ns: read + scan,
                setup_ns: 1000.0 * params.number("pool"),
            }
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// The pool. Relations from `relations` up are the workers' own, to fill and drop.
pub struct RelBuffersWorkload<V> {
    pool: &'static Pool<Native>,
    relations: usize,
    /// Pages that are read again and again: an eighth of the pool.
    hot: usize,
    variant: PhantomData<fn() -> V>,
}

impl<V> RelBuffersWorkload<V> {
    /// Pages are dealt out over the relations.
    #[inline(always)]
    fn page(&self, number: usize) -> Tag {
        tag(number % self.relations, (number / self.relations) as u32)
    }
}

pub struct RelBuffersWorker<V> {
    load: RelBuffersWorkload<V>,
    own_relation: usize,
    /// The number of its next new page, and the step to the one after.
    unseen: (usize, usize),
    misses: f64,
    drops: f64,
    rng: fastrand::Rng,
    /// Reads, and those that missed.
    reads: [u64; 2],
    /// Timed hits, misses and drops, and how long they took.
    timed: [(u64, u64); 3],
    session: Session<Native>,
}

impl<V: Variant<Dropping>> Entry for RelBuffersWorkload<V> {
    const ABOUT: About = V::ABOUT;
    const WEAKER_CONTRACT: Option<&'static str> = match V::SETTING {
        Dropping::Lookup => {
            Some("a server can use it only in recovery, where it knows a relation's size")
        }
        _ => None,
    };
}

impl<V: Variant<Dropping>> Workload for RelBuffersWorkload<V> {
    type Worker = RelBuffersWorker<V>;

    const ROLES: Option<[&'static str; 2]> = Some(["read", "drop"]);

    fn new(setup: &Setup) -> Self {
        let (context, [buffers, partitions, relations]) = (
            Context::new(setup),
            ["pool", "partitions", "relations"].map(|name| setup.params.count(name)),
        );
        let indexed = (V::SETTING == Dropping::Index).then_some(relations + context.threads);
        let pool = context
            .place("pool", Pool::new(&context, buffers, partitions, Victims::Atomic, indexed));
        let load = RelBuffersWorkload { pool, relations, hot: buffers / 8, variant: PhantomData };
        pool::warm(
            &context,
            pool,
            (0..buffers).chain((0..2).flat_map(|_| 0..load.hot)).map(|number| load.page(number)),
        );
        load
    }

    fn bytes(params: &Params, _: usize) -> u64 {
        pool::bytes(params) + 16 * params.count("relations") as u64
    }

    fn worker(&self, index: usize, setup: &Setup) -> RelBuffersWorker<V> {
        RelBuffersWorker {
            load: RelBuffersWorkload { ..*self },
            own_relation: self.relations + index,
            unseen: (setup.params.count("pool") + index, setup.cpus.len()),
            misses: setup.params.number("misses") / 100.0,
            drops: setup.params.number("drops") / 100.0,
            rng: fastrand::Rng::with_seed(setup.seed),
            reads: [0; 2],
            timed: [(0, 0); 3],
            session: Session::new(&Context::new(setup), Some(setup.draws("read"))),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut RelBuffersWorker<V>, _: Work, probe: &mut P) -> Role {
        let (pool, session) = (worker.load.pool, &mut worker.session);
        let mut note = |kind: usize, since: u64| {
            let (count, ns) = &mut worker.timed[kind];
            (*count, *ns) = (*count + 1, *ns + (Native::now() - since));
        };
        let role = if worker.rng.f64() < worker.drops { Role::Writer } else { Role::Reader };
        if role == Role::Writer {
            (0..BLOCKS)
                .for_each(|block| _ = pool.read(session, tag(worker.own_relation, block), probe));
            probe.request();
            let since = Native::now();
            pool.drop_relation(session, V::SETTING, worker.own_relation, BLOCKS);
            note(2, since);
        } else {
            let new = worker.rng.f64() < worker.misses;
            let page = worker.load.page(if new {
                worker.unseen.0
            } else {
                worker.rng.usize(..worker.load.hot)
            });
            worker.unseen.0 += usize::from(new) * worker.unseen.1;
            probe.request();
            let since = P::AUDITS.then(Native::now);
            let missed = pool.read(session, page, probe);
            since.into_iter().for_each(|since| note(missed.into(), since));
            worker.reads = [worker.reads[0] + 1, worker.reads[1] + u64::from(missed)];
        }
        probe.granted();
        probe.released();
        role
    }

    fn own_tallies(worker: &RelBuffersWorker<V>) -> Vec<(&'static str, u64)> {
        let names = [
            "reads",
            "misses",
            "timed_hits",
            "hit_ns",
            "timed_misses",
            "miss_ns",
            "drops",
            "drop_ns",
        ];
        let counts =
            worker.reads.into_iter().chain(worker.timed.into_iter().flat_map(<[u64; 2]>::from));
        pool::tallies(&worker.session, &names.into_iter().zip(counts).collect::<Vec<_>>())
    }

    fn check(&self, workers: &[&RelBuffersWorker<V>], _: Done) -> Result<(), String> {
        pool::check(self.pool, self.relations, workers.iter().map(|worker| &worker.session))
    }
}
