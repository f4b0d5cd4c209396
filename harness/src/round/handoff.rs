//! The passes that count hand-offs, and time them.

use super::distribution::{Distribution, Recorder};
use super::window::{Observer, Phase};
use super::workload::{Probe, Role};
use crate::results::{Cpu, Distance};
use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// The low bits of a [`LastHolder`], which hold a worker's index plus one. The rest are the
/// time of its release.
const HOLDER_BITS: u32 = 16;

/// Remembers a lock's last holder. It belongs on a line that the holder writes anyway.
#[derive(Default)]
pub struct LastHolder(AtomicU64);

impl Clone for LastHolder {
    fn clone(&self) -> Self {
        // Relaxed: only the lock's holder copies it.
        LastHolder(self.0.load(Relaxed).into())
    }
}

thread_local! {
    /// The worker that this thread is, plus one. A delegated section runs on the
    /// combiner's thread, and it is the combiner that holds the lock.
    static HOLDER: Cell<u64> = const { Cell::new(0) };
}

// Relaxed throughout: only the lock's holder touches it.
impl LastHolder {
    /// If another worker had it last: how far away, and when that released.
    #[inline(always)]
    fn take(&self, cpus: &[Cpu]) -> Option<(Distance, u64)> {
        let word = self.0.load(Relaxed);
        let (last, us) = (word % (1 << HOLDER_BITS), HOLDER.get());
        let cpu = |holder: u64| cpus.get((holder as usize).wrapping_sub(1));
        let distance = Distance::between(cpu(last).filter(|_| last != us)?, cpu(us)?);
        Some((distance, word >> HOLDER_BITS))
    }

    #[inline(always)]
    fn leave(&self, now_ns: u64) {
        self.0.store(now_ns << HOLDER_BITS | HOLDER.get(), Relaxed);
    }
}

/// Counts changes of holder, with no clock.
pub(super) struct HandoffCounter<'a> {
    cpus: &'a [Cpu],
    /// Those of the operation in progress.
    pending: [u64; 4],
    counts: [u64; 4],
    exclusive: bool,
}

impl<'a> HandoffCounter<'a> {
    /// For worker `index`, on its own thread.
    pub fn new(index: usize, cpus: &'a [Cpu]) -> Self {
        HOLDER.set(index as u64 + 1);
        HandoffCounter { cpus, pending: [0; 4], counts: [0; 4], exclusive: false }
    }

    /// By [`Distance`]; `None` if the worker never held anything exclusively.
    pub fn counts(&self) -> Option<[u64; 4]> {
        self.exclusive.then_some(self.counts)
    }
}

impl Probe for HandoffCounter<'_> {
    const HOLDS: bool = true;
    const AUDITS: bool = true;

    #[inline(always)]
    fn hold<R>(&mut self, last_holder: Option<&LastHolder>, section: impl FnOnce() -> R) -> R {
        if let Some(last_holder) = last_holder {
            self.exclusive = true;
            if let Some((distance, _)) = last_holder.take(self.cpus) {
                self.pending[distance as usize] += 1;
            }
            last_holder.leave(0);
        }
        section()
    }
}

impl Observer for HandoffCounter<'_> {
    #[inline(always)]
    fn finished(&mut self, _: Role, phase: u8) {
        let pending = std::mem::take(&mut self.pending);
        if phase == Phase::Open as u8 {
            self.counts.iter_mut().zip(pending).for_each(|(count, more)| *count += more);
        }
    }
}

/// Times the gap from one holder's leaving its section to a waiter's entering its own.
pub(super) struct GapTimer<'a> {
    cpus: &'a [Cpu],
    epoch: Instant,
    requested_ns: u64,
    pending: Option<(Distance, u64)>,
    by_distance: [Recorder; 4],
    /// Whether there are readers, whose sections would fall in the gaps.
    shared: bool,
}

impl<'a> GapTimer<'a> {
    /// For worker `index`, on its own thread.
    pub fn new(index: usize, cpus: &'a [Cpu]) -> Self {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        HOLDER.set(index as u64 + 1);
        let by_distance = Distance::ALL.map(|_| Recorder::new());
        GapTimer { cpus, epoch: *EPOCH, requested_ns: 0, pending: None, by_distance, shared: false }
    }

    #[inline(always)]
    fn now_ns(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    pub fn gaps(&self) -> [Distribution; 4] {
        match self.shared {
            true => Default::default(),
            false => self.by_distance.each_ref().map(Recorder::distribution),
        }
    }
}

impl Probe for GapTimer<'_> {
    const HOLDS: bool = true;

    #[inline(always)]
    fn request(&mut self) {
        self.requested_ns = self.now_ns();
    }

    #[inline(always)]
    fn hold<R>(&mut self, last_holder: Option<&LastHolder>, section: impl FnOnce() -> R) -> R {
        let Some(last_holder) = last_holder else {
            self.shared = true;
            return section();
        };
        let granted_ns = self.now_ns();
        // If we asked only after the release, the lock was idle and nothing was handed over.
        let last =
            last_holder.take(self.cpus).filter(|&(_, released_ns)| self.requested_ns < released_ns);
        self.pending =
            last.map(|(distance, released_ns)| (distance, granted_ns.saturating_sub(released_ns)));
        let result = section();
        last_holder.leave(self.now_ns());
        result
    }
}

impl Observer for GapTimer<'_> {
    #[inline(always)]
    fn finished(&mut self, _: Role, phase: u8) {
        if let Some((distance, ns)) = self.pending.take().filter(|_| phase == Phase::Open as u8) {
            self.by_distance[distance as usize].record(ns, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;

    #[test]
    fn each_change_of_holder_is_classed_by_distance() {
        let cpus = Topology::described("pack:2 l3:2 core:2 pu:2".as_ref()).unwrap().cpus;
        let (last_holder, mut counter) = (LastHolder::default(), HandoffCounter::new(0, &cpus));
        assert_eq!(counter.counts(), None);
        let mut acquire = |worker: u64, phase: Phase| {
            HOLDER.set(worker + 1);
            counter.hold(Some(&last_holder), || ());
            counter.finished(Role::Writer, phase as u8);
        };
        [0, 0, 1, 2, 0, 4, 4, 8, 0, 15].into_iter().for_each(|worker| acquire(worker, Phase::Open));
        acquire(0, Phase::Closed);
        assert_eq!(counter.counts(), Some([1, 2, 1, 3]));
    }
}
