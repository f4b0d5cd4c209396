//! Runs the benchmarked workloads, invariants and all, under loom, in the coherence
//! model and on real threads.
//!
//! | Test | What runs |
//! |---|---|
//! | loom | Three threads, every interleaving with up to two preemptions, stale reads included. Thresholds and tables shrink to 2, so that they are reached. |
//! | Histories | Twelve threads on three nodes in the coherence model, where it is known who waited when |
//! | Instructions | Each kind of atomic update that the model sees must be in the optimised code, for x86-64 and for arm64 |
//! | Stress | Five real threads, seeded |
//!
//! `suites/tests/contenders/planted.rs` proves that these can fail. It weakens orderings, removes
//! fences, drops wake-ups and blinds the futex beneath the real algorithms, and checks each
//! ordering guarantee against a lock that lacks it.

mod assembly;
mod captures;
mod guarantees;
mod lockmgr;
mod loom_memory;
mod planted;
mod switch;
mod walinsert;

use contend_results::{Cpu, Params, Value};
use contend_round::{
    Done, Kind, Pacer, Parameter, Probe, Setup, Suite, Workload, draining, set_draining,
};
use contend_suites::catalog;
use std::sync::{Arc, Barrier, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// Declares a module of tests for each contender.
macro_rules! generic_tests {
    ($($suite:ident: $workload:ident { $($default:tt $origin:ident $name:ident: $algorithm:ty,)* })*) => {
        mod each {$(
            mod $suite {$(
                mod $name {
                    #[allow(unused_imports)]
                    use contend_suites::list::names::*;
                    generic_tests!(@$origin $suite $name contend_suites::$suite::$workload<$algorithm>);
                }
            )*}
        )*}
    };
    (@native $suite:ident $name:ident $workload:ty) => {
        #[test]
        fn stress() {
            #[allow(dead_code)]
            type M = contend_locks::memory::Native;
            crate::stress::<$workload>(stringify!($suite));
        }
    };
    (@ours $($contender:tt)*) => { generic_tests!(@loom &[&[2, 1, 1]], $($contender)*); };
    (@large $($contender:tt)*) => { generic_tests!(@loom &[&[1, 1, 1], &[2, 1]], $($contender)*); };
    (@loom $casts:expr, $suite:ident $name:ident $workload:ty) => {
        generic_tests!(@modelled $suite $name $workload);

        #[test]
        fn loom() {
            type M = crate::loom_memory::Loom;
            crate::explore::<$workload>(stringify!($suite), $casts);
        }
    };
    (@modelled $suite:ident $name:ident $workload:ty) => {
        generic_tests!(@native $suite $name $workload);
        type M = contend_model::Model;

        #[test]
        fn guarantees() {
            crate::guarantees::keeps_its_guarantees::<$workload>(stringify!($suite));
        }

        #[test]
        fn at_128_threads() {
            crate::guarantees::survives_eight_sockets::<$workload>(stringify!($suite));
        }

        #[test]
        fn tuned() {
            crate::guarantees::survives_its_knobs::<$workload>(stringify!($suite));
        }

        #[test]
        #[ignore = "needs optimised assembly; `make test-emulated` runs it"]
        fn compiles_as_written() {
            let probe = concat!("probe_", stringify!($suite), "_", stringify!($name));
            crate::assembly::keeps_its_updates::<$workload>(stringify!($suite), probe);
        }
    };
}

contend_suites::with_contenders!(generic_tests);

/// The default parameters of `suite`, with `changes` made.
///
/// Tests share one list of changes between suites. A name such as `hold` applies to every suite
/// that has it, and `clog.age` to that suite alone. A name that applies to no suite panics.
fn params(suite: &str, changes: &[(&str, f64)]) -> Params {
    let catalog = catalog();
    let names = |change: &str, suite: &Suite, parameter: &Parameter| {
        change == parameter.name || change.split_once('.') == Some((suite.name, parameter.name))
    };
    for (change, _) in changes {
        let has = |suite: &Suite| suite.parameters.iter().any(|one| names(change, suite, one));
        assert!(catalog.iter().any(has), "there is no parameter '{change}'");
    }
    let suite = catalog.iter().find(|candidate| candidate.name == suite).unwrap();
    let value = |parameter: &Parameter| {
        let change = changes.iter().find(|(change, _)| names(change, suite, parameter));
        change.map_or(parameter.default_value().unwrap(), |&(_, number)| Value::Number(number))
    };
    Params(
        suite
            .parameters
            .iter()
            .filter(|parameter| !matches!(parameter.kind, Kind::Folder(..)))
            .map(|parameter| (parameter.name.into(), value(parameter)))
            .collect(),
    )
}

/// A core for each thread, alternating between two sockets.
fn cpus(threads: usize) -> Vec<Cpu> {
    (0..threads)
        .map(|id| Cpu { id, core: id, cache: id % 2, socket: id % 2, node: Some(id % 2), kind: 0 })
        .collect()
}

/// A workload, and a worker and its pacer for each seed.
fn build<W: Workload>(params: &Params, seeds: &[u64]) -> (W, Vec<(W::Worker, Pacer)>) {
    let cpus = cpus(seeds.len());
    let workload = W::new(&Setup::detached(params, &cpus, 0));
    let worker = |(index, &seed)| {
        let setup = Setup::detached(params, &cpus, seed);
        (workload.worker(index, &setup), Pacer::new(&setup))
    };
    let workers = seeds.iter().enumerate().map(worker).collect();
    (workload, workers)
}

/// Has a workload check all that it can.
struct Audit;

impl Probe for Audit {
    const AUDITS: bool = true;
}

/// Operates until `finished`, which is given the count after each operation, returns true.
fn operate<W: Workload>(
    (mut worker, mut pacer): (W::Worker, Pacer),
    finished: impl Fn(u64) -> bool,
) -> (W::Worker, Done) {
    let mut done = Done::default();
    loop {
        done += Done::one(pacer.operate::<W, _>(&mut worker, &mut Audit));
        if finished(done.ops) {
            return (worker, done);
        }
    }
}

fn check<W: Workload>(workload: &W, finished: &[(W::Worker, Done)]) {
    let mut total = Done::default();
    finished.iter().for_each(|&(_, done)| total += done);
    let workers: Vec<_> = finished.iter().map(|(worker, _)| worker).collect();
    assert_eq!(workload.check(&workers, total), Ok(()));
}

/// Seeds under which a half-and-half [`ReadMix`](contend_suites::common::ReadMix) reads as `reads` says.
fn seed_for(params: &Params, reads: [bool; 2]) -> u64 {
    let fits = |&seed: &u64| {
        let mut mix = contend_suites::common::ReadMix::new(&Setup::detached(params, &[], seed));
        reads == [mix.next_is_read(), mix.next_is_read()]
    };
    (0..).find(fits).unwrap()
}

/// Explores each of `casts`: how many operations each thread does. With three threads a
/// waiter can be in the middle of a queue, and a second operation uses a node again.
fn explore<W: Workload>(suite: &str, casts: &[&'static [u64]]) {
    let params =
        params(suite, &[("hold", 0.0), ("think", 0.0), ("reads", 50.0), ("commit.flush", 0.0)]);
    let scripts = match params.0.contains_key("reads") {
        false => vec![[0, 1, 2]],
        true => {
            let (read, write) = (true, false);
            let scripts = [
                [[write, read], [read, read], [write, write]],
                [[read, write], [read, read], [read, read]],
            ];
            scripts.map(|script| script.map(|reads| seed_for(&params, reads))).to_vec()
        }
    };
    for (seeds, &cast) in
        scripts.into_iter().flat_map(|seeds| casts.iter().map(move |cast| (seeds, cast)))
    {
        explore_seeds::<W>(&params, seeds, cast);
    }
}

/// Explores threads that have `seeds`, and do as many operations each as `cast` says.
fn explore_seeds<W: Workload>(params: &Params, seeds: [u64; 3], cast: &'static [u64]) {
    let params = Arc::new(params.clone());
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(2);
    loom.max_branches = 10_000;
    loom.check(move || {
        let (workload, mut workers) = build::<W>(&params, &seeds[..cast.len()]);
        let spawn =
            |(worker, &ops)| loom::thread::spawn(move || operate::<W>(worker, |done| done == ops));
        let others: Vec<_> = workers.drain(1..).zip(&cast[1..]).map(spawn).collect();
        let mut finished = vec![operate::<W>(workers.remove(0), |done| done == cast[0])];
        finished.extend(others.into_iter().map(|thread| thread.join().unwrap()));
        check(&workload, &finished);
    });
}

/// Guards the process-wide [`draining`] flag, since tests run in parallel. The flag stays set
/// for those who share this lock, and only its exclusive holder may clear the flag.
static DRAINING_FLAG: RwLock<()> = RwLock::new(());

/// Runs a workload on real threads, first with spinners that spin and then with ones that yield.
fn stress<W: Workload>(suite: &str) {
    let changes = [
        ("hold", 100.0),
        ("think", 20.0),
        ("reads", 50.0),
        ("commit.flush", 0.0),
        ("lines", 3.0),
        ("mutex.locks", 2.0),
        ("pool", 64.0),
        ("relbuffers.drops", 2.0),
        ("catcache.drift", 20.0),
        ("catcache.limit", 50.0),
        ("catcache.prune_age", 1e5),
        ("freelist.period", 1e5),
        ("clog.age", 200.0),
        ("clog.subxacts", 3.0),
        ("pgss.queries", 3.0),
        ("walinsert.record", 1000.0),
        ("walinsert.commits", 2.0),
        ("walinsert.wal_buffers", 4.0),
        ("lockmgr.tables", 70.0),
        ("lockmgr.strong", 20.0),
    ];
    let params = params(suite, &changes);
    stress_spinning::<W>(&params);
    stress_yielding::<W>(&params);
}

/// Runs a few threads that spin as they do while they are measured.
///
/// On a busy machine a queue of preempted spinners takes a time slice for each operation. So
/// this ends as a round does: after a time rather than a count, and by draining.
fn stress_spinning<W: Workload>(params: &Params) {
    // A failed test poisons the lock, which is no reason to fail the others.
    let _alone = DRAINING_FLAG.write().unwrap_or_else(PoisonError::into_inner);
    set_draining(false);
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    let finished = |_| draining();
    on_threads::<W>(params, threads, finished, || {
        std::thread::sleep(Duration::from_millis(25));
        set_draining(true);
    });
}

/// Runs more threads than a small machine has CPUs, with spinners that yield as in a drain.
///
/// On a busy machine each yield gives another program a whole time slice, so this also ends
/// when its time is up.
fn stress_yielding<W: Workload>(params: &Params) {
    let _shared = DRAINING_FLAG.read().unwrap_or_else(PoisonError::into_inner);
    set_draining(true);
    let deadline = Instant::now() + Duration::from_millis(250);
    let finished = |ops: u64| {
        if ops.is_multiple_of(200) {
            std::thread::yield_now();
        }
        ops == 2000 || Instant::now() > deadline
    };
    on_threads::<W>(params, 5, finished, || ());
}

/// Runs a workload on `threads` real threads, and checks its invariant.
///
/// After each operation a thread asks `finished`, giving its count so far. The calling thread
/// runs `meanwhile` once they have all started.
fn on_threads<W: Workload>(
    params: &Params,
    threads: usize,
    finished: impl Fn(u64) -> bool + Sync,
    meanwhile: impl FnOnce(),
) {
    let seeds: Vec<_> = (11..).take(threads).collect();
    let (workload, workers) = build::<W>(params, &seeds);
    let start = Barrier::new(threads + 1);
    let run = |(mut worker, pacer)| {
        start.wait();
        W::switch(&mut worker, true);
        let (mut worker, done) = operate::<W>((worker, pacer), &finished);
        W::switch(&mut worker, false);
        (worker, done)
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            workers.into_iter().map(|worker| scope.spawn(move || run(worker))).collect();
        if W::HELPER {
            scope.spawn(|| workload.help());
        }
        start.wait();
        meanwhile();
        let outcomes = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        workload.dismiss();
        outcomes
    });
    check(&workload, &outcomes);
}

#[test]
fn a_change_reaches_only_the_suites_that_it_names() {
    let changes = [("clog.miss", 7.0), ("think", 9.0)];
    let (clog, catcache) = (params("clog", &changes), params("catcache", &changes));
    assert_eq!(
        [clog.number("miss"), clog.number("think"), catcache.number("think")],
        [7.0, 9.0, 9.0]
    );
    assert_eq!(catcache.number("miss"), params("catcache", &[]).number("miss"));
}

#[test]
#[should_panic(expected = "there is no parameter 'hodl'")]
fn a_change_that_no_suite_has_is_refused() {
    params("mutex", &[("hodl", 0.0)]);
}

#[test]
#[should_panic(expected = "there is no parameter 'commit.hold'")]
fn a_change_that_its_own_suite_lacks_is_refused() {
    params("mutex", &[("commit.hold", 0.0)]);
}

#[test]
fn ids_are_unique_and_defaults_are_valid() {
    let catalog = catalog();
    let mut ids: Vec<_> =
        catalog.iter().flat_map(|suite| suite.contenders.iter().map(|one| suite.id(one))).collect();
    let count = ids.len();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), count);
    for suite in &catalog {
        assert!(suite.contenders[0].default && !suite.contenders[0].control);
        assert!(suite.parameters.iter().all(|parameter| parameter.default_value().is_ok()));
    }
}

#[test]
fn the_manual_tables_every_contender() {
    let manual = include_str!("../../../docs/contenders.md");
    let (tables, _) = manual.split_once("## Departures").unwrap();
    let rows = tables
        .lines()
        .filter(|line| line.starts_with("| `") && line.split('`').nth(1).unwrap().contains('/'));
    let tabled: Vec<_> = rows
        .map(|row| row.split('|').skip(1).take(2).map(str::trim).collect::<Vec<_>>().join(" | "))
        .collect();
    let row = |suite: &Suite, one: &contend_round::Contender| {
        format!(
            "`{}`{} | {}",
            suite.id(one),
            if one.default { " *" } else { "" },
            one.guarantees.join(", ")
        )
    };
    let listed: Vec<_> = catalog()
        .iter()
        .filter(|suite| suite.experiment.is_none())
        .flat_map(|suite| suite.contenders.iter().map(|one| row(suite, one)))
        .collect();
    assert_eq!(tabled, listed);

    let manual = include_str!("../../../docs/postgres.md");
    for suite in catalog().iter().filter(|suite| suite.experiment.is_some()) {
        let names = suite
            .contenders
            .iter()
            .map(|one| one.name.as_str())
            .chain(suite.parameters.iter().map(|one| one.name));
        names.for_each(|name| assert!(manual.contains(&format!("`{name}`")), "{name}"));
    }
}
