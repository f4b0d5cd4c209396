//! The commit log: two bits for each transaction, in an SLRU, and six ways to set them.
//!
//! Commits are synchronous, so no LSNs are kept. Transaction ids come from one atomic,
//! and whoever first needs a page zeroes it.

use super::slru::{Bank, Client, Disk, PAGE_WORDS};
use contend_locks::memory::{Atomic, Cell, Context, Fields, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::group::{Group, Member};
use contend_locks::postgres::lwlock::{LwLock, Mode};
use contend_round::{Draws, Probe};
use crossbeam::utils::CachePadded;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub const XIDS_PER_PAGE: u64 = 32 * PAGE_WORDS as u64;
/// Pages that stay on disk beyond the oldest that is read, for a thread that was preempted.
pub const SPARE_PAGES: usize = 1024;
/// `THRESHOLD_SUBTRANS_CLOG_OPT`.
const MOST_GROUPED_SUBTRANSACTIONS: u64 = 5;

const IN_PROGRESS: u64 = 0;
const SUB_COMMITTED: u64 = 3;

/// Committed or aborted. It differs from page to page, so that reading the wrong one shows.
#[inline(always)]
fn outcome(xid: u64) -> u64 {
    1 + u64::from(xid % 32 == xid / XIDS_PER_PAGE % 32)
}

/// How statuses are set.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// Under the control lock, exclusively.
    Exclusive,
    /// Under the control lock if that is free, and otherwise by a group's leader.
    Grouped,
    /// With the control lock shared, under a lock for the slot.
    ContentLock,
    /// With the control lock shared, by compare-and-swap.
    Atomically,
}

/// The log's banks and slots, and how its statuses are set.
#[derive(Clone, Copy)]
pub struct Shape {
    pub banks: usize,
    pub slots_per_bank: usize,
    pub setting: Setting,
}

/// The ids that a member wants set. Others peek at `first` while it is on the list.
pub struct Request<M: Memory> {
    first: M::U64,
    end: M::Cell,
}

fields!(Request: first, end);

/// What a thread keeps.
pub struct Session<M: Memory> {
    pub client: Client<M>,
    member: &'static Member<M, Request<M>>,
    /// The last finished transaction that it looked up, and its status.
    cached: (u64, u64),
    /// Groups that it has led, and their members.
    pub groups: u64,
    pub members: u64,
}

impl<M: Memory> Session<M> {
    pub fn new(context: &Context, io: Draws) -> Self {
        let backend = Backend::new(context);
        let member = Member::new(&backend, Request { first: Atomic::new(0), end: Cell::new(0) });
        let client = Client { backend, io, misses: 0 };
        Session {
            client,
            member: context.place("group member", member),
            cached: (u64::MAX, 0),
            groups: 0,
            members: 0,
        }
    }
}

/// The log.
pub struct Clog<M: Memory> {
    next_xid: &'static M::U64,
    group: &'static Group<M, Request<M>>,
    banks: Vec<Bank<M>>,
    content_locks: &'static [CachePadded<LwLock<M>>],
    disk: &'static Disk,
}

impl<M: Memory> Fields for Clog<M> {}

// Relaxed, on ids and status words: the locks order them, and a status carries no other data.
impl<M: Memory> Clog<M> {
    /// With at least `history` pages of finished transactions, the latest of them in memory.
    pub fn new(context: &Context, shape: Shape, history: usize) -> Self {
        let slots = shape.banks * shape.slots_per_bank;
        let pages = history.max(slots) as u64;
        let disk = &*Box::leak(Box::new(Disk::new(pages as usize + SPARE_PAGES)));
        for page in 0..pages {
            let word =
                (0..32).map(|index| outcome(page * XIDS_PER_PAGE + index) << (2 * index)).sum();
            disk.write(page, vec![word; PAGE_WORDS]);
        }
        Clog {
            next_xid: context.place("next xid", Atomic::new(pages * XIDS_PER_PAGE)),
            group: context.place("group list", Group::empty()),
            banks: Bank::all(context, disk, shape.banks, pages - slots as u64..pages),
            content_locks: context
                .place_all("content lock", (0..slots).map(|_| LwLock::unlocked().into())),
            disk,
        }
    }

    /// Ids for a transaction and its subtransactions.
    #[inline(always)]
    pub fn begin(&self, subtransactions: u64) -> Range<u64> {
        let first = self.next_xid.fetch_add(1 + subtransactions, Relaxed);
        first..first + 1 + subtransactions
    }

    #[inline(always)]
    fn bank(&self, xid: u64) -> &Bank<M> {
        &self.banks[(xid / XIDS_PER_PAGE) as usize & (self.banks.len() - 1)]
    }

    /// The word with the status of `xid`, and the shift to it.
    #[inline(always)]
    fn word(bank: &Bank<M>, slot: usize, xid: u64) -> (&M::U64, u64) {
        (&bank.page(slot)[(xid % XIDS_PER_PAGE / 32) as usize], 2 * (xid % 32))
    }

    /// `TransactionLogFetch`. Says whether the status is one that `xid` could have.
    #[inline(never)]
    pub fn look_up(&self, session: &mut Session<M>, xid: u64) -> bool {
        if session.cached.0 != xid {
            let bank = self.bank(xid);
            let (word, shift) =
                Self::word(bank, bank.lock_and_find(&mut session.client, xid / XIDS_PER_PAGE), xid);
            let status = word.load(Relaxed) >> shift & 3;
            bank.control.lock.release(&mut session.client.backend);
            if [IN_PROGRESS, SUB_COMMITTED].contains(&status) {
                return true;
            }
            session.cached = (xid, status);
        }
        session.cached.1 == outcome(xid)
    }

    /// Marks the subtransactions sub-committed, then the first id, then them.
    #[inline(always)]
    fn set_bits(bank: &Bank<M>, slot: usize, xids: Range<u64>, atomically: bool) {
        let set = |xid, status: u64| {
            let (word, shift) = Self::word(bank, slot, xid);
            let changed = |old: u64| old & !(3 << shift) | status << shift;
            let mut old = word.load(Relaxed);
            if !atomically {
                return word.store(changed(old), Relaxed);
            }
            // SeqCst, as PostgreSQL's are.
            while let Err(now) = word.compare_exchange(old, changed(old), SeqCst, Relaxed) {
                old = now;
            }
        };
        xids.clone().skip(1).for_each(|xid| set(xid, SUB_COMMITTED));
        xids.for_each(|xid| set(xid, outcome(xid)));
        bank.mark_dirty(slot);
    }

    /// The caller holds the bank's lock exclusively.
    #[inline(always)]
    fn set_locked(&self, client: &mut Client<M>, xids: Range<u64>) {
        let bank = self.bank(xids.start);
        Self::set_bits(bank, bank.find(client, xids.start / XIDS_PER_PAGE), xids, false);
    }

    /// `TransactionIdSetTreeStatus`: a page at a time.
    #[inline(always)]
    pub fn finish(
        &self,
        session: &mut Session<M>,
        setting: Setting,
        xids: Range<u64>,
        probe: &mut impl Probe,
    ) {
        let mut first = xids.start;
        while first < xids.end {
            let part = first..xids.end.min((first + 1).next_multiple_of(XIDS_PER_PAGE));
            first = part.end;
            let (bank, client) = (self.bank(part.start), &mut session.client);
            let (lock, last_holder) = (&bank.control.lock, Some(&bank.control.last_holder));
            let small = part == xids && part.end - part.start <= 1 + MOST_GROUPED_SUBTRANSACTIONS;
            match setting {
                Setting::Exclusive | Setting::Grouped => {
                    let may_group = setting == Setting::Grouped && small;
                    if !(may_group && lock.try_acquire(&mut client.backend)) {
                        if may_group && self.set_in_group(session, part.clone(), probe) {
                            return;
                        }
                        lock.acquire(&mut session.client.backend, Mode::Exclusive);
                    }
                    probe.hold(last_holder, || self.set_locked(&mut session.client, part));
                }
                Setting::ContentLock => {
                    let slot = bank.lock_and_find(client, part.start / XIDS_PER_PAGE);
                    let set =
                        || probe.hold(last_holder, || Self::set_bits(bank, slot, part, false));
                    self.content_locks[slot].hold(&mut client.backend, Mode::Exclusive, set);
                }
                Setting::Atomically => {
                    let slot = bank.lock_and_find(client, part.start / XIDS_PER_PAGE);
                    probe.hold(None, || Self::set_bits(bank, slot, part, true));
                }
            }
            lock.release(&mut session.client.backend);
        }
    }

    /// `TransactionGroupUpdateXidStatus`. It declines if the group is for another page.
    #[inline(never)]
    fn set_in_group(
        &self,
        session: &mut Session<M>,
        xids: Range<u64>,
        probe: &mut impl Probe,
    ) -> bool {
        let (me, client) = (session.member, &mut session.client);
        me.request.first.store(xids.start, Relaxed);
        me.request.end.set(xids.end);
        let same_page = |other: &Request<M>| {
            other.first.load(Relaxed) / XIDS_PER_PAGE == xids.start / XIDS_PER_PAGE
        };
        match self.group.join(me, same_page) {
            None => return false,
            Some(false) => me.follow(&mut client.backend),
            Some(true) => {
                let mut held = self.bank(xids.start).control;
                held.lock.acquire(&mut client.backend, Mode::Exclusive);
                let newest = self.group.close();
                probe.hold(Some(&held.last_holder), || {
                    for member in newest.and_older() {
                        // The check of the page is racy, so a member may need another bank.
                        let xids = member.request.first.load(Relaxed)..member.request.end.get();
                        let needed = self.bank(xids.start).control;
                        if !std::ptr::eq(needed, held) {
                            held.lock.release(&mut client.backend);
                            needed.lock.acquire(&mut client.backend, Mode::Exclusive);
                            held = needed;
                        }
                        self.set_locked(client, xids);
                        session.members += 1;
                    }
                });
                held.lock.release(&mut client.backend);
                newest.dismiss_all(me);
                session.groups += 1;
            }
        }
        true
    }

    /// The first of the latest `count` ids whose status is wrong. Nobody may be running.
    pub fn first_wrong(&self, count: u64) -> Option<u64> {
        let end = self.next_xid.load(Relaxed);
        let (mut loaded, mut words) = (None, vec![0; PAGE_WORDS]);
        (end.saturating_sub(count)..end).find(|&xid| {
            let (page, bank) = (xid / XIDS_PER_PAGE, self.bank(xid));
            if loaded.replace(page) != Some(page) {
                match bank.search(page) {
                    Some(slot) => {
                        words = bank.page(slot).iter().map(|word| word.load(Relaxed)).collect()
                    }
                    None => self.disk.read(page, |index, word| words[index] = word),
                }
            }
            words[(xid % XIDS_PER_PAGE / 32) as usize] >> (2 * (xid % 32)) & 3 != outcome(xid)
        })
    }
}
