//! Checks each advertised guarantee against the order of events in the coherence model,
//! where it is known exactly who was waiting when.

use super::params;
use contend_locks::about::Guarantee::{self, *};
use contend_locks::mutex::NUMA_BATCH;
use contend_model::simulate::{Operation, Scenario, Simulation, simulate};
use contend_model::{Model, ModelFault, Rules};
use contend_results::{Cpu, Params};
use contend_round::Role::{Reader, Writer};
use contend_round::shape::Shapes;
use contend_round::{Topology, Tuning, Workload};
use contend_suites::entry::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const THREADS: usize = 12;
const PER_NODE: usize = 4;

static NEVER: AtomicBool = AtomicBool::new(false);

/// A short simulation of constant work, with nothing tuned.
fn scenario<'a>(params: &'a Params, cpus: &'a [Cpu], stop: &'a AtomicBool) -> Scenario<'a> {
    Scenario {
        params,
        shapes: const { &Shapes::new() },
        tuning: Tuning::NONE,
        cpus,
        host_cpus: cpus.len(),
        rules: Rules::ALL[0],
        seed: 1,
        warm_ops: 1,
        counted_ops: 300,
        most_events: 100_000,
        stop,
    }
}

/// Simulates some operations on three nodes.
fn on_three_nodes<W: Workload>(suite: &str, think: f64, rules: Rules, seed: u64) -> Simulation {
    let cpu = |id| Cpu {
        id,
        core: id,
        cache: id / 2,
        socket: id / PER_NODE,
        node: Some(id / PER_NODE),
        kind: 0,
    };
    let cpus: Vec<_> = (0..THREADS).map(cpu).collect();
    let params = params(
        suite,
        &[
            // Under saturation, waits must outlast the spin of a lock that parks.
            ("hold", if think == 0.0 { 1000.0 } else { 300.0 }),
            ("think", think),
            ("reads", 50.0),
            ("commit.flush", 20e3),
            ("clog.age", 140.0),
            ("pool", 1024.0),
            ("clog.subxacts", 2.0),
            ("walinsert.record", 400.0),
            ("walinsert.wal_buffers", 4.0),
            ("lockmgr.tables", 3.0),
            ("lockmgr.strong", 5.0),
        ],
    );
    let scenario = Scenario {
        rules,
        seed,
        warm_ops: 100,
        counted_ops: 800,
        most_events: u64::MAX,
        ..scenario(&params, &cpus, &NEVER)
    };
    simulate::<W>(scenario).unwrap()
}

/// Simulations of a saturated lock and then of one that is often free, under each rule.
pub fn simulations<W: Workload>(suite: &str) -> impl Iterator<Item = Simulation> {
    (1..)
        .zip([0.0, 8000.0].into_iter().flat_map(|think| Rules::ALL.map(|rules| (think, rules))))
        .map(move |(seed, (think, rules))| on_three_nodes::<W>(suite, think, rules, seed))
}

/// The operations of each of the [`simulations`], in the order of their grants.
pub fn histories<W: Workload>(suite: &str) -> Vec<Vec<Operation>> {
    let mut histories: Vec<_> = simulations::<W>(suite).map(|one| one.operations).collect();
    histories.iter_mut().for_each(|history| history.sort_by_key(|operation| operation.granted));
    histories
}

/// For each operation that waited, those that were granted meanwhile.
fn waits(history: &[Operation]) -> impl Iterator<Item = (&Operation, &[Operation])> {
    history.iter().enumerate().filter_map(|(index, waiter)| {
        let since = waiter.waiting?;
        Some((waiter, &history[history.partition_point(|other| other.granted < since)..index]))
    })
}

/// The operations of `meanwhile` that asked only after `waiter` had begun to wait.
fn overtakers<'a>(
    waiter: &Operation,
    meanwhile: &'a [Operation],
) -> impl Iterator<Item = &'a Operation> {
    let since = waiter.waiting;
    meanwhile.iter().filter(move |other| Some(other.requested) > since)
}

/// Whether `guarantee` held throughout `history`.
pub fn holds(guarantee: Guarantee, history: &[Operation]) -> bool {
    let node = |operation: &Operation| operation.thread / PER_NODE;
    waits(history).all(|(waiter, meanwhile)| {
        let mut overtakers = overtakers(waiter, meanwhile);
        match guarantee {
            Fifo => overtakers.all(|other| (waiter.role, other.role) == (Reader, Reader)),
            BoundedBypass => {
                let mut seen = [false; THREADS];
                overtakers.all(|other| !std::mem::replace(&mut seen[other.thread], true))
            }
            // Those of its node that were already in line may follow a batch.
            NumaBatch => meanwhile.chunk_by(|a, b| node(a) == node(b)).all(|run| {
                node(&run[0]) == node(waiter) || run.len() <= NUMA_BATCH.default as usize + PER_NODE
            }),
            PhaseFair => {
                waiter.role == Writer
                    || meanwhile.iter().filter(|other| other.role == Writer).count() <= 1
            }
            ReadersFirst => waiter.role == Writer || overtakers.all(|other| other.role == Reader),
            WritersFirst => waiter.role == Reader || overtakers.all(|other| other.role == Writer),
            // Every run checks these: as the workload's invariant, or by finishing at all.
            Exclusion | Consistent | NoLostWakeup | OneLeader | ExactlyOnce | Durable | Exact
            | Bounded => true,
        }
    })
}

pub fn keeps_its_guarantees<W: Entry>(suite: &str) {
    let histories = histories::<W>(suite);
    let saturated = &histories[0];
    for &guarantee in W::ABOUT.guarantees {
        assert!(
            histories.iter().all(|history| holds(guarantee, history)),
            "{guarantee:?} is broken"
        );
        if [Fifo, BoundedBypass, NumaBatch, PhaseFair, ReadersFirst, WritersFirst]
            .contains(&guarantee)
        {
            let waited = histories.iter().map(|history| waits(history).count());
            assert!(waited.sum::<usize>() > 500, "too few waited to show {guarantee:?}");
        }
        if guarantee == NumaBatch {
            let moves =
                saturated.chunk_by(|a, b| a.thread / PER_NODE == b.thread / PER_NODE).count();
            assert!(moves < saturated.len() / 16, "the lock changed node {moves} times");
        }
    }
}

/// Checks that `W` keeps its invariant and finishes, with 128 threads on eight sockets.
pub fn survives_eight_sockets<W: Workload>(suite: &str) {
    let cpus = Topology::described("pack:8 numa:1 l3:2 core:4 pu:2".as_ref()).unwrap().cpus;
    for (seed, rules) in (1..).zip(Rules::ALL) {
        let think = if seed % 2 == 0 { 0.0 } else { 20e3 };
        let params = params(
            suite,
            &[
                ("think", think),
                ("reads", 20.0),
                ("commit.flush", 20e3),
                ("clog.age", 140.0),
                ("pool", 1024.0),
                ("clog.subxacts", 2.0),
                ("walinsert.record", 400.0),
                ("walinsert.wal_buffers", 4.0),
                ("lockmgr.tables", 18.0),
                ("lockmgr.strong", 5.0),
            ],
        );
        let scenario =
            Scenario { rules, seed, counted_ops: 500, ..scenario(&params, &cpus, &NEVER) };
        assert!(simulate::<W>(scenario).unwrap().counted_ops > 0);
    }
}

/// Checks that each knob of `W` keeps its invariant at both ends of its range, or near them.
pub fn survives_its_knobs<W: Entry>(suite: &str) {
    let params = params(
        suite,
        &[("think", 100.0), ("commit.flush", 20e3), ("clog.age", 140.0), ("pool", 1024.0)],
    );
    let (knobs, cpus) = (W::knobs(), super::cpus(THREADS));
    for knob in &knobs {
        assert!(knob.range.contains(&knob.default), "{}", knob.name);
        let lower = knobs.iter().filter(|lower| lower.at_most == Some(knob.name));
        let least = lower.map(|lower| lower.default).fold(*knob.range.start(), u32::max);
        // With few sleeps allowed, PostgreSQL's spinlock rightly gives up.
        for value in [least, (least + 2).min(*knob.range.end())]
            .into_iter()
            .filter(|_| knob.name != "num_delays")
        {
            let scenario = Scenario {
                tuning: &Tuning([(knob.name.into(), value)].into()),
                ..scenario(&params, &cpus, &NEVER)
            };
            let outcome = simulate::<W>(scenario).map(|simulation| simulation.counted_ops);
            assert!(matches!(outcome, Ok(1..)), "{}={value}: {outcome:?}", knob.name);
        }
    }
}

#[test]
fn an_endless_simulation_ends_when_it_is_stopped() {
    type Ticket = contend_suites::mutex::MutexWorkload<contend_locks::mutex::ticket::Ticket<Model>>;
    for threads in [1, THREADS] {
        let (params, cpus, stop) =
            (params("mutex", &[]), super::cpus(threads), AtomicBool::new(false));
        let scenario = Scenario {
            warm_ops: u64::MAX,
            counted_ops: u64::MAX,
            most_events: u64::MAX,
            ..scenario(&params, &cpus, &stop)
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                // The test holds whenever the stop comes; the sleep aims it at the middle.
                std::thread::sleep(std::time::Duration::from_millis(20));
                // Relaxed: the flag carries no other data.
                stop.store(true, Relaxed);
            });
            assert!(matches!(simulate::<Ticket>(scenario), Err(ModelFault::Stopped)));
        });
    }
}

#[test]
fn inline_data_travels_with_its_lock() {
    fn lines_that_move<W: Workload>(suite: &str, layout: &str) -> usize {
        let mut params = params(suite, &[("think", 5000.0), ("reads", 0.0)]);
        params.0.insert("layout".into(), contend_results::Value::Word(layout.into()));
        simulate::<W>(scenario(&params, &super::cpus(2), &NEVER)).unwrap().counted.lines.len()
    }
    type Ttas = contend_suites::mutex::MutexWorkload<contend_locks::mutex::ttas::Ttas<Model>>;
    type Seqlock =
        contend_suites::rwlock::RwLockWorkload<contend_locks::rwlock::seqlock::Seqlock<Model>>;
    assert_eq!(["apart", "inline"].map(|layout| lines_that_move::<Ttas>("mutex", layout)), [2, 1]);
    assert_eq!(
        ["apart", "inline"].map(|layout| lines_that_move::<Seqlock>("rwlock", layout)),
        [2, 1]
    );
}
