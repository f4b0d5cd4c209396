//! PostgreSQL's LWLock as a contender: today's, a proposed one and that of 9.3.
//! [`crate::postgres`] has the algorithms.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, NoLostWakeup};
use crate::memory::{Context, Memory};
use crate::postgres::backend::Backend;
use crate::postgres::lwlock::{LwLock, Mode, XaddLwLock};
use crate::postgres::lwlock_93::LwLock93;
use crate::postgres::spinlock::SPIN_KNOBS;
use crate::wait_stats::WaitStats;
use contend_round::Knob;

macro_rules! contender {
    ($lock:ident, $name:literal, $summary:literal, $knobs:expr) => {
        impl<M: Memory> RwLock for $lock<M> {
            type Memory = M;
            type Handle = Backend<M>;

            const ABOUT: About =
                About { name: $name, summary: $summary, guarantees: &[Exclusion, NoLostWakeup] };

            fn knobs() -> Vec<Knob> {
                $knobs.into()
            }

            fn new(_: &Context) -> Self {
                $lock::unlocked()
            }

            fn handle(context: &Context, _: usize) -> Backend<M> {
                Backend::new(context)
            }

            #[inline(always)]
            fn read<R>(&self, backend: &mut Backend<M>, section: impl FnOnce() -> R) -> R {
                self.hold(backend, Mode::Shared, section)
            }

            #[inline(always)]
            fn write<R>(&self, backend: &mut Backend<M>, section: impl FnOnce() -> R) -> R {
                self.hold(backend, Mode::Exclusive, section)
            }

            fn stats(backend: &Backend<M>) -> Option<WaitStats> {
                Some(backend.spinner.stats)
            }
        }
    };
}

contender!(LwLock, "lwlock", "PostgreSQL's LWLock: readers overtake waiting writers; sleeps", []);
contender!(XaddLwLock, "lwlock-xadd", "The LWLock as proposed in 2025: readers fetch and add", []);
contender!(
    LwLock93,
    "lwlock-9.3",
    "PostgreSQL's LWLock before 9.5: guarded by a spinlock",
    SPIN_KNOBS
);
