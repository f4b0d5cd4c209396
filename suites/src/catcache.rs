//! The `catcache` suite: each operation is a lookup in a backend's private catalog cache.

use super::catcache_clock::{Clock, Ticks};
use super::common::think;
use super::entry::Entry;
use super::variant::{Variant, variants};
use crate::postgres::catcache::{Bound, CatCache};
use contend_locks::about::About;
use contend_results::Params;
use contend_results::input::ThreadCount::Exactly;
use contend_round::{
    Contender, Done, Draws, Experiment, KERNEL_NS, Kind, Metric, Pace, Parameter, Per, Probe, Role,
    Setup, Suite, Work, Workload,
};
use std::marker::PhantomData;
use std::time::Duration;

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "keys",
        kind: Kind::Count(1, 100_000_000),
        default: "1000",
        help: "catalog rows in use at a time",
    },
    Parameter {
        name: "distribution",
        kind: Kind::Choice(&["uniform", "exponential"]),
        default: "uniform",
        help: "how they are chosen",
    },
    Parameter {
        name: "drift",
        kind: Kind::Percent,
        default: "0",
        help: "share of lookups after which the oldest row gives way to a new one",
    },
    Parameter {
        name: "negative",
        kind: Kind::Percent,
        default: "10",
        help: "share of keys that have no row",
    },
    Parameter {
        name: "prune_age",
        kind: Kind::Duration,
        default: "2ms",
        help: "how long an entry may go unused",
    },
    Parameter {
        name: "limit",
        kind: Kind::Count(1, 100_000_000),
        default: "4000",
        help: "size-limit's most entries",
    },
    Parameter {
        name: "statement",
        kind: Kind::Count(1, 1_000_000_000_000),
        default: "20",
        help: "lookups in a statement",
    },
    Parameter {
        name: "miss",
        kind: Kind::Work,
        default: "1us",
        help: "scanning the catalog, on a miss",
    },
    think("50ns"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[], &[("drift", "20")]],
    threads: &[Exactly(1)],
    source: "pgsql-hackers, 2019: patch 13, with 100 to 1,000,000 tables; pruning probably never ran",
    figures: &[
        &["tables", "least, of master", "most"],
        &["one row each", "98.6%", "105.0%"],
        &["empty", "96.6%", "107.6%"],
    ],
};

/// What bounds the cache.
pub enum Eviction {
    Nothing,
    Age(Ticks),
    Size,
}

variants! {
    Eviction:
    NoPruning = Eviction::Nothing, "no-pruning", "entries stay for ever, as released";
    StatementClock = Eviction::Age(Ticks::Never), "statement-clock", "prunes by age, with the time at which the statement began";
    StatementTimer = Eviction::Age(Ticks::InStatement), "statement-timer", "prunes by age, with a timer set for each statement";
    PeriodicTimer = Eviction::Age(Ticks::Periodically), "periodic-timer", "prunes by age, with a timer that runs all the time";
    SizeLimit = Eviction::Size, "size-limit", "evicts the least recently used, beyond a number of entries";
}

pub fn suite(contenders: Vec<Contender>) -> Suite {
    const METRICS: &[Metric] = &[
        Metric { name: "entries", tally: "entries", per: Per::Level },
        Metric { name: "memory_bytes", tally: "bytes", per: Per::Level },
        Metric { name: "miss_ratio", tally: "misses", per: Per::Op },
        Metric { name: "pruned_per_op", tally: "pruned", per: Per::Op },
    ];
    Suite {
        name: "catcache",
        summary: "A backend looks up rows in its private catalog cache, which has no lock.",
        parameters: PARAMETERS,
        metrics: METRICS,
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace {
            serial_ns: 0.0,
            parallel_ns: params.number("think") + params.number("miss"),
            setup_ns: 1500.0 * params.number("keys"),
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// The entries that drift may add to a cache, which is the memory that the plan allows for.
const MOST_GROWTH: u64 = 1 << 20;

/// Nothing is shared.
pub struct CatCacheWorkload<V>(PhantomData<fn() -> V>);

pub struct CatCacheWorker {
    cache: CatCache,
    clock: Clock,
    /// The keys in use.
    first_key: u64,
    keys: u64,
    exponential: bool,
    drift: f64,
    /// Out of 1,000.
    negative: u64,
    statement: u64,
    /// Lookups left in this one.
    remaining: u64,
    miss: Draws,
    rng: fastrand::Rng,
    misses: u64,
    misread: bool,
}

impl CatCacheWorker {
    #[inline(always)]
    fn is_full(&self) -> bool {
        self.cache.len() as u64 >= self.keys + MOST_GROWTH
    }

    /// What the catalog has for `key`.
    #[inline(always)]
    fn row(&self, key: u64) -> Option<u64> {
        (key.wrapping_mul(7919) % 1000 >= self.negative).then_some(!key)
    }
}

impl<V: Variant<Eviction>> Entry for CatCacheWorkload<V> {
    const ABOUT: About = V::ABOUT;
}

impl<V: Variant<Eviction>> Workload for CatCacheWorkload<V> {
    type Worker = CatCacheWorker;

    fn new(_: &Setup) -> Self {
        CatCacheWorkload(PhantomData)
    }

    fn bytes(params: &Params, threads: usize) -> u64 {
        let entries = params.count("keys") as u64
            + if params.number("drift") > 0.0 { MOST_GROWTH } else { 0 };
        threads as u64 * entries * CatCache::BYTES_PER_ENTRY
    }

    fn worker(&self, _: usize, setup: &Setup) -> CatCacheWorker {
        let (params, age) = (setup.params, setup.params.number("prune_age") as u64);
        let (bound, ticks) = match V::SETTING {
            Eviction::Nothing => (Bound::Nothing, Ticks::Never),
            Eviction::Age(ticks) => (Bound::Age(age), ticks),
            Eviction::Size => (Bound::Entries(params.count("limit")), Ticks::Never),
        };
        let mut worker = CatCacheWorker {
            cache: CatCache::new(bound),
            clock: Clock::new(ticks, Duration::from_nanos(age)),
            first_key: 0,
            keys: params.count("keys") as u64,
            exponential: params.is("distribution", "exponential"),
            drift: params.number("drift") / 100.0,
            negative: (10.0 * params.number("negative")).round() as u64,
            statement: params.count("statement") as u64,
            remaining: 0,
            miss: setup.draws("miss"),
            rng: fastrand::Rng::with_seed(setup.seed),
            misses: 0,
            misread: false,
        };
        // A long-lived backend has seen every key, the likeliest last.
        for key in 0..worker.keys {
            let row = worker.row(key);
            worker.cache.search(key, 0, || row);
        }
        worker
    }

    fn switch(worker: &mut CatCacheWorker, on: bool) {
        worker.clock.switch(on);
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut CatCacheWorker, _: Work, probe: &mut P) -> Role {
        // The newest keys are the likeliest: a tenth of them get 63% of the lookups.
        let age = match worker.exponential {
            true => {
                (-(1.0 - worker.rng.f64()).ln() * worker.keys as f64 / 10.0) as u64 % worker.keys
            }
            false => worker.rng.u64(..worker.keys),
        };
        let key = worker.first_key + worker.keys - 1 - age;
        worker.first_key += u64::from(worker.rng.f64() < worker.drift && !worker.is_full());
        let row = worker.row(key);
        probe.request();
        if worker.remaining == 0 {
            worker.clock.next_statement();
            worker.remaining = worker.statement;
        }
        worker.remaining -= 1;
        let found = worker.cache.search(key, worker.clock.now(), || {
            worker.misses += 1;
            P::run(worker.miss.draw());
            row
        });
        probe.granted();
        probe.released();
        worker.misread |= found != row;
        Role::Reader
    }

    fn own_tallies(worker: &CatCacheWorker) -> Vec<(&'static str, u64)> {
        vec![
            ("misses", worker.misses),
            ("pruned", worker.cache.pruned),
            (KERNEL_NS, worker.clock.kernel_ns),
        ]
    }

    fn levels(&self, workers: &[&CatCacheWorker]) -> Vec<(&'static str, f64)> {
        let mean = |level: fn(&CatCache) -> usize| {
            workers.iter().map(|worker| level(&worker.cache)).sum::<usize>() as f64
                / workers.len() as f64
        };
        vec![("entries", mean(CatCache::len)), ("bytes", mean(CatCache::bytes))]
    }

    fn check(&self, workers: &[&CatCacheWorker], _: Done) -> Result<(), String> {
        if workers.iter().any(|worker| worker.misread) {
            Err("a lookup returned another row than the catalog has".into())
        } else if workers.iter().any(|worker| worker.cache.reachable() != worker.cache.len()) {
            Err("an entry was lost from its bucket".into())
        } else if workers.iter().any(|worker| worker.is_full()) {
            Err(format!(
                "the cache grew by its limit of {MOST_GROWTH} entries; lower `drift`, --time or --budget"
            ))
        } else {
            Ok(())
        }
    }
}
