//! A [`Workload`] with its type erased, so that dispatch happens once a phase.

use super::handoff::HandoffCounter;
use super::latency::WaitTimer;
use super::observer::{Marked, Observer};
use super::pacer::Pacer;
use super::phase::Phase;
use super::remedy;
use super::tuning::Tuning;
use super::window::{Operations, Passage};
use super::workload::{Done, Role, Setup, Unobserved, Workload};
use crate::host::work::align_code;
use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// One contender's state for a round. Made by [`instantiate`].
pub struct Instance {
    pub(super) workload: Box<dyn AnyWorkload>,
    /// The knobs that it was built with, which its workers need too.
    tuning: Tuning,
    /// Each worker between slices, and all that it has done in the round.
    resting: Vec<Mutex<(AnyWorker, Done)>>,
}

/// Builds `W` for a round. It is the `build` of a [`Contender`](crate::Contender).
pub fn instantiate<W: Workload>(setup: &Setup) -> Instance {
    Instance::new(Box::new(W::new(setup)), setup)
}

/// An `Option` of some workload's worker, which is taken out during a slice.
type AnyWorker = Box<dyn Any + Send>;

/// Takes a worker through one slice.
type Drive<'a> = &'a mut dyn FnMut(&mut dyn Operations) -> Passage;

/// Named amounts that a workload has once its invariant is checked.
type Levels = Vec<(&'static str, f64)>;

impl Instance {
    fn new(workload: Box<dyn AnyWorkload>, setup: &Setup) -> Self {
        let unbuilt = |_| Mutex::new((Box::new(()) as AnyWorker, Done::default()));
        let resting = setup.cpus.iter().map(unbuilt).collect();
        Instance { workload, tuning: setup.tuning.clone(), resting }
    }

    fn slot(&self, index: usize) -> MutexGuard<'_, (AnyWorker, Done)> {
        self.resting[index].lock().expect("a panic ends the round")
    }

    /// Builds worker `index`, on its own thread. Gives its pacer, if its work differs from the other contenders'.
    pub(super) fn build_worker(&self, index: usize, setup: Setup) -> Option<Pacer> {
        let setup = Setup { tuning: &self.tuning, ..setup };
        let worker = self.workload.worker(index, &setup);
        self.slot(index).0 = worker;
        self.tuning.given(&remedy::HOLD).map(|_| Pacer::new(&setup))
    }

    /// Has `drive` take worker `index` through one slice.
    pub(super) fn run(
        &self,
        index: usize,
        mut pacer: Pacer,
        observer: AnyObserver,
        drive: Drive,
    ) -> Passage {
        let (worker, total) = &mut *self.slot(index);
        let passage = self.workload.run(&mut **worker, &mut pacer, observer, drive);
        *total += passage.in_all;
        passage
    }

    /// Checks the invariant, and reads the levels.
    pub(super) fn check(&self) -> Result<Levels, String> {
        let slots: Vec<_> = (0..self.resting.len()).map(|index| self.slot(index)).collect();
        let mut total = Done::default();
        slots.iter().for_each(|slot| total += slot.1);
        self.workload.check(&mut slots.iter().map(|slot| &*slot.0 as &dyn Any), total)
    }
}

/// The observer of one slice. The measured loop is compiled once for each.
pub(super) enum AnyObserver<'a, 'cpus> {
    None,
    Marked,
    Handoffs(&'a mut HandoffCounter<'cpus>),
    Waits(&'a mut WaitTimer<'cpus>),
}

/// The methods of [`Workload`], without its types. They are compiled for every contender, so all
/// that can do without those types is in [`Instance`].
pub(super) trait AnyWorkload: Send + Sync {
    fn worker(&self, index: usize, setup: &Setup) -> AnyWorker;
    fn run(
        &self,
        worker: &mut dyn Any,
        pacer: &mut Pacer,
        observer: AnyObserver,
        drive: Drive,
    ) -> Passage;
    fn check(
        &self,
        workers: &mut dyn Iterator<Item = &dyn Any>,
        done: Done,
    ) -> Result<Levels, String>;
    fn tallies(&self) -> Vec<(&'static str, u64)>;
    fn roles(&self) -> Option<[&'static str; 2]>;
    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)>;
    fn has_helper(&self) -> bool;
    fn help(&self);
    fn dismiss(&self);
}

/// A worker in a slice. It is on its thread's stack, where it shares a line with no other.
struct ActiveWorker<'a, 'seen, 'cpus, W: Workload> {
    worker: W::Worker,
    pacer: &'a mut Pacer,
    observer: AnyObserver<'seen, 'cpus>,
}

impl<W: Workload> Operations for ActiveWorker<'_, '_, '_, W> {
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

impl<W: Workload> AnyWorkload for W {
    fn worker(&self, index: usize, setup: &Setup) -> AnyWorker {
        Box::new(Some(W::worker(self, index, setup)))
    }

    fn run(
        &self,
        worker: &mut dyn Any,
        pacer: &mut Pacer,
        observer: AnyObserver,
        drive: Drive,
    ) -> Passage {
        let slot: &mut Option<W::Worker> = worker.downcast_mut().expect("workers are built first");
        let worker = slot.take().expect("a worker is in one slice at a time");
        let mut active = ActiveWorker::<W> { worker, pacer, observer };
        W::switch(&mut active.worker, true);
        let passage = drive(&mut active);
        W::switch(&mut active.worker, false);
        *slot = Some(active.worker);
        passage
    }

    fn check(
        &self,
        workers: &mut dyn Iterator<Item = &dyn Any>,
        done: Done,
    ) -> Result<Levels, String> {
        let mut built = Vec::new();
        for worker in workers {
            if let Some(Some(worker)) = worker.downcast_ref::<Option<W::Worker>>() {
                built.push(worker);
            }
        }
        W::check(self, &built, done).map(|()| self.levels(&built))
    }

    fn tallies(&self) -> Vec<(&'static str, u64)> {
        W::tallies(self)
    }

    fn roles(&self) -> Option<[&'static str; 2]> {
        W::ROLES
    }

    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)> {
        W::histograms(self)
    }

    fn has_helper(&self) -> bool {
        W::HELPER
    }

    fn help(&self) {
        W::help(self);
    }

    fn dismiss(&self) {
        W::dismiss(self);
    }
}
