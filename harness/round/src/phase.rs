//! The phases of a slice, and what code deep inside an operation may ask about them.

use crossbeam::utils::CachePadded;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// How far a slice has got. Phases only advance, and workers run without a break through all but
/// the last.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Phase(pub u32);

impl Phase {
    pub const WARMING: Phase = Phase(0);
    /// The end of the warm-up, in which each worker reads its meter.
    pub const METERING: Phase = Phase(1);
    /// The window is open.
    pub const OPEN: Phase = Phase(2);
    /// The window has closed, and each worker stops after the operation that it is in.
    pub const CLOSED: Phase = Phase(3);
    /// A phase that no slice reaches.
    pub const NEVER: Phase = Phase(4);
}

/// Nanoseconds on a clock that all threads of the process share. It is never 0.
#[inline(never)]
pub(super) fn now_ns() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64 + 1
}

// Relaxed throughout: these are hints, and an operation more or less at an edge is no matter.
static DRAINING: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
static OPEN: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));

/// Whether a slice has ended and its workers are finishing their last operations. A spinning
/// waiter should then call [`give_way`](crate::give_way): with more threads than CPUs, a queue of
/// preempted spinners otherwise takes a time slice for each place in it.
#[inline(always)]
pub fn draining() -> bool {
    DRAINING.load(Relaxed)
}

/// Sets what [`draining`] says.
pub fn set_draining(draining: bool) {
    DRAINING.store(draining, Relaxed);
}

/// Whether a window is open, so that what happens now belongs in a workload's shared tallies.
#[inline(always)]
pub fn window_is_open() -> bool {
    OPEN.load(Relaxed)
}

/// Has [`draining`] and [`window_is_open`] agree with `phase`.
pub(super) fn announce(phase: Phase) {
    OPEN.store(phase == Phase::OPEN, Relaxed);
    set_draining(phase == Phase::CLOSED);
}
