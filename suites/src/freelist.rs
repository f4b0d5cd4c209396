//! The `freelist` suite: each operation reads a page of a table that is larger than the pool.

use super::common::think;
use super::entry::Entry;
use super::pool::{self, MISS_RATIO, READ};
use super::variant::{Placed, Variant, variants};
use super::wait_stats::{DELAYS, SLEEPS, SPINS};
use crate::postgres::buffers::{Feeder, Pool, Session, Tag, Victims};
use contend_locks::about::About;
use contend_locks::memory::{Context, Memory};
use contend_locks::postgres::spinlock::SPIN_KNOBS;
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Knob, Metric, Pace, Parameter, Per, Probe, Role, Setup,
    Suite, Work, Workload,
};
use crossbeam::channel::{Receiver, Sender, bounded};
use std::sync::Mutex;
use std::time::{Duration, Instant};

const PARAMETERS: &[Parameter] = &[
    pool::pool("16384"),
    Parameter {
        name: "ratio",
        kind: Kind::Count(1, 1000),
        default: "4",
        help: "the size of the data, in pools",
    },
    Parameter {
        name: "skew",
        kind: Kind::Percent,
        default: "0",
        help: "share of reads that go to the hottest tenth of a pool",
    },
    Parameter {
        name: "period",
        kind: Kind::Duration,
        default: "1ms",
        help: "the time between the feeder's rounds",
    },
    READ,
    think("exp:200ns"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[&[], &[("period", "20ms"), ("skew", "80")]],
    threads: &[Exactly(2), Exactly(32), PerCpu(1)],
    source: "pgsql-hackers, 2013: tps of select-only on 8 cores, with 18 GB of data and a pool of 5 GB; repeats differed by up to 37%",
    figures: &[
        &["clients", "8", "16", "32", "64"],
        &["head", "11,997", "8,455", "4,989", "2,757"],
        &["bgwriter feeds the list", "19,807", "13,296", "8,388", "2,821"],
    ],
};

const BATCH: Knob =
    Knob::count("batch", 64, 1..=1 << 16, "buffers that a backend claims from the hand at a time");

/// How victims are found, and whether a background writer feeds the freelist.
type VictimPolicy = (Victims, bool);

variants! {
    VictimPolicy:
    Locked = (Victims::Locked, false), "lwlock", "the freelist and the sweep under one LWLock, as in 9.3";
    Fed = (Victims::Locked, true), "bgwriter", "the same, with a background writer that feeds the list";
    AtomicClock = (Victims::Atomic, false), "atomic-clock", "a spinlock for the list and an atomic hand, as in 9.5";
    NoFreelist = (Victims::ClockOnly, false), "no-freelist", "only the atomic hand";
    BatchedClock = (Victims::Batched(BATCH.default), false), "batched-clock", "only the hand, advanced 64 buffers at a time, as proposed in 2026";
}

pub fn suite(contenders: Vec<Contender>) -> Suite {
    const METRICS: &[Metric] = &[
        MISS_RATIO,
        Metric { name: "sweep_length", tally: "swept", per: Per::Tally("victims") },
        Metric { name: "freelist_ratio", tally: "listed", per: Per::Tally("victims") },
        Metric { name: "lock_hold_ns", tally: "hold_ns", per: Per::Audited("holds") },
        Metric {
            name: "listed_hold_ns",
            tally: "listed_hold_ns",
            per: Per::Audited("listed_holds"),
        },
        SPINS,
        DELAYS,
        SLEEPS,
    ];
    Suite {
        name: "freelist",
        summary: "Backends read pages through a buffer pool that is too small, and so must find victims.",
        parameters: PARAMETERS,
        metrics: METRICS,
        contenders,
        vet: pool::vet,
        pace: |params, _| Pace {
            serial_ns: 200.0,
            parallel_ns: params.number("think") + params.number("read"),
            setup_ns: 2500.0 * params.number("pool"),
        },
        load: None,
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// Picks pages.
struct Pages {
    hot: u64,
    all: u64,
    skew: f64,
    rng: fastrand::Rng,
}

impl Pages {
    fn new(setup: &Setup) -> Self {
        let (pool, ratio) = (setup.params.count("pool") as u64, setup.params.count("ratio") as u64);
        Pages {
            hot: pool / 10,
            all: pool * ratio,
            skew: setup.params.number("skew") / 100.0,
            rng: fastrand::Rng::with_seed(setup.seed),
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Tag {
        let among = if self.rng.f64() < self.skew { self.hot } else { self.all };
        self.rng.u64(..among)
    }
}

/// The pool, and its background writer.
pub struct FreelistWorkload<D: Placed<VictimPolicy>> {
    pool: &'static Pool<D::Memory>,
    period: Duration,
    /// With the time until its next round, which passes only in this contender's slices.
    feeder: Mutex<(Feeder<D::Memory>, Duration)>,
    dismissal: (Sender<()>, Receiver<()>),
}

pub struct FreelistWorker<M: Memory> {
    pool: &'static Pool<M>,
    pages: Pages,
    reads: u64,
    session: Session<M>,
}

impl<D: Placed<VictimPolicy>> Entry for FreelistWorkload<D> {
    const ABOUT: About = D::Variant::ABOUT;

    fn knobs() -> Vec<Knob> {
        let is_batched = matches!(D::Variant::SETTING.0, Victims::Batched(_));
        SPIN_KNOBS.into_iter().chain(is_batched.then_some(BATCH)).collect()
    }
}

impl<D: Placed<VictimPolicy>> Workload for FreelistWorkload<D> {
    type Worker = FreelistWorker<D::Memory>;

    const HELPER: bool = D::Variant::SETTING.1;

    fn new(setup: &Setup) -> Self {
        let (context, buffers, mut pages) =
            (Context::new(setup), setup.params.count("pool"), Pages::new(setup));
        let victims = match D::Variant::SETTING.0 {
            Victims::Batched(_) => Victims::Batched(context.knob(&BATCH).min(buffers as u32)),
            other => other,
        };
        let pool = context.place("pool", Pool::new(&context, buffers, 128, victims, None));
        // Fills it, and then lets the hand go round a few times.
        pool::warm(
            &context,
            pool,
            (0..buffers as u64).chain((0..2 * buffers).map(|_| pages.next())),
        );
        let period = Duration::from_nanos(setup.params.number("period") as u64);
        // A round may be shorter than the period, so it starts at a random point of one.
        let first_round = period.mul_f64(pages.rng.f64());
        let feeder = Mutex::new((pool.feeder(&context), first_round));
        FreelistWorkload { pool, period, feeder, dismissal: bounded(1) }
    }

    fn bytes(params: &Params, _: usize) -> u64 {
        pool::bytes(params)
    }

    fn worker(&self, _: usize, setup: &Setup) -> Self::Worker {
        let session = Session::new(&Context::new(setup), Some(setup.draws("read")));
        FreelistWorker { pool: self.pool, pages: Pages::new(setup), reads: 0, session }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut Self::Worker, _: Work, probe: &mut P) -> Role {
        let tag = worker.pages.next();
        probe.request();
        worker.pool.read(&mut worker.session, tag, probe);
        probe.granted();
        probe.released();
        worker.reads += 1;
        Role::Writer
    }

    fn help(&self) {
        let (feeder, remaining) = &mut *self.feeder.lock().expect("a panic ends the round");
        loop {
            let start = Instant::now();
            if self.dismissal.1.recv_timeout(*remaining).is_ok() {
                *remaining = remaining.saturating_sub(start.elapsed());
                return;
            }
            self.pool.feed(feeder);
            *remaining = self.period;
        }
    }

    fn dismiss(&self) {
        self.dismissal.0.send(()).expect("both ends are kept together");
    }

    fn own_tallies(
        FreelistWorker { session, reads, .. }: &Self::Worker,
    ) -> Vec<(&'static str, u64)> {
        let (stats, [listed, swept]) = (session.stats, session.stats.holds);
        let own = [
            ("reads", *reads),
            ("misses", stats.misses),
            ("victims", stats.victims),
            ("listed", stats.listed),
            ("swept", stats.swept),
            ("holds", listed.0 + swept.0),
            ("hold_ns", listed.1 + swept.1),
            ("listed_holds", listed.0),
            ("listed_hold_ns", listed.1),
        ];
        pool::tallies(session, &own)
    }

    fn check(&self, workers: &[&Self::Worker], _: Done) -> Result<(), String> {
        pool::check(self.pool, usize::MAX, workers.iter().map(|worker| &worker.session))
    }
}
