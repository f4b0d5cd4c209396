//! The pass that counts hand-offs.
//!
//! A hand-off is an acquisition by another thread than the last holder. `handoffs_per_op` counts
//! them exactly, by the nearest thing that the two CPUs share: `same_core`, `same_cache`,
//! `same_socket` or `cross_socket`. Two NUMA nodes never share a cache, so a hand-off between
//! sub-NUMA clusters is `same_socket`. In `rwlock` they are between writers, and in `commit`
//! between flushers. It is `null` where nothing is held exclusively.
//!
//! A further pass times hand-offs to a thread that was already waiting, from the end of one
//! critical section to the start of the next. Beside it stands the CPU latency (`floor` in JSON):
//! the one-way latency at that distance, measured in the same round between one pair of the
//! workers. At least one line must cross, though on a large host some pairs are nearer than that
//! one. The clock readings slow short operations, so the counts come from a pass without them.

use super::last_holder::LastHolder;
use super::observer::Observer;
use super::phase::Phase;
use super::workload::Probe;
use contend_results::Cpu;

/// Counts changes of holder, with no clock.
pub(super) struct HandoffCounter<'a> {
    cpus: &'a [Cpu],
    /// Whether the operation in progress began in the window.
    counting: bool,
    counts: [u64; 4],
    exclusive: bool,
}

impl<'a> HandoffCounter<'a> {
    /// A counter for one of the workers that run on `cpus`.
    pub fn new(cpus: &'a [Cpu]) -> Self {
        HandoffCounter { cpus, counting: false, counts: [0; 4], exclusive: false }
    }

    /// The hand-offs at each distance; `None` if the worker never held anything exclusively.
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
            if let Some((distance, _)) = last_holder.other(self.cpus) {
                self.counts[distance as usize] += u64::from(self.counting);
            }
            last_holder.mark(0);
        }
        section()
    }
}

impl Observer for HandoffCounter<'_> {
    #[inline(always)]
    fn resumed(&mut self, phase: Phase) {
        self.counting = phase == Phase::OPEN;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;
    use crate::last_holder::identify;

    #[test]
    fn each_change_of_holder_is_classed_by_distance() {
        let cpus = Topology::described("pack:2 l3:2 core:2 pu:2".as_ref()).unwrap().cpus;
        let (last_holder, mut counter) = (LastHolder::default(), HandoffCounter::new(&cpus));
        assert_eq!(counter.counts(), None);
        let mut acquire = |worker: usize, phase: Phase| {
            identify(worker);
            counter.resumed(phase);
            counter.hold(Some(&last_holder), || ());
        };
        [0, 0, 1, 2, 0, 4, 4, 8, 0, 15].into_iter().for_each(|worker| acquire(worker, Phase::OPEN));
        acquire(0, Phase::WARMING);
        assert_eq!(counter.counts(), Some([1, 2, 1, 3]));
    }
}
