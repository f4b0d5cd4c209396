//! A [`Workload`] with its type erased, so that dispatch happens once a phase.

use super::handoff::HandoffCounter;
use super::latency::WaitTimer;
use super::observer::{Marked, Observer};
use super::pacer::Pacer;
use super::phase::Phase;
use super::tuning::Tuning;
use super::window::{Operations, Passage};
use super::workload::{Done, Role, Setup, Unobserved, Workload};
use crate::host::work::align_code;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// One contender's state for a round. Made by [`instantiate`].
pub struct Instance {
    pub(super) workload: Box<dyn AnyWorkload>,
    /// The knobs that it was built with, which its workers need too.
    pub(super) tuning: Tuning,
}

/// Builds `W` for a round. It is the `build` of a [`Contender`](crate::Contender).
pub fn instantiate<W: Workload>(setup: &Setup) -> Instance {
    let workers = setup.cpus.iter().map(|_| Mutex::new(None)).collect();
    Instance {
        workload: Box::new(Typed { workload: W::new(setup), workers }),
        tuning: setup.tuning.clone(),
    }
}

/// The observer of one slice. The measured loop is compiled once for each.
pub(super) enum AnyObserver<'a, 'cpus> {
    None,
    Marked,
    Handoffs(&'a mut HandoffCounter<'cpus>),
    Waits(&'a mut WaitTimer<'cpus>),
}

/// The methods of [`Workload`], for a workload that keeps its own workers.
pub(super) trait AnyWorkload: Send + Sync {
    /// Builds worker `index`, on its own thread.
    fn build_worker(&self, index: usize, setup: &Setup);
    /// Has `drive` take worker `index` through one slice.
    fn run(
        &self,
        index: usize,
        pacer: Pacer,
        observer: AnyObserver,
        drive: &mut dyn FnMut(&mut dyn Operations) -> Passage,
    ) -> Passage;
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
type Resting<W> = Option<(<W as Workload>::Worker, Done)>;

struct Typed<W: Workload> {
    workload: W,
    workers: Vec<Mutex<Resting<W>>>,
}

/// A worker in a slice. It is on its thread's stack, where it shares a line with no other.
struct ActiveWorker<'a, 'cpus, W: Workload> {
    worker: W::Worker,
    pacer: Pacer,
    observer: AnyObserver<'a, 'cpus>,
}

impl<W: Workload> Operations for ActiveWorker<'_, '_, W> {
    fn run_while(
        &mut self,
        phase: &AtomicU32,
        current: Phase,
        lasting: Phase,
    ) -> (Done, Phase, Option<Role>) {
        let ActiveWorker { worker, pacer, observer } = self;
        match observer {
            AnyObserver::None if pacer.is_idle() && W::is_bare(worker) => {
                measured_loop::<W>(worker, pacer, &mut Unobserved::<true>, phase, current, lasting)
            }
            AnyObserver::None => {
                measured_loop::<W>(worker, pacer, &mut Unobserved::<false>, phase, current, lasting)
            }
            AnyObserver::Marked => {
                measured_loop::<W>(worker, pacer, &mut Marked, phase, current, lasting)
            }
            AnyObserver::Handoffs(counter) => {
                measured_loop::<W>(worker, pacer, *counter, phase, current, lasting)
            }
            AnyObserver::Waits(timer) => {
                measured_loop::<W>(worker, pacer, *timer, phase, current, lasting)
            }
        }
    }

    fn tallies(&self) -> Vec<(&'static str, u64)> {
        W::own_tallies(&self.worker)
    }
}

/// Does what [`Operations::run_while`] promises. One copy serves every phase, so the
/// warm-up trains the very branches that are measured.
#[inline(never)]
fn measured_loop<W: Workload>(
    worker: &mut W::Worker,
    pacer: &mut Pacer,
    observer: &mut impl Observer,
    phase: &AtomicU32,
    current: Phase,
    lasting: Phase,
) -> (Done, Phase, Option<Role>) {
    observer.resumed(current);
    align_code();
    let mut done = Done::default();
    loop {
        let role = pacer.operate::<W, _>(worker, observer);
        // Relaxed: seeing the change a few nanoseconds late shifts both ends alike.
        let now = Phase(phase.load(Relaxed));
        observer.finished(role, now);
        if now != lasting {
            return (done, now, Some(role));
        }
        done += Done::one(role);
    }
}

impl<W: Workload> Typed<W> {
    fn slot(&self, index: usize) -> MutexGuard<'_, Resting<W>> {
        self.workers[index].lock().expect("a panic ends the round")
    }
}

impl<W: Workload> AnyWorkload for Typed<W> {
    fn build_worker(&self, index: usize, setup: &Setup) {
        *self.slot(index) = Some((self.workload.worker(index, setup), Done::default()));
    }

    fn run(
        &self,
        index: usize,
        pacer: Pacer,
        observer: AnyObserver,
        drive: &mut dyn FnMut(&mut dyn Operations) -> Passage,
    ) -> Passage {
        let (worker, mut total) = self.slot(index).take().expect("workers are built first");
        let mut running = ActiveWorker::<W> { worker, pacer, observer };
        W::switch(&mut running.worker, true);
        let passage = drive(&mut running);
        W::switch(&mut running.worker, false);
        total += passage.in_all;
        *self.slot(index) = Some((running.worker, total));
        passage
    }

    fn check(&self) -> Result<Vec<(&'static str, f64)>, String> {
        let slots: Vec<_> = (0..self.workers.len()).map(|index| self.slot(index)).collect();
        let mut total = Done::default();
        let mut workers = Vec::new();
        for (worker, done) in slots.iter().flat_map(|slot| slot.as_ref()) {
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
