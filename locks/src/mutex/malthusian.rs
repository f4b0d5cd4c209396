//! Malthusian lock (MCSCR): an MCS lock that keeps only enough threads circulating to
//! stay busy. The holder moves a surplus waiter to a passive list, where it falls asleep,
//! and brings one back when the queue runs dry.
//!
//! Dice, "Malthusian Locks", EuroSys 2017, with spin-then-park waiting. The layout and the
//! constants are LiTL's.
//!
//! Guarantees: mutual exclusion; a sleeper is always woken. It is unfair on purpose: the
//! eldest passive thread returns about once in a thousand holds.
//! Costs: a long tail of waits, and list surgery while the lock is held.

use super::Mutex;
use super::queue::{Node, PARKING_KNOBS, Queue, spins_before_parking};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NoLostWakeup};
use crate::memory::{Context, LinkCell, Memory, fields};
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

const FAIRNESS: Knob = Knob::count(
    "fairness",
    1024,
    1..=1 << 30,
    "holds, on average, between returns of the eldest sleeper",
);

/// An MCS lock with concurrency restriction.
pub struct Malthusian<M: Memory> {
    queue: CachePadded<Queue<M, Neighbours<M>, true>>,
    /// The ends of the passive list, which belongs to the holder. Arrivals do not touch its line.
    newest: LinkCell<M, Waiter<M>>,
    eldest: LinkCell<M, Waiter<M>>,
}

/// A waiter's links in the passive list.
struct Neighbours<M: Memory> {
    older: LinkCell<M, Waiter<M>>,
    newer: LinkCell<M, Waiter<M>>,
}

type Waiter<M> = Node<M, Neighbours<M>>;

/// What a thread keeps.
pub struct Handle<M: Memory> {
    node: &'static Waiter<M>,
    rng: fastrand::Rng,
    fairness: u32,
    spins: u32,
}

fields!(Malthusian: queue, newest, eldest);
fields!(Neighbours: older, newer);

// Acquire, on reading a link: reveals that waiter's node. Relaxed, on rewriting one: its
// owner still waits, and the grant publishes it.
impl<M: Memory> Malthusian<M> {
    /// Makes the two neighbours in the passive list; `None` is the list's end.
    fn link(&self, newer: Option<&'static Waiter<M>>, older: Option<&'static Waiter<M>>) {
        newer.map_or(&self.newest, |newer| &newer.extra.older).set(older);
        older.map_or(&self.eldest, |older| &older.extra.newer).set(newer);
    }

    fn push(&self, waiter: &'static Waiter<M>) {
        self.link(Some(waiter), self.newest.get());
        self.link(None, Some(waiter));
    }

    /// Takes the newest passive thread, or the eldest.
    fn take(&self, eldest: bool) -> Option<&'static Waiter<M>> {
        let waiter = if eldest { &self.eldest } else { &self.newest }.get()?;
        self.link(waiter.extra.newer.get(), waiter.extra.older.get());
        Some(waiter)
    }

    #[inline(always)]
    fn heir(&self, me: &mut Handle<M>) -> Option<&'static Waiter<M>> {
        let node = me.node;
        let be_fair = me.rng.u32(..me.fairness) == 0;
        let returning =
            if be_fair || node.next.load(Acquire).is_none() { self.take(be_fair) } else { None };
        let next = self.queue.successor(node, returning);
        match (returning, next) {
            (Some(returning), Some(_)) => returning.next.store(next, Relaxed),
            (None, Some(next)) => {
                // With two waiting, one is surplus.
                if let Some(after) = next.next.load(Acquire) {
                    next.next.store(None, Relaxed);
                    self.push(next);
                    return Some(after);
                }
            }
            (_, None) => {}
        }
        returning.or(next)
    }
}

impl<M: Memory> Mutex for Malthusian<M> {
    type Memory = M;
    type Handle = Handle<M>;

    const ABOUT: About = About {
        name: "malthusian",
        summary: "MCS that puts surplus waiters to sleep, and keeps a few circulating",
        guarantees: &[Exclusion, NoLostWakeup],
    };

    fn knobs() -> Vec<Knob> {
        [&PARKING_KNOBS[..], &[FAIRNESS]].concat()
    }

    fn new(_: &Context) -> Self {
        let (newest, eldest) = (LinkCell::empty(), LinkCell::empty());
        Malthusian { queue: Queue::empty().into(), newest, eldest }
    }

    fn handle(context: &Context, _: usize) -> Handle<M> {
        let links = Neighbours { older: LinkCell::empty(), newer: LinkCell::empty() };
        Handle {
            node: context.place("queue node", Node::new(links)),
            rng: fastrand::Rng::with_seed(!context.seed),
            fairness: M::limit(context.knob(&FAIRNESS)),
            spins: spins_before_parking::<M>(context),
        }
    }

    #[inline(always)]
    fn with<R: Send>(&self, me: &mut Handle<M>, section: impl FnOnce() -> R + Send) -> R {
        self.queue.join_or_park(me.node, me.spins);
        let result = section();
        if let Some(heir) = self.heir(me) {
            Queue::<M, Neighbours<M>, true>::pass(me.node, heir, 0);
        }
        result
    }
}
