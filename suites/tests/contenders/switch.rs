//! The change of a mutex's lock, under loom: three threads, a condition wait and a try.

use super::{cpus, params};
use crate::loom_memory::Loom;
use contend_locks::memory::{Atomic, Cell, Context, Memory};
use contend_locks::mutex::futex::Futex;
use contend_locks::mutex::mcs::McsPark;
use contend_locks::mutex::ticket::Ticket;
use contend_locks::mutex::{Mutex, Split};
use contend_locks::switch::{Kind, OWN, Switch};
use contend_round::Setup;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const TICKET: Kind = 1;
const QUEUE: Kind = 2;

/// A flaw in how a thread keeps to the protocol.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    /// An acquirer does not read the word again.
    LooksOnce,
    /// A waiter takes itself for the holder when it wakes.
    WakesAsHolder,
}

/// A mutex with three locks, its condition variable, and what it guards.
struct Shared {
    current: <Loom as Memory>::U32,
    own: Futex<Loom>,
    ticket: Ticket<Loom>,
    queue: McsPark<Loom>,
    signalled: <Loom as Memory>::U32,
    count: <Loom as Memory>::Cell,
}

struct Thread {
    shared: &'static Shared,
    node: <McsPark<Loom> as Mutex>::Handle,
    ticket: u32,
    flaw: Option<Flaw>,
}

impl Switch for Thread {
    fn current(&self) -> Kind {
        self.shared.current.load(Acquire)
    }

    fn set_current(&mut self, kind: Kind) {
        self.shared.current.store(kind, Release);
    }

    fn take(&mut self, kind: Kind) {
        match kind {
            OWN => self.shared.own.enter(&mut ()),
            TICKET => self.ticket = self.shared.ticket.enter(&mut ()),
            _ => self.shared.queue.enter(&mut self.node),
        }
    }

    fn try_take(&mut self, kind: Kind) -> bool {
        let taken = match kind {
            OWN => self.shared.own.try_enter(&mut ()),
            TICKET => self.shared.ticket.try_enter(&mut ()).map(|ticket| self.ticket = ticket),
            _ => self.shared.queue.try_enter(&mut self.node),
        };
        taken.is_some()
    }

    fn give(&mut self, kind: Kind) {
        match kind {
            OWN => self.shared.own.exit(&mut (), ()),
            TICKET => self.shared.ticket.exit(&mut (), self.ticket),
            _ => self.shared.queue.exit(&mut self.node, ()),
        }
    }
}

impl Thread {
    fn acquire(&mut self) -> Kind {
        if self.flaw != Some(Flaw::LooksOnce) {
            return self.lock();
        }
        let kind = self.current();
        self.take(kind);
        kind
    }

    /// Adds one under the lock `held`, changes to the one that is `wanted`, and releases the mutex.
    fn add(&mut self, held: Kind, wanted: Kind) {
        let before = self.shared.count.get();
        let held = self.try_change(held, wanted);
        self.shared.count.set(before + 1);
        self.give(held);
    }

    /// Waits to be signalled, as the C library does: it releases the mutex's own lock, and takes that again.
    fn wait(&mut self, held: Kind) -> Kind {
        self.change_to_own(held);
        self.give(OWN);
        // Relaxed: the mutex orders the data.
        self.shared.signalled.wait_until(Relaxed, |signalled| signalled == 1);
        self.take(OWN);
        if self.flaw == Some(Flaw::WakesAsHolder) { OWN } else { self.settle(OWN) }
    }
}

/// Explores a waiter, a signaller and a thread that tries, from the lock `first`. Each wants another.
fn explore(first: Kind, wanted: [Kind; 3], flaw: Option<Flaw>) {
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(2);
    loom.max_branches = 10_000;
    // These need more stack than loom's threads have.
    let (params, cpus) = (params("mutex", &[]), cpus(3));
    loom.check(move || {
        let setup = Setup::detached(&params, &cpus, 0);
        let context = Context::new(&setup);
        let shared: &Shared = Box::leak(Box::new(Shared {
            current: Atomic::new(first),
            own: Mutex::new(&context),
            ticket: Mutex::new(&context),
            queue: Mutex::new(&context),
            signalled: Atomic::new(0),
            count: Cell::new(0),
        }));
        let thread =
            |index| Thread { shared, node: McsPark::handle(&context, index), ticket: 0, flaw };
        let [mut waiter, mut signaller, mut trier] = [0, 1, 2].map(thread);
        let signalling = loom::thread::spawn(move || {
            let held = signaller.acquire();
            shared.signalled.store(1, Relaxed);
            signaller.add(held, wanted[1]);
        });
        let trying =
            loom::thread::spawn(move || trier.try_lock().map(|held| trier.add(held, wanted[2])));
        let held = waiter.acquire();
        let held = waiter.wait(held);
        waiter.add(held, wanted[0]);
        signalling.join().unwrap();
        let tried = trying.join().unwrap();
        assert_eq!(shared.count.get(), 2 + tried.iter().count() as u64);
        // Every lock has been left free.
        assert!([OWN, TICKET, QUEUE].into_iter().all(|kind| waiter.try_take(kind)));
    });
}

#[test]
fn a_change_from_the_mutexs_own_lock_excludes() {
    explore(OWN, [TICKET, QUEUE, TICKET], None);
}

#[test]
fn changes_among_contenders_and_back_exclude() {
    explore(QUEUE, [QUEUE, TICKET, OWN], None);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn an_acquirer_that_looks_only_once_is_caught() {
    explore(OWN, [TICKET, QUEUE, TICKET], Some(Flaw::LooksOnce));
}

#[test]
#[should_panic(expected = "Causality violation")]
fn a_waiter_that_wakes_as_the_holder_is_caught() {
    explore(OWN, [TICKET, QUEUE, TICKET], Some(Flaw::WakesAsHolder));
}
