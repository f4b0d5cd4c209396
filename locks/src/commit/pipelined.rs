//! MySQL's binary-log group commit: three stages (write, sync, commit), each with a queue
//! and a mutex. Whoever finds a stage's queue empty leads all who gather there while it
//! waits for the mutex; a leader that finds it occupied becomes a follower with its group.
//!
//! The protocol is that of `MYSQL_BIN_LOG::ordered_commit` in 5.7. There is no storage
//! engine here, so the last stage only releases the followers, and the log is written as it is
//! synced, so the first only numbers commits. A run shows what the stages cost, and not what
//! overlapping them gains. MySQL's mutexes spin briefly before they sleep, and these do not.
//!
//! Guarantees: durability, and commits are logged in order of arrival.
//! Costs: a dozen mutex operations for each group, and one broadcast wakes every follower of
//! every group.

use super::condvar::Condvar;
use super::{GUARANTEES, Log, Lsn, Protocol, Settings};
use crate::about::About;
use crate::memory::{Cell, Context, LinkCell, Memory, fields};
use crate::mutex::futex::Futex;
use crossbeam::utils::CachePadded;

/// Three stages, and where followers wait.
pub struct Pipelined<M: Memory> {
    write: CachePadded<Stage<M>>,
    sync: CachePadded<Stage<M>>,
    commit: CachePadded<Stage<M>>,
    done_lock: Futex<M>,
    done: Condvar<M>,
}

struct Stage<M: Memory> {
    /// The lock that the stage's leader holds while it works.
    mutex: Futex<M>,
    /// Guards the ends of the queue.
    queue_lock: Futex<M>,
    first: LinkCell<M, Session<M>>,
    last: LinkCell<M, Session<M>>,
}

/// A thread's place in a group. `next` and `lsn` belong to whoever has the group.
pub struct Session<M: Memory> {
    next: LinkCell<M, Session<M>>,
    lsn: M::Cell,
    /// How many of the session's commits are done. The count belongs to the holder of `done_lock`.
    commits: M::Cell,
}

/// The first and last of some sessions.
type Group<M> = (&'static Session<M>, &'static Session<M>);

fields!(Pipelined: write, sync, commit, done_lock, done);
fields!(Stage: mutex, queue_lock, first, last);
fields!(Session: next, lsn, commits);

impl<M: Memory> Stage<M> {
    fn new() -> CachePadded<Self> {
        let (mutex, queue_lock) = (Futex::unlocked(), Futex::unlocked());
        Stage { mutex, queue_lock, first: LinkCell::empty(), last: LinkCell::empty() }.into()
    }

    /// Queues `group`, and only then leaves the `previous` stage, which keeps groups in
    /// order. A leader returns with the mutex, and with all who have queued.
    fn enter(&self, (first, last): Group<M>, previous: Option<&Self>) -> Option<Group<M>> {
        self.queue_lock.lock();
        let before = self.last.get();
        before.map_or(&self.first, |before| &before.next).set(Some(first));
        self.last.set(Some(last));
        self.queue_lock.unlock();
        previous.inspect(|previous| previous.mutex.unlock());
        if before.is_some() {
            return None;
        }
        self.mutex.lock();
        self.queue_lock.lock();
        let group = self.first.get().zip(self.last.get());
        self.last.set(None);
        self.queue_lock.unlock();
        group
    }
}

impl<M: Memory> Pipelined<M> {
    /// Takes `me` through the stages for as long as it leads.
    fn lead(&self, me: &'static Session<M>, log: &impl Log) -> Option<()> {
        let members =
            |(first, _): Group<M>| std::iter::successors(Some(first), |session| session.next.get());
        let group = self.write.enter((me, me), None)?;
        members(group).for_each(|session| session.lsn.set(log.append()));
        let group = self.sync.enter(group, Some(&self.write))?;
        log.flush(group.1.lsn.get());
        let group = self.commit.enter(group, Some(&self.sync))?;
        self.commit.mutex.unlock();
        self.done_lock.lock();
        members(group).for_each(|session| session.commits.set(session.commits.get() + 1));
        self.done.unlock_and_notify_all(&self.done_lock);
        Some(())
    }
}

impl<M: Memory> Protocol for Pipelined<M> {
    type Memory = M;
    /// A session, and how many commits it has begun.
    type Handle = (&'static Session<M>, u64);

    const ABOUT: About = About {
        name: "pipelined",
        summary: "MySQL's: write, sync and commit stages, each with its own leader",
        guarantees: GUARANTEES,
    };

    fn new(_: &Context, _: Settings) -> Self {
        Pipelined {
            write: Stage::new(),
            sync: Stage::new(),
            commit: Stage::new(),
            done_lock: Futex::unlocked(),
            done: Condvar::new(),
        }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        (
            context.place(
                "session",
                Session { next: LinkCell::empty(), lsn: Cell::new(0), commits: Cell::new(0) },
            ),
            0,
        )
    }

    fn commit(&self, (me, begun): &mut Self::Handle, log: &impl Log) -> Lsn {
        *begun += 1;
        me.next.set(None);
        if self.lead(me, log).is_none() {
            self.done_lock.lock();
            self.done.wait_while(&self.done_lock, || me.commits.get() < *begun);
            self.done_lock.unlock();
        }
        me.lsn.get()
    }
}
