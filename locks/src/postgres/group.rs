//! The lock-free list of `TransactionGroupUpdateXidStatus` and `ProcArrayGroupClearXid`:
//! whoever finds it empty leads, and the rest sleep until they have been served.

use super::backend::Backend;
use crate::memory::{Atomic, Fields, Fixed, Link, LinkCell, Memory, Semaphore, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

/// The group that is forming, newest first.
pub struct Group<M: Memory, R: 'static> {
    head: Link<M, Member<M, R>>,
}

/// A thread's slot. From its push until `waiting` clears, its request is the leader's.
pub struct Member<M: Memory, R: 'static> {
    next: LinkCell<M, Member<M, R>>,
    waiting: M::U8,
    semaphore: Fixed<M, &'static M::Semaphore>,
    pub request: R,
}

fields!([M: Memory, R] Group<M, R>: head);
fields!([M: Memory, R: Fields] Member<M, R>: next, waiting, semaphore, request);

impl<M: Memory, R: Sync> Member<M, R> {
    pub fn new(backend: &Backend<M>, request: R) -> Self {
        Member {
            next: LinkCell::empty(),
            waiting: Atomic::new(0),
            semaphore: backend.semaphore().into(),
            request,
        }
    }

    /// This member, and those who joined before it.
    pub fn and_older(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |member| member.next.get())
    }

    /// Sleeps until the leader has served this member.
    pub fn follow(&self, backend: &mut Backend<M>) {
        // Acquire: pairs with the leader clearing it.
        backend.await_turn(|| self.waiting.load(Acquire) == 0);
    }

    /// Releases this member and those who joined before it. The `leader` needs no waking.
    pub fn dismiss_all(&'static self, leader: &Self) {
        let mut member = Some(self);
        while let Some(served) = member {
            member = served.next.get();
            served.next.set(None);
            // Release: it may reuse its slot as soon as it sees this.
            served.waiting.store(0, Release);
            if !std::ptr::eq(served, leader) {
                served.semaphore.post();
            }
        }
    }
}

impl<M: Memory, R: Sync> Group<M, R> {
    pub fn empty() -> Self {
        Group { head: Link::new(None) }
    }

    /// Joins, if the newest member's request `suits`, and says whether to lead.
    pub fn join(&self, me: &'static Member<M, R>, suits: impl Fn(&R) -> bool) -> Option<bool> {
        // Relaxed, on both: the exchange publishes the one and checks the other.
        me.waiting.store(1, Relaxed);
        let mut head = self.head.load(Relaxed);
        while head.is_none_or(|newest| suits(&newest.request)) {
            me.next.set(head);
            // SeqCst, as in PostgreSQL: publishes our slot to the leader.
            match self.head.compare_exchange(head, Some(me), SeqCst, Relaxed) {
                Ok(_) => return Some(head.is_none()),
                Err(now) => head = now,
            }
        }
        me.waiting.store(0, Relaxed);
        None
    }

    /// Takes the group, by its newest member. Only its leader may.
    pub fn close(&self) -> &'static Member<M, R> {
        // SeqCst, as in PostgreSQL: reveals every member's slot.
        self.head.swap(None, SeqCst).expect("the leader is a member")
    }
}
