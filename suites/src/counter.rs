//! The `counter` suite: each operation increments a shared count or reads it, at random.

use super::common::{ReadMix, reads, think};
use super::data::no_lost_updates;
use super::entry::Entry;
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::plugin::CounterPlugin;
use contend_locks::about::About;
use contend_locks::counter::Counter;
use contend_locks::memory::{Atomic, Context, Memory, fields};
use contend_round::{
    Contender, Done, Knob, LastHolder, Metric, Pace, Per, Probe, Role, Setup, Suite, Work,
    Workload, instantiate,
};
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Finished increments that a read missed.
const STALENESS: Metric =
    Metric { name: "staleness", tally: "missed", per: Per::Audited("audits") };

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "counter",
        summary: "Threads increment a shared count and now and then read it, thinking in between.",
        parameters: const { &[reads("0.1"), think("exp:20ns")] },
        metrics: &[STALENESS, SPINS, DELAYS, SLEEPS],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace {
            serial_ns: 0.0,
            parallel_ns: params.number("think"),
            setup_ns: 0.0,
        },
        load: Some(instantiate::<CounterWorkload<CounterPlugin>>),
        section: None,
        experiment: None,
    }
}

/// A counter, and the counts that it is checked against.
pub struct CounterWorkload<C: Counter> {
    shared: &'static Shared<C>,
    /// Increments that each worker has finished. They are kept up only under an auditing probe.
    finished: &'static [CachePadded<<C::Memory as Memory>::U64>],
}

/// The last holder's mark follows the counter, so that it shares the line of one that has a lock.
#[repr(C)]
struct Shared<C> {
    counter: C,
    last_holder: LastHolder,
}

fields!([C: Counter] Shared<C>: counter; last_holder);

pub struct CounterWorker<C: Counter> {
    load: CounterWorkload<C>,
    index: usize,
    mix: ReadMix,
    increments: u64,
    /// The last read, and how many increments we had made by then.
    last_read: (u64, u64),
    audits: u64,
    missed: u64,
    /// The most that any read is known to have missed.
    most_missed: u64,
    handle: C::Handle,
}

impl<C: Counter> Entry for CounterWorkload<C> {
    const ABOUT: About = C::ABOUT;

    fn knobs() -> Vec<Knob> {
        C::knobs()
    }
}

impl<C: Counter> Workload for CounterWorkload<C> {
    type Worker = CounterWorker<C>;

    const ROLES: Option<[&'static str; 2]> = Some(["read", "write"]);

    fn new(setup: &Setup) -> Self {
        let context = Context::new(setup);
        let zero = |_| CachePadded::new(Atomic::new(0));
        CounterWorkload {
            shared: context.place(
                "counter",
                Shared { counter: C::new(&context), last_holder: LastHolder::default() },
            ),
            finished: context.place_all("audit", (0..context.threads).map(zero)),
        }
    }

    fn worker(&self, index: usize, setup: &Setup) -> CounterWorker<C> {
        CounterWorker {
            load: CounterWorkload { ..*self },
            index,
            mix: ReadMix::new(setup),
            increments: 0,
            last_read: (0, 0),
            audits: 0,
            missed: 0,
            most_missed: 0,
            handle: C::handle(&Context::new(setup), index),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut CounterWorker<C>, _: Work, probe: &mut P) -> Role {
        let role = if worker.mix.next_is_read() { Role::Reader } else { Role::Writer };
        let (CounterWorkload { shared: Shared { counter, last_holder }, finished }, handle) =
            (&worker.load, &mut worker.handle);
        // Acquire and Release: an increment in `finished` happened before this read.
        let audited = (P::AUDITS && role == Role::Reader)
            .then(|| finished.iter().map(|count| count.load(Acquire)).sum::<u64>());
        probe.request();
        let observed = match P::HOLDS {
            true => counter.add_observed(handle, role as u64, |section| {
                probe.hold(Some(last_holder), section)
            }),
            false => None,
        };
        if role == Role::Reader {
            let count = observed.unwrap_or_else(|| counter.read(handle));
            probe.granted();
            let known = worker.last_read.0 + (worker.increments - worker.last_read.1);
            worker.most_missed =
                worker.most_missed.max(known.max(audited.unwrap_or(0)).saturating_sub(count));
            worker.last_read = (count, worker.increments);
            if let Some(finished) = audited {
                worker.audits += 1;
                worker.missed += finished.saturating_sub(count);
            }
        } else {
            if observed.is_none() {
                counter.increment(handle);
            }
            probe.granted();
            worker.increments += 1;
            if P::AUDITS {
                finished[worker.index].store(worker.increments, Release);
            }
        }
        probe.released();
        role
    }

    fn is_bare(_: &CounterWorker<C>) -> bool {
        true
    }

    fn own_tallies(worker: &CounterWorker<C>) -> Vec<(&'static str, u64)> {
        [
            wait_stats::tallies(C::stats(&worker.handle)),
            vec![("missed", worker.missed), ("audits", worker.audits)],
        ]
        .concat()
    }

    fn check(&self, workers: &[&CounterWorker<C>], done: Done) -> Result<(), String> {
        let counter = &self.shared.counter;
        let total = counter.total();
        if total > done.writes || done.writes - total > counter.total_slack() {
            no_lost_updates(total, done.writes)?;
        }
        match workers
            .iter()
            .map(|worker| worker.most_missed)
            .max()
            .filter(|&missed| missed > counter.slack())
        {
            Some(missed) => Err(format!(
                "stale read: it missed {missed} finished increments, and may miss {}",
                counter.slack()
            )),
            None => Ok(()),
        }
    }
}
