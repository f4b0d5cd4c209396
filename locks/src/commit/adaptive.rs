//! RocksDB's write thread: committers push themselves on a lock-free list, and the oldest
//! leads. A follower spins, then yields if that has lately been worthwhile, then blocks.
//!
//! The protocol and constants are those of `WriteThread`, with a futex where it has a mutex
//! and a condition variable.
//!
//! Guarantees: durability, and commits are logged in order of arrival.
//! Costs: followers burn CPU for up to 100 µs to save a wake-up.

use super::{GUARANTEES, Log, Lsn, MAX_BATCH, Protocol, Settings};
use crate::about::About;
use crate::memory::{Atomic, Cell, Context, Link, LinkCell, Memory, fields, spin_briefly};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

// A writer's state.
const WAITING: u32 = 0;
const BLOCKED: u32 = 1;
const LEADER: u32 = 2;
const COMPLETED: u32 = 3;

const SPINS: Knob = Knob::count("spins", 200, 0..=100_000_000, "pauses before a follower yields");
const MAX_YIELD: Knob =
    Knob::duration("max_yield", 100_000, 0, "the longest that a follower yields before it blocks");
const SLOW_YIELD: Knob = Knob::duration(
    "slow_yield",
    3000,
    0,
    "a yield this long gave the CPU away; three end the yielding",
);
const SLOW_YIELDS: u32 = 3;
/// One wait in this many yields whatever the credit, and updates the credit.
const SAMPLING: u32 = 256;
const CREDIT_STEP: i32 = 1 << 17;

/// A list of writers, newest first.
pub struct Adaptive<M: Memory> {
    newest: CachePadded<Link<M, Writer<M>>>,
    /// A decaying sum of how yielding has fared, as an `i32`.
    yield_credit: M::U32,
}

/// A thread's place in the list of writers. From its push until its state changes, its cells are
/// the leader's.
pub struct Writer<M: Memory> {
    state: M::U32,
    older: LinkCell<M, Writer<M>>,
    newer: LinkCell<M, Writer<M>>,
    lsn: M::Cell,
}

/// What a thread keeps: its place in the list, the source of its choices, and the knobs.
pub struct Committer<M: Memory> {
    me: &'static Writer<M>,
    rng: fastrand::Rng,
    spins: u32,
    max_yield_ns: u64,
    slow_yield_ns: u64,
    max_batch: usize,
}

fields!(Adaptive: newest, yield_credit);
fields!(Writer: state, older, newer, lsn);

// Acquire, on reading a state, and Release on setting one: hands over the writer's cells.
impl<M: Memory> Writer<M> {
    fn set_state(&self, state: u32) {
        if self.state.swap(state, Release) == BLOCKED {
            M::futex_wake(&self.state, 1);
        }
    }

    /// Yields until the state changes. Returns the state if it came in time, and whether yields
    /// were slow.
    fn yield_for_state(&self, max_yield_ns: u64, slow_yield_ns: u64) -> (Option<u32>, bool) {
        if max_yield_ns == 0 {
            return (None, false);
        }
        let (start, mut slow) = (M::now(), 0);
        let mut before = start;
        for _ in 1..M::limit(u32::MAX) {
            M::yield_now();
            let (state, now) = (self.state.load(Acquire), M::now());
            slow += u32::from(now - before >= slow_yield_ns);
            if state != WAITING || slow == SLOW_YIELDS || now - start > max_yield_ns {
                return (
                    Some(state).filter(|&state| state != WAITING),
                    state == WAITING && slow == SLOW_YIELDS,
                );
            }
            before = now;
        }
        (None, false)
    }

    fn block_for_state(&self) -> u32 {
        let mut state = self
            .state
            .compare_exchange(WAITING, BLOCKED, Acquire, Acquire)
            .err()
            .unwrap_or(BLOCKED);
        while state == BLOCKED {
            M::futex_wait(&self.state, BLOCKED);
            state = self.state.load(Acquire);
        }
        state
    }

    /// Gives the writers from `self` back a way forward, as far as they lack one.
    fn link_newer(&'static self) {
        let mut writer = self;
        while let Some(older) = writer.older.get().filter(|older| older.newer.get().is_none()) {
            older.newer.set(Some(writer));
            writer = older;
        }
    }
}

impl<M: Memory> Adaptive<M> {
    fn await_state(&self, committer: &mut Committer<M>) -> u32 {
        let Committer { me, ref mut rng, spins, max_yield_ns, slow_yield_ns, .. } = *committer;
        if let Some(state) = spin_briefly::<M>(&me.state, Acquire, spins, |state| state != WAITING)
        {
            return state;
        }
        // Relaxed, here and below: the credit is a heuristic, and may lose updates.
        let (sampled, credit) =
            (rng.u32(..SAMPLING) == 0, || self.yield_credit.load(Relaxed) as i32);
        let (yielded, slow) = if sampled || credit() >= 0 {
            me.yield_for_state(max_yield_ns, slow_yield_ns)
        } else {
            (None, false)
        };
        let state = yielded.unwrap_or_else(|| me.block_for_state());
        if sampled || slow {
            let (credit, step) =
                (credit(), if yielded.is_some() { CREDIT_STEP } else { -CREDIT_STEP });
            self.yield_credit.store((credit - credit / 1024 + step) as u32, Relaxed);
        }
        state
    }

    fn lead(&self, me: &'static Writer<M>, max_batch: usize, log: &impl Log) {
        // Acquire, here and below: reveals the writers that have pushed themselves.
        self.newest.load(Acquire).expect("the leader is on the list").link_newer();
        let group = std::iter::successors(Some(me), |writer| writer.newer.get());
        let mut last = me;
        for writer in group.take(max_batch) {
            writer.lsn.set(log.append());
            last = writer;
        }
        log.flush(last.lsn.get());

        // Release: the next to find the list empty must see this flush.
        if let Err(newest) = self.newest.compare_exchange(Some(last), None, Release, Acquire) {
            newest.expect("only the leader empties the list").link_newer();
            let next_leader = last.newer.get().expect("somebody has come");
            next_leader.older.set(None);
            next_leader.set_state(LEADER);
        }
        let mut follower = last;
        while let Some(older) = follower.older.get() {
            follower.set_state(COMPLETED);
            follower = older;
        }
    }
}

impl<M: Memory> Protocol for Adaptive<M> {
    type Memory = M;
    type Handle = Committer<M>;

    const ABOUT: About = About {
        name: "adaptive",
        summary: "RocksDB's: a lock-free list whose followers spin, yield, then block",
        guarantees: GUARANTEES,
    };

    fn knobs() -> Vec<Knob> {
        vec![SPINS, MAX_YIELD, SLOW_YIELD, MAX_BATCH]
    }

    fn new(_: &Context, _: Settings) -> Self {
        Adaptive { newest: Link::new(None).into(), yield_credit: Atomic::new(0) }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let writer = Writer {
            state: Atomic::new(WAITING),
            older: LinkCell::empty(),
            newer: LinkCell::empty(),
            lsn: Cell::new(0),
        };
        Committer {
            me: context.place("writer", writer),
            rng: fastrand::Rng::with_seed(!context.seed),
            spins: context.knob(&SPINS),
            max_yield_ns: context.knob(&MAX_YIELD).into(),
            slow_yield_ns: context.knob(&SLOW_YIELD).into(),
            max_batch: context.knob(&MAX_BATCH) as usize,
        }
    }

    fn commit(&self, committer: &mut Committer<M>, log: &impl Log) -> Lsn {
        let me = committer.me;
        // Relaxed, on both: the push publishes the one and checks the other.
        me.state.store(WAITING, Relaxed);
        me.newer.set(None);
        let mut newest = self.newest.load(Relaxed);
        me.older.set(newest);
        // AcqRel: publishes our cells; and if the list was empty, reveals the last flush.
        while let Err(now) = self.newest.compare_exchange(newest, Some(me), AcqRel, Relaxed) {
            newest = now;
            me.older.set(newest);
        }
        if newest.is_none() || self.await_state(committer) == LEADER {
            self.lead(me, committer.max_batch, log);
        }
        me.lsn.get()
    }
}
