//! The `rwlock` suite: each operation reads or writes shared data, at random.

use super::common::{HOLD, ReadMix, reads, think};
use super::data::{CALL_COST, LAYOUT, LINES, call_cost, no_lost_updates, transfer_ns};
use super::entry::Entry;
use super::section::{Guarded, code_of};
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::plugin::LockPlugin;
use contend_locks::about::About;
use contend_locks::memory::{Cell, Context, Data, Datum, Line};
use contend_locks::rwlock::store::{DataStore, Under};
use contend_results::Params;
use contend_round::{
    Contender, Done, Knob, Pace, Probe, Role, Setup, Suite, WaitSamples, Work, Workload,
    instantiate, remedy,
};

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "rwlock",
        summary: "Threads read or write shared data under a reader-writer lock, then think outside it.",
        parameters: const { &[reads("90"), HOLD, think("exp:200ns"), LINES, LAYOUT] },
        metrics: &[SPINS, DELAYS, SLEEPS, CALL_COST],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace {
            serial_ns: params.number("hold") + transfer_ns(params),
            parallel_ns: params.number("think"),
            setup_ns: 50.0 * params.number("lines"),
        },
        load: Some(instantiate::<RwLockWorkload<Under<LockPlugin>>>),
        section: None,
        experiment: None,
    }
}

/// One lock's data, and that of the user's section.
type Shard<S> = (S, Option<&'static Guarded>);

/// Shared data.
pub struct RwLockWorkload<S: 'static> {
    /// There are several only if a replay splits its lock.
    shards: &'static [Shard<S>],
    is_plugin: bool,
}

pub struct RwLockWorker<S: DataStore> {
    store: S,
    section: Option<&'static Guarded>,
    shards: &'static [Shard<S>],
    lines: usize,
    mix: ReadMix,
    /// Whether each hold says if it is a reader's, as a recorded one does.
    is_replayed: bool,
    /// Not zero once a read has seen half a write.
    torn: u64,
    /// The first line's count at the thread's last read in a sampled slice.
    last_seen: u64,
    handle: S::Handle,
}

impl<S: DataStore> Entry for RwLockWorkload<S> {
    const ABOUT: About = S::ABOUT;

    fn knobs() -> Vec<Knob> {
        S::knobs()
    }
}

/// The first line and the rest.
#[inline(always)]
fn split<P: Probe, D>(data: Data<'_, D>) -> (&Datum<D>, &[Line<D>]) {
    (data.first, if P::BARE { &[] } else { data.rest })
}

impl<S: DataStore> Workload for RwLockWorkload<S> {
    type Worker = RwLockWorker<S>;

    const ROLES: Option<[&'static str; 2]> = Some(["read", "write"]);

    fn new(setup: &Setup) -> Self {
        let shard = |_| {
            let store = S::new(&Context::new(setup), setup.params.count("lines"));
            (store, code_of(setup).map(|code| &*Box::leak(Box::new(Guarded::new(setup, code)))))
        };
        let shards = Vec::leak((0..setup.tuning.get(&remedy::SHARDS)).map(shard).collect());
        RwLockWorkload { shards, is_plugin: setup.plugin.is_some() }
    }

    fn bytes(params: &Params, threads: usize) -> u64 {
        let data = params.count("lines") * size_of::<Line<S::Datum>>();
        (data * (1 + threads * S::COPIES)) as u64
    }

    fn worker(&self, index: usize, setup: &Setup) -> RwLockWorker<S> {
        RwLockWorker {
            store: self.shards[0].0,
            section: self.shards[0].1,
            shards: self.shards,
            lines: setup.params.count("lines"),
            mix: ReadMix::new(setup),
            is_replayed: setup.shape("hold").sequence().is_some(),
            torn: 0,
            last_seen: 0,
            handle: S::handle(&Context::new(setup), index),
        }
    }

    /// A writer raises the first line twice, before its work and after; a reader looks at
    /// the same two moments. So a reader that overlaps a writer sees an odd count, or a change.
    #[inline(always)]
    fn operate<P: Probe>(worker: &mut RwLockWorker<S>, hold: Work, probe: &mut P) -> Role {
        if !P::BARE && worker.shards.len() > 1 {
            (worker.store, worker.section) =
                worker.shards[worker.mix.rng.usize(..worker.shards.len())];
        }
        let store = worker.store;
        let is_read =
            if !P::BARE && worker.is_replayed { hold.is_read() } else { worker.mix.next_is_read() };
        let role = if is_read { Role::Reader } else { Role::Writer };
        let own =
            worker.section.filter(|_| !P::BARE).map(|section| (section, worker.mix.rng.u64(..)));
        probe.request();
        match role {
            Role::Reader => {
                let before = (P::SAMPLED && store.marks_every_read()).then(WaitSamples::now);
                let (torn, seen) = store.read(
                    &mut worker.handle,
                    P::SAMPLED,
                    #[inline(always)]
                    |data| {
                        let (first, rest) = split::<P, _>(data);
                        probe.granted();
                        probe.hold(None, || {
                            let seen = first.writes.get();
                            let differs = rest.iter().fold(0, |differs, line| {
                                differs | (line.0.writes.get() ^ (seen / 2))
                            });
                            if let Some((section, random)) = own {
                                // SAFETY: the planner gives a section only to stores that keep writers out.
                                unsafe { section.read(random) };
                            }
                            P::run(hold);
                            (differs | (seen & 1) | (first.writes.get() ^ seen), seen)
                        })
                    },
                );
                worker.torn |= torn;
                // A reader waits only for a writer, who then writes before the reader gets in.
                if let Some(before) = before
                    && std::mem::replace(&mut worker.last_seen, seen) == seen
                {
                    before.unmark_since();
                }
            }
            Role::Writer => store.write(&mut worker.handle, P::SAMPLED, |data| {
                let (first, rest) = split::<P, _>(data);
                probe.granted();
                probe.hold(Some(&first.last_holder), || {
                    let seen = first.writes.get();
                    first.writes.set(seen + 1);
                    rest.iter().for_each(Line::bump);
                    if let Some((section, random)) = own {
                        // SAFETY: the planner gives a section only to stores whose writers are alone.
                        unsafe { section.write(random) };
                    }
                    P::run(hold);
                    first.writes.set(seen + 2);
                });
            }),
        }
        probe.released();
        role
    }

    fn is_bare(worker: &RwLockWorker<S>) -> bool {
        worker.lines == 1 && worker.shards.len() == 1 && worker.section.is_none()
    }

    fn own_tallies(worker: &RwLockWorker<S>) -> Vec<(&'static str, u64)> {
        wait_stats::tallies(S::stats(&worker.handle))
    }

    fn levels(&self, _: &[&RwLockWorker<S>]) -> Vec<(&'static str, f64)> {
        call_cost(self.is_plugin)
    }

    fn check(&self, workers: &[&RwLockWorker<S>], done: Done) -> Result<(), String> {
        no_lost_updates(self.shards.iter().map(|shard| shard.0.writes() / 2).sum(), done.writes)?;
        match workers.iter().any(|worker| worker.torn != 0) {
            true => Err("torn read: a reader saw the data in the middle of a write".into()),
            false => Ok(()),
        }
    }
}
