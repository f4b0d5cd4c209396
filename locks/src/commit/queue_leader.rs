//! LevelDB's write queue: committers line up under a mutex, each with a condition variable.
//! The one in front writes for all who are in line, with the mutex released.
//!
//! The protocol is that of `DBImpl::Write`. Its limit of a megabyte for a group is a count here.
//!
//! Guarantees: durability, and commits are logged in order of arrival.
//! Costs: the leader wakes its followers while it holds the mutex, which each then needs.

use super::condvar::Condvar;
use super::{GUARANTEES, Log, Lsn, MAX_BATCH, Protocol, Settings};
use crate::about::About;
use crate::memory::{Cell, Context, LinkCell, Memory, fields};
use crate::mutex::futex::Futex;
use contend_round::Knob;

/// A queue of writers. Everything in it belongs to the holder of `mutex`.
pub struct QueueLeader<M: Memory> {
    mutex: Futex<M>,
    front: LinkCell<M, Writer<M>>,
    back: LinkCell<M, Writer<M>>,
}

/// A thread's place in the queue of writers.
pub struct Writer<M: Memory> {
    next: LinkCell<M, Writer<M>>,
    /// The position of the writer's record, or zero until that is durable.
    lsn: M::Cell,
    turn: Condvar<M>,
}

fields!(QueueLeader: mutex, front, back);
fields!(Writer: next, lsn, turn);

impl<M: Memory> QueueLeader<M> {
    fn lead(&self, log: &impl Log, max_batch: usize) {
        let group = std::iter::successors(self.front.get(), |writer| writer.next.get())
            .take(max_batch)
            .count();
        self.mutex.unlock();
        // Only the leader appends, so the positions are consecutive.
        let first = log.append();
        log.flush((1..group).fold(first, |_, _| log.append()));
        self.mutex.lock();
        for lsn in (first..).take(group) {
            let writer = self.front.get().expect("the group is still in line");
            self.front.set(writer.next.get());
            writer.lsn.set(lsn);
            writer.turn.notify_all();
        }
        match self.front.get() {
            Some(next_leader) => next_leader.turn.notify_all(),
            None => self.back.set(None),
        }
    }
}

impl<M: Memory> Protocol for QueueLeader<M> {
    type Memory = M;
    /// The thread's place in the queue, and the value of [`MAX_BATCH`].
    type Handle = (&'static Writer<M>, usize);

    const ABOUT: About = About {
        name: "queue-leader",
        summary: "LevelDB's: the front of a queue under a mutex writes for the rest",
        guarantees: GUARANTEES,
    };

    fn knobs() -> Vec<Knob> {
        vec![MAX_BATCH]
    }

    fn new(_: &Context, _: Settings) -> Self {
        QueueLeader { mutex: Futex::unlocked(), front: LinkCell::empty(), back: LinkCell::empty() }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let writer = context.place(
            "writer",
            Writer { next: LinkCell::empty(), lsn: Cell::new(0), turn: Condvar::new() },
        );
        (writer, context.knob(&MAX_BATCH) as usize)
    }

    fn commit(&self, &mut (me, max_batch): &mut Self::Handle, log: &impl Log) -> Lsn {
        self.mutex.lock();
        me.next.set(None);
        me.lsn.set(0);
        self.back.get().map_or(&self.front, |back| &back.next).set(Some(me));
        self.back.set(Some(me));
        let in_front = || self.front.get().is_some_and(|front| std::ptr::eq(front, me));
        me.turn.wait_while(&self.mutex, || me.lsn.get() == 0 && !in_front());
        if me.lsn.get() == 0 {
            self.lead(log, max_batch);
        }
        let lsn = me.lsn.get();
        self.mutex.unlock();
        lsn
    }
}
