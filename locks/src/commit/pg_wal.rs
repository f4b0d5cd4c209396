//! PostgreSQL's `XLogFlush`: whoever gets the write lock flushes everything inserted so
//! far, and the others wait only until it is free, then look whether they were covered.
//!
//! Records here have no body, so inserting one is a single reservation, and there are
//! no insertion locks to wait out.
//!
//! Guarantees: durability.
//! Costs: each release wakes every waiter, covered or not.

use super::{Log, Lsn, Protocol, Settings};
use crate::about::About;
use crate::memory::{Cell, Context, Fixed, Memory, fields};
use crate::postgres::backend::Backend;
use crate::postgres::lwlock::LwLock;
use crate::postgres::spinlock::SpinLock;
use crate::wait_stats::WaitStats;
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::time::Duration;

const DELAY: Knob = Knob::duration(
    "commit_delay",
    0,
    0,
    "if set, replaces the suite's commit_delay, and needs no siblings",
);

/// Acquire-or-wait on the write lock.
pub struct PgWal<M: Memory> {
    /// `WALWriteLock`.
    write_lock: CachePadded<LwLock<M>>,
    /// `info_lck`.
    info_lock: SpinLock<M>,
    /// How far the log is durable. It is written under both locks, so either is enough to read it.
    flushed: M::Cell,
    /// `commit_delay`, if it is set and there are enough siblings.
    linger: Fixed<M, Option<Duration>>,
}

fields!(PgWal: write_lock, info_lock, flushed, linger);

impl<M: Memory> Protocol for PgWal<M> {
    type Memory = M;
    type Handle = Backend<M>;

    const ABOUT: About = About {
        name: "pg-wal",
        summary: "PostgreSQL's XLogFlush: acquire-or-wait, with commit_delay and commit_siblings",
        guarantees: super::GUARANTEES,
    };

    fn knobs() -> Vec<Knob> {
        vec![DELAY]
    }

    fn new(context: &Context, settings: Settings) -> Self {
        let settings = context.given(&DELAY).map_or(settings, |ns| Settings {
            commit_delay: Duration::from_nanos(ns.into()),
            commit_siblings: 0,
        });
        PgWal {
            write_lock: LwLock::unlocked().into(),
            info_lock: SpinLock::unlocked(),
            flushed: Cell::new(0),
            linger: settings.linger(context.threads).into(),
        }
    }

    fn handle(context: &Context, _: usize) -> Backend<M> {
        Backend::new(context)
    }

    fn commit(&self, backend: &mut Backend<M>, log: &impl Log) -> Lsn {
        let lsn = log.append();
        while self.info_lock.hold(&mut backend.spinner, || self.flushed.get()) < lsn {
            let mut inserted = log.end();
            if !self.write_lock.acquire_or_wait(backend) {
                continue;
            }
            if self.flushed.get() < lsn {
                if let Some(delay) = *self.linger {
                    M::sleep(delay);
                    inserted = log.end();
                }
                log.flush(inserted);
                self.info_lock.hold(&mut backend.spinner, || self.flushed.set(inserted));
            }
            self.write_lock.release(backend);
            break;
        }
        lsn
    }

    fn stats(backend: &Backend<M>) -> Option<WaitStats> {
        Some(backend.spinner.stats)
    }
}
