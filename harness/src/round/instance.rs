//! A [`Workload`] with its type erased, so that dispatch happens once a slice.

use super::handoff::{GapTimer, HandoffCounter};
use super::latency::WaitTimer;
use super::pacer::Pacer;
use super::window::{Window, WorkerReport};
use super::workload::{Done, Setup, Unobserved, Workload};
use crate::host::activity::Marked;
use crate::plan::timing::Pass;
use crate::results::Cpu;
use std::sync::{Mutex, MutexGuard};

/// One contender's state for a round. Made by [`instantiate`].
pub struct Instance(pub(super) Box<dyn Erased>);

/// Builds `W` for a round. It is the `build` of a [`Contender`](crate::Contender).
pub fn instantiate<W: Workload>(setup: &Setup) -> Instance {
    let workers = setup.cpus.iter().map(|_| Mutex::new(None)).collect();
    Instance(Box::new(Typed { workload: W::new(setup), workers }))
}

pub(super) trait Erased: Send + Sync {
    /// Builds worker `index`, on its own thread.
    fn build_worker(&self, index: usize, setup: &Setup);
    /// Runs it through one slice.
    fn work(&self, index: usize, window: &Window, pass: Pass, cpus: &[Cpu]) -> WorkerReport;
    /// Checks the invariant, and reads the levels.
    fn check(&self) -> Result<Vec<(&'static str, f64)>, String>;
    fn tallies(&self) -> Vec<(&'static str, u64)>;
    fn roles(&self) -> Option<[&'static str; 2]>;
    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)>;
    fn has_helper(&self) -> bool;
    fn help(&self);
    fn dismiss(&self);
}

/// A worker between slices, and all it has done in the round.
type Resting<W> = Option<(<W as Workload>::Worker, Pacer, Done)>;

struct Typed<W: Workload> {
    workload: W,
    workers: Vec<Mutex<Resting<W>>>,
}

impl<W: Workload> Typed<W> {
    fn slot(&self, index: usize) -> MutexGuard<'_, Resting<W>> {
        self.workers[index].lock().expect("a panic ends the round")
    }
}

impl<W: Workload> Erased for Typed<W> {
    fn build_worker(&self, index: usize, setup: &Setup) {
        *self.slot(index) =
            Some((self.workload.worker(index, setup), Pacer::new(setup), Done::default()));
    }

    fn work(&self, index: usize, window: &Window, pass: Pass, cpus: &[Cpu]) -> WorkerReport {
        // Moved to this thread's stack, where it shares a line with no other worker.
        let (mut worker, pacer, mut total) =
            self.slot(index).take().expect("workers are seated first");
        W::switch(&mut worker, true);
        let mut report;
        match pass {
            Pass::Throughput | Pass::Events(_) => {
                report = match pacer.is_idle() && W::is_bare(&worker) {
                    true => window.work::<W>(&mut worker, pacer, &mut Unobserved::<true>),
                    false => window.work::<W>(&mut worker, pacer, &mut Unobserved::<false>),
                }
            }
            Pass::Sampling => report = window.work::<W>(&mut worker, pacer, &mut Marked),
            Pass::Latency => {
                let mut timer = WaitTimer::new();
                report = window.work::<W>(&mut worker, pacer, &mut timer);
                report.observed.waits = timer.waits();
            }
            Pass::Handoffs => {
                let mut counter = HandoffCounter::new(index, cpus);
                report = window.work::<W>(&mut worker, pacer, &mut counter);
                report.observed.handoffs = counter.counts();
            }
            Pass::Gaps => {
                let mut timer = GapTimer::new(index, cpus);
                report = window.work::<W>(&mut worker, pacer, &mut timer);
                report.observed.gaps = timer.gaps();
            }
        }
        W::switch(&mut worker, false);
        total += report.in_all;
        *self.slot(index) = Some((worker, pacer, total));
        report
    }

    fn check(&self) -> Result<Vec<(&'static str, f64)>, String> {
        let slots: Vec<_> = (0..self.workers.len()).map(|index| self.slot(index)).collect();
        let mut total = Done::default();
        let mut workers = Vec::new();
        for (worker, _, done) in slots.iter().flat_map(|slot| slot.as_ref()) {
            total += *done;
            workers.push(worker);
        }
        self.workload.check(&workers, total).map(|()| self.workload.levels(&workers))
    }

    fn tallies(&self) -> Vec<(&'static str, u64)> {
        self.workload.tallies()
    }

    fn roles(&self) -> Option<[&'static str; 2]> {
        W::ROLES
    }

    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)> {
        self.workload.histograms()
    }

    fn has_helper(&self) -> bool {
        W::HELPER
    }

    fn help(&self) {
        self.workload.help();
    }

    fn dismiss(&self) {
        self.workload.dismiss();
    }
}
