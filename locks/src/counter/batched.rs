//! Linux's `percpu_counter`: each thread counts privately, and adds a whole batch to the
//! shared count under a spinlock. A read takes only the shared count.
//!
//! `lib/percpu_counter.c`, with its batch of 32 or twice the host's CPUs. The kernel keeps
//! one private count for each CPU, by disabling preemption; here each thread has one.
//!
//! Guarantees: a read misses less than a batch for each thread.
//! Costs: that staleness. The exact sum needs the lock and every thread's line.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Bounded;
use crate::memory::{Atomic, Cell, Context, Fixed, Memory, fields};
use crate::mutex::Mutex;
use crate::mutex::qspinlock::QSpinLock;
use contend_round::Knob;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

const LEAST_BATCH: usize = 32;
const BATCH: Knob = Knob::count(
    "batch",
    0,
    0..=1 << 30,
    "increments that a thread keeps to itself; 0 is twice the host's CPUs, and at least 32",
);

/// A shared count, and what each thread has yet to add to it.
pub struct Batched<M: Memory> {
    shared: CachePadded<Shared<M>>,
    batch: Fixed<M, u64>,
    private: Fixed<M, Vec<&'static M::Cell>>,
}

struct Shared<M: Memory> {
    lock: QSpinLock<M>,
    count: M::U64,
}

fields!(Batched: shared, batch, private);
fields!(Shared: lock, count);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for Batched<M> {
    type Memory = M;
    /// The thread's number, and its handle for the lock.
    type Handle = (usize, <QSpinLock<M> as Mutex>::Handle);

    const ABOUT: About = About {
        name: "batched",
        summary: "Linux's percpu_counter: adds in batches; reads are cheap and stale",
        guarantees: &[Bounded],
    };

    fn knobs() -> Vec<Knob> {
        vec![BATCH]
    }

    fn new(context: &Context) -> Self {
        let private = |thread| context.place_near(thread, "private count", M::Cell::new(0));
        let usual = LEAST_BATCH.max(2 * context.host_cpus());
        Batched {
            shared: Shared { lock: Mutex::new(context), count: Atomic::new(0) }.into(),
            batch: u64::from(M::limit(context.knob_or(&BATCH, usual) as u32)).into(),
            private: (0..context.threads).map(private).collect::<Vec<_>>().into(),
        }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        (thread, QSpinLock::<M>::handle(context, thread))
    }

    #[inline(always)]
    fn increment(&self, (thread, locker): &mut Self::Handle) {
        let (private, Shared { lock, count }) = (self.private[*thread], &*self.shared);
        let pending = private.get() + 1;
        if pending == *self.batch {
            lock.with(locker, || count.store(count.load(Relaxed) + pending, Relaxed));
        }
        private.set(if pending == *self.batch { 0 } else { pending });
    }

    #[inline(always)]
    fn read(&self, _: &mut Self::Handle) -> u64 {
        self.shared.count.load(Relaxed)
    }

    fn slack(&self) -> u64 {
        self.private.len() as u64 * (*self.batch - 1)
    }

    fn total(&self) -> u64 {
        self.shared.count.load(Relaxed) + self.private.iter().map(|count| count.get()).sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Native;
    use contend_results::Params;
    use contend_round::{Setup, Topology};

    #[test]
    fn the_batch_follows_the_host_and_not_the_threads() {
        let cpus = Topology::described("pu:16".as_ref()).unwrap().cpus;
        let params = Params::default();
        let mut setup = Setup::detached(&params, &cpus, 0);
        setup.host_cpus = 128;
        assert_eq!(*Batched::<Native>::new(&Context::new(&setup)).batch, 256);
    }
}
