//! PostgreSQL's LWLock, taken exclusively; [`crate::postgres::lwlock`] has the algorithm.

use super::Mutex;
use crate::about::{
    About,
    Guarantee::{Exclusion, NoLostWakeup},
};
use crate::memory::{Context, Memory};
use crate::postgres::backend::Backend;
use crate::postgres::lwlock::{LwLock, Mode};
use crate::wait_stats::WaitStats;

impl<M: Memory> Mutex for LwLock<M> {
    type Memory = M;
    type Handle = Backend<M>;

    const ABOUT: About = About {
        name: "lwlock",
        summary: "PostgreSQL's LWLock: sleeps on a semaphore without spinning",
        guarantees: &[Exclusion, NoLostWakeup],
    };

    fn new(_: &Context) -> Self {
        LwLock::unlocked()
    }

    fn handle(context: &Context, _: usize) -> Backend<M> {
        Backend::new(context)
    }

    #[inline(always)]
    fn with<R>(&self, backend: &mut Backend<M>, section: impl FnOnce() -> R) -> R {
        self.hold(backend, Mode::Exclusive, section)
    }

    fn stats(backend: &Backend<M>) -> Option<WaitStats> {
        Some(backend.spinner.stats)
    }
}
