//! No grouping: each commit takes an LWLock and does a flush of its own.
//!
//! Guarantees: durability. The lock is unfair, so one thread may commit many times
//! while another waits.
//! Costs: throughput is one commit a flush, however many threads there are.

use super::{Log, Lsn, Protocol, Settings};
use crate::about::About;
use crate::memory::{Context, Memory, fields};
use crate::postgres::backend::Backend;
use crate::postgres::lwlock::{LwLock, Mode};
use crate::wait_stats::WaitStats;

/// A flush for every commit.
pub struct Serial<M: Memory> {
    lock: LwLock<M>,
}

fields!(Serial: lock);

impl<M: Memory> Protocol for Serial<M> {
    type Memory = M;
    type Handle = Backend<M>;

    const ABOUT: About = About {
        name: "serial",
        summary: "a flush for each commit, under an LWLock",
        guarantees: super::GUARANTEES,
    };

    fn new(_: &Context, _: Settings) -> Self {
        Serial { lock: LwLock::unlocked() }
    }

    fn handle(context: &Context, _: usize) -> Backend<M> {
        Backend::new(context)
    }

    fn commit(&self, backend: &mut Backend<M>, log: &impl Log) -> Lsn {
        self.lock.hold(backend, Mode::Exclusive, || {
            let lsn = log.append();
            log.flush(lsn);
            lsn
        })
    }

    fn stats(backend: &Backend<M>) -> Option<WaitStats> {
        Some(backend.spinner.stats)
    }
}
