//! The counting window: how the controlling thread opens and closes it, and the
//! measured loop that watches it.

use super::observed::Observed;
use super::pacer::Pacer;
use super::workload::{Done, Probe, Role, Unobserved, Workload};
use crate::host::sampler::Sampler;
use crate::host::work::align_code;
use crossbeam::channel::{Receiver, Sender, bounded};
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::Instant;

/// The stages of a slice, in order. Workers run without a break through the first three.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(super) enum Phase {
    Warming,
    Open,
    /// The window is shut, and counters are being read.
    Closed,
    Stopped,
}

static DRAINING: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));

/// Whether a slice has ended and its workers are finishing their last operations.
/// A spinning waiter should then yield: with more threads than CPUs, a queue of
/// preempted spinners otherwise takes a time slice for each place in it.
#[inline(always)]
pub fn draining() -> bool {
    // Relaxed: only a hint.
    DRAINING.load(Relaxed)
}

/// Sets what [`draining`] says.
pub fn set_draining(draining: bool) {
    // Relaxed: only a hint.
    DRAINING.store(draining, Relaxed);
}

/// What the workers of one slice share with its controller.
pub(crate) struct Window {
    phase: CachePadded<AtomicU8>,
    absent: CachePadded<AtomicUsize>,
    started: (Sender<()>, Receiver<()>),
}

/// When the phase changed.
pub(super) struct Edge {
    pub at: Instant,
    /// Large if the controller was preempted between the clock and the change.
    pub doubt_ns: f64,
}

/// A [`Probe`] that also hears how each operation ended.
pub(crate) trait Observer: Probe {
    /// An operation is complete, in this [`Phase`].
    #[inline(always)]
    fn finished(&mut self, _role: Role, _phase: u8) {}
}

impl<const BARE: bool> Observer for Unobserved<BARE> {}

/// What one worker did in a slice.
#[derive(Default)]
pub(super) struct WorkerReport {
    pub in_window: Done,
    pub in_all: Done,
    pub observed: Observed,
}

impl Window {
    pub(super) fn new(workers: usize) -> Self {
        set_draining(false);
        Window {
            phase: CachePadded::new(AtomicU8::new(Phase::Warming as u8)),
            absent: CachePadded::new(AtomicUsize::new(workers)),
            started: bounded(1),
        }
    }

    /// Blocks the controller until every worker is running.
    pub(super) fn await_start(&self) {
        self.started.1.recv().expect("the window holds the sender");
    }

    pub(super) fn enter(&self, phase: Phase) -> Edge {
        let before = Instant::now();
        // SeqCst: the store must be visible before the clock is read again.
        self.phase.store(phase as u8, SeqCst);
        let doubt = before.elapsed();
        Sampler::open(matches!(phase, Phase::Open));
        if let Phase::Stopped = phase {
            set_draining(true);
        }
        Edge { at: before + doubt / 2, doubt_ns: doubt.as_nanos() as f64 }
    }

    /// Runs a worker's operations from the common start to the stop. An operation
    /// belongs to the phase in which it completes.
    pub(super) fn work<W: Workload>(
        &self,
        worker: &mut W::Worker,
        pacer: Pacer,
        observer: &mut impl Observer,
    ) -> WorkerReport {
        // Relaxed: the barrier only lines up the start; no data passes through it.
        if self.absent.fetch_sub(1, Relaxed) == 1 {
            self.started.0.send(()).expect("the window holds the receiver");
        }
        while self.absent.load(Relaxed) > 0 {
            std::thread::yield_now();
        }
        let mut report = WorkerReport::default();
        let mut credit = |phase: u8, done: Done| {
            report.in_all += done;
            if phase == Phase::Open as u8 {
                report.in_window += done;
            }
        };
        let mut phase = Phase::Warming as u8;
        while phase != Phase::Stopped as u8 {
            let tallies = W::own_tallies(worker);
            let (within, next, last) =
                measured_loop::<W>(worker, pacer, observer, &self.phase, phase);
            if phase == Phase::Open as u8 {
                report.observed.add_growth(&tallies, &W::own_tallies(worker));
            }
            credit(phase, within);
            credit(next, Done::one(last));
            phase = next;
        }
        report
    }
}

/// Operates until `phase` is no longer `current`. Returns what was completed before
/// that, the new phase, and the role of the operation that ended in it. One copy
/// serves every phase, so the warm-up trains the very branches that are measured.
#[inline(never)]
fn measured_loop<W: Workload>(
    worker: &mut W::Worker,
    mut pacer: Pacer,
    observer: &mut impl Observer,
    phase: &AtomicU8,
    current: u8,
) -> (Done, u8, Role) {
    align_code();
    let mut done = Done::default();
    loop {
        let role = pacer.operate::<W, _>(worker, observer);
        // Relaxed: seeing the change a few nanoseconds late shifts both ends alike.
        let now = phase.load(Relaxed);
        observer.finished(role, now);
        if now != current {
            return (done, now, role);
        }
        done += Done::one(role);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Params, Setup};
    use std::sync::Arc;

    /// Changes the phase from inside chosen operations.
    struct Script;

    impl Workload for Script {
        type Worker = (Arc<Window>, std::vec::IntoIter<Option<Phase>>);

        fn new(_: &Setup) -> Self {
            Script
        }
        fn bytes(_: &Params, _: usize) -> u64 {
            0
        }
        fn worker(&self, _: usize, _: &Setup) -> Self::Worker {
            unreachable!("the test builds the worker")
        }
        fn operate<P: Probe>(
            (window, steps): &mut Self::Worker,
            _: crate::Work,
            _: &mut P,
        ) -> Role {
            steps.next().expect("no operation follows the stop").map(|phase| window.enter(phase));
            Role::Writer
        }
        fn check(&self, _: &[&Self::Worker], _: Done) -> Result<(), String> {
            Ok(())
        }
    }

    fn counts(steps: Vec<Option<Phase>>) -> (u64, u64) {
        let window = Arc::new(Window::new(1));
        let report = window.work::<Script>(
            &mut (window.clone(), steps.into_iter()),
            Pacer::of(crate::host::work::Calibration::NOMINAL, None, 0.0),
            &mut Unobserved::<false>,
        );
        (report.in_window.ops, report.in_all.ops)
    }

    #[test]
    fn only_operations_that_complete_in_the_window_count() {
        use Phase::*;
        assert_eq!(
            counts(vec![None, None, Some(Open), None, None, Some(Closed), None, Some(Stopped)]),
            (3, 8)
        );
        // A starved thread, whose one operation outlasts the window.
        assert_eq!(counts(vec![Some(Stopped)]), (0, 1));
    }
}
