//! The counting window: how the controller opens and closes it, and how a worker goes through it.
//!
//! The controller only changes the phase, and each worker notices between two operations. The
//! window runs from the first operation that ends after the opening to the first that ends after
//! the closing. A stall is thus counted whole or not at all, however short the window is.
//!
//! Workers run without a break through the warm-up and the window, and read no clock. The window
//! runs from the first operation that ends after it opens to the first that ends after it closes,
//! so a stall is counted whole or not at all.

use super::metering::{self, Stretch, growth};
use super::orders::Lengths;
use super::phase::{self, Phase, now_ns};
use super::workload::{Done, Role};
use crate::host::counters::sampler::Sampler;
use crossbeam::channel::{Receiver, Sender, bounded};
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::time::Duration;

/// The end of the warm-up, which is left for the workers to read their meters and recover.
const METERING_NS: f64 = 0.5e6;
/// How many times that is extended while a worker is still reading.
const METERING_EXTENSIONS: usize = 64;

/// What the workers share with their controller. It serves one slice after another.
pub(super) struct Window {
    phase: CachePadded<AtomicU32>,
    /// The workers that have yet to reach the start.
    absent: CachePadded<AtomicUsize>,
    started: (Sender<()>, Receiver<()>),
    /// The workers that are reading their meters.
    reading: CachePadded<AtomicUsize>,
    /// When a worker first found the window open, or 0.
    opened_ns: CachePadded<AtomicU64>,
    /// When the controller closed the window.
    closed_ns: AtomicU64,
}

/// One worker's operations, with the type of its workload erased.
pub(super) trait Operations {
    /// Operates, in the `current` phase, for as long as `phase` is the `lasting` one. With
    /// [`Phase::NEVER`], that is once. Gives what was completed before the end, the phase then, and
    /// the role of the operation that ended in it, unless the worker was idle.
    fn run_while(
        &mut self,
        phase: &AtomicU32,
        current: Phase,
        lasting: Phase,
    ) -> (Done, Phase, Option<Role>);

    /// The worker's own tallies so far.
    fn tallies(&self) -> Vec<(&'static str, u64)>;
}

/// When the controller changed the phase, by [`now_ns`].
pub(super) struct Edges {
    pub metering_ns: u64,
    /// When a worker first found the window open.
    pub opened_ns: u64,
    pub closed_ns: u64,
}

/// What one worker did in a slice. An operation belongs to the phase in which it ends.
#[derive(Default)]
pub(super) struct Passage {
    pub in_window: Done,
    pub in_all: Done,
    /// What it metered before it first read its meter, and after that if there was an after.
    pub stretches: Vec<Stretch>,
    /// When its last operation ended.
    pub stopped_ns: u64,
}

fn sleep_ns(ns: f64) {
    if ns > 0.0 {
        std::thread::sleep(Duration::from_nanos(ns as u64));
    }
}

// Relaxed, where no reason is given: the words carry nothing but their own values, and the
// messages that start and end a slice order them with everything else.
impl Window {
    pub fn new() -> Self {
        Window {
            phase: Default::default(),
            absent: Default::default(),
            started: bounded(1),
            reading: Default::default(),
            opened_ns: Default::default(),
            closed_ns: Default::default(),
        }
    }

    /// Prepares for a slice of so many `workers`, none of which may be running.
    pub fn reset(&self, workers: usize) {
        self.absent.store(workers, Relaxed);
        self.opened_ns.store(0, Relaxed);
        self.enter(Phase::WARMING);
    }

    fn enter(&self, phase: Phase) -> u64 {
        let now_ns = now_ns();
        if phase == Phase::CLOSED {
            self.closed_ns.store(now_ns, Relaxed);
        }
        // Release: pairs with the load in `closed_ns`.
        self.phase.store(phase.0, Release);
        phase::announce(phase);
        Sampler::open(phase == Phase::OPEN);
        now_ns
    }

    /// Whether the slice's window has closed.
    pub fn is_closed(&self) -> bool {
        Phase(self.phase.load(Relaxed)) == Phase::CLOSED
    }

    /// When the window was closed, for a worker that has seen it closed.
    pub fn closed_ns(&self) -> u64 {
        // Acquire: the time was stored before the phase.
        self.phase.load(Acquire);
        self.closed_ns.load(Relaxed)
    }

    /// The controller's whole part while the workers run. Nothing in it depends on their number.
    pub fn conduct(&self, Lengths { warm_ns, window_ns }: Lengths) -> Edges {
        self.started.1.recv().expect("the window holds the sender");
        sleep_ns(warm_ns - METERING_NS);
        let metering_ns = self.enter(Phase::METERING);
        for _ in 0..METERING_EXTENSIONS {
            sleep_ns(METERING_NS);
            if self.reading.load(Relaxed) == 0 {
                break;
            }
        }

        self.enter(Phase::OPEN);
        sleep_ns(window_ns);
        // If every worker was stalled at the opening, the window began late and must end late.
        let opened_ns = loop {
            let opened_ns = self.opened_ns.load(Relaxed);
            let elapsed_ns = if opened_ns == 0 { 0 } else { now_ns().saturating_sub(opened_ns) };
            let remaining_ns = window_ns - elapsed_ns as f64;
            if opened_ns != 0 && remaining_ns < 0.1 * window_ns {
                break opened_ns;
            }
            sleep_ns(remaining_ns);
        };
        Edges { metering_ns, opened_ns, closed_ns: self.enter(Phase::CLOSED) }
    }

    /// Runs a worker from the common start until the window has closed, counting the events of
    /// `group`.
    ///
    /// A worker that has missed the metering phase reads its meter inside the window only if CPUs are
    /// `crowded`. Elsewhere, the pause would hand an unfair lock to somebody else.
    pub fn pass_through(
        &self,
        operations: &mut dyn Operations,
        group: Option<usize>,
        crowded: bool,
    ) -> Passage {
        let mut passage = Passage::default();
        let mut tallies = operations.tallies();
        // Release and Acquire: each worker has just put its own state back, and the others will use it.
        if self.absent.fetch_sub(1, Release) == 1 {
            self.started.0.send(()).expect("the window holds the receiver");
        }
        while self.absent.load(Acquire) > 0 {
            std::thread::yield_now();
        }
        self.while_reading(|| metering::start(group));

        let (mut phase, mut unmetered_ops) = (Phase::WARMING, 0);
        while phase != Phase::CLOSED {
            let (within, next, last) = operations.run_while(&self.phase, phase, phase);
            let last = last.map(Done::one).unwrap_or_default();
            passage.stopped_ns = now_ns();
            passage.credit(phase, within);
            passage.credit(next, last);
            unmetered_ops += within.ops + last.ops;
            if next == Phase::OPEN && self.opened_ns.load(Relaxed) == 0 {
                _ = self.opened_ns.compare_exchange(0, passage.stopped_ns, Relaxed, Relaxed);
            }
            if next == Phase::CLOSED
                || (phase == Phase::WARMING && (crowded || next == Phase::METERING))
            {
                let ops = std::mem::take(&mut unmetered_ops);
                self.while_reading(|| {
                    let stretch = metering::stop(ops);
                    let before = std::mem::replace(&mut tallies, operations.tallies());
                    passage
                        .stretches
                        .push(Stretch { tallies: growth(&before, &tallies), ..stretch });
                    if next != Phase::CLOSED {
                        metering::start(group);
                    }
                });
            }
            phase = next;
        }
        passage
    }

    fn while_reading(&self, read: impl FnOnce()) {
        self.reading.fetch_add(1, Relaxed);
        read();
        self.reading.fetch_sub(1, Relaxed);
    }
}

impl Passage {
    fn credit(&mut self, phase: Phase, done: Done) {
        self.in_all += done;
        if phase == Phase::OPEN {
            self.in_window += done;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does so many operations in each phase, and then one that ends in the next.
    struct Script(std::vec::IntoIter<(u64, Phase)>, u64);

    impl Operations for Script {
        fn run_while(&mut self, _: &AtomicU32, _: Phase, _: Phase) -> (Done, Phase, Option<Role>) {
            let (ops, next) = self.0.next().expect("no operation follows the close");
            self.1 += ops + 1;
            (Done { ops, writes: 0 }, next, Some(Role::Reader))
        }

        fn tallies(&self) -> Vec<(&'static str, u64)> {
            vec![("ops", self.1)]
        }
    }

    fn pass_through(steps: Vec<(u64, Phase)>) -> Passage {
        let window = Window::new();
        window.absent.store(1, Relaxed);
        window.pass_through(&mut Script(steps.into_iter(), 0), None, false)
    }

    fn metered_ops(passage: &Passage) -> Vec<u64> {
        passage.stretches.iter().map(|stretch| stretch.ops).collect()
    }

    #[test]
    fn the_window_and_the_meter_each_have_their_own_operations() {
        let passage =
            pass_through(vec![(10, Phase::METERING), (4, Phase::OPEN), (100, Phase::CLOSED)]);
        assert_eq!((passage.in_window.ops, passage.in_all.ops), (101, 117));
        assert_eq!(passage.stretches[1].tallies, [("ops", 106)]);
        assert_eq!(metered_ops(&passage), [11, 106]);
    }

    #[test]
    fn a_starved_worker_has_nothing_in_the_window() {
        let passage = pass_through(vec![(0, Phase::CLOSED)]);
        assert_eq!((passage.in_window.ops, passage.in_all.ops), (0, 1));
        assert_eq!(metered_ops(&passage), [1]);
    }

    #[test]
    fn a_late_worker_does_not_pause_inside_the_window() {
        let passage = pass_through(vec![(3, Phase::OPEN), (100, Phase::CLOSED)]);
        assert_eq!((passage.in_window.ops, metered_ops(&passage)), (101, vec![105]));
    }
}
