//! PostgreSQL's group update, applied to a log: committers push themselves on a
//! lock-free list, and the first becomes leader and serves the rest.
//!
//! The protocol is that of `TransactionGroupUpdateXidStatus` and
//! `ProcArrayGroupClearXid`, without their conditional attempt on the lock: around a
//! whole flush, that lets one thread barge every time, and no group forms.
//!
//! Guarantees: durability. A commit waits for at most the flush in progress and its own.
//! Costs: the leader wakes its followers one by one. While it does, the next leader has
//! already closed its group, so threads settle into two groups that take turns.

use super::{Log, Lsn, Protocol, Settings};
use crate::about::About;
use crate::memory::{Cell, Context, Memory, fields};
use crate::postgres::backend::Backend;
use crate::postgres::group::{Group, Member};
use crate::postgres::lwlock::{LwLock, Mode};
use crate::wait_stats::WaitStats;
use crossbeam::utils::CachePadded;

/// Leader and followers. A member's request is where its position is put.
pub struct PgGroup<M: Memory> {
    group: CachePadded<Group<M, M::Cell>>,
    lock: LwLock<M>,
}

fields!(PgGroup: group, lock);

impl<M: Memory> Protocol for PgGroup<M> {
    type Memory = M;
    type Handle = (Backend<M>, &'static Member<M, M::Cell>);

    const ABOUT: About = About {
        name: "pg-group",
        summary: "PostgreSQL's group update: a leader flushes for a lock-free list of followers",
        guarantees: super::GUARANTEES,
    };

    fn new(_: &Context, _: Settings) -> Self {
        PgGroup { group: Group::empty().into(), lock: LwLock::unlocked() }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let backend = Backend::new(context);
        let member = Member::new(&backend, Cell::new(0));
        (backend, context.place("group member", member))
    }

    fn commit(&self, (backend, me): &mut Self::Handle, log: &impl Log) -> Lsn {
        if self.group.join(me, |_| true) == Some(false) {
            me.follow(backend);
            return me.request.get();
        }
        // The group closes only once we have the lock, so it grows during the previous flush.
        let newest = self.lock.hold(backend, Mode::Exclusive, || {
            let newest = self.group.close();
            newest.and_older().for_each(|member| member.request.set(log.append()));
            // The leader joined first, and so was logged last.
            log.flush(me.request.get());
            newest
        });
        newest.dismiss_all(me);
        me.request.get()
    }

    fn stats((backend, _): &Self::Handle) -> Option<WaitStats> {
        Some(backend.spinner.stats)
    }
}
