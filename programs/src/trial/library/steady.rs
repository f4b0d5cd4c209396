//! Taking a mutex that has the wanted lock already, as nearly every acquisition does, and releasing it.
//!
//! A contended lock's gain can hang on a few instructions in its critical section. So these functions
//! are compiled for each contender, with its code inlined, and do all that they can before it is taken.
//! After that comes only step 2 of the protocol. Relaxed, on all: contend only polls a tally.

use crate::c_int;
use crate::contenders::Steps;
use crate::holds::Hold;
use crate::host_mutex::{HostMutex, Standing, Word};
use crate::process::{Placed, Process, Thread};
use crate::switch::{Kind, OWN};
use crate::visit::{self, Visit};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

/// One contender's two functions. Each gives 0, so that the C library's stand-in can jump to it.
#[derive(Clone, Copy)]
pub struct Steady {
    lock: fn(&HostMutex, &'static Thread, &'static Hold, &'static Placed) -> c_int,
    pub unlock: fn(&Hold, &Thread) -> c_int,
}

impl Steady {
    /// Those of a contender whose lock lies `INSIDE` a mutex, or does not.
    pub fn of<S: Steps, const INSIDE: bool>() -> Self {
        Steady { lock: lock_contender::<S, INSIDE>, unlock: unlock_contender::<S> }
    }
}

/// Acquires `mutex`, as `pthread_mutex_lock` does.
#[inline(always)]
pub fn lock(mutex: &HostMutex, thread: &'static Thread, caller: *const c_void) -> c_int {
    // Apart, so that the usual case saves no registers.
    #[inline(never)]
    fn nested(mutex: &HostMutex, thread: &'static Thread, caller: *const c_void) -> c_int {
        let is_usual = !thread.is_in_plugin.load(Relaxed) && thread.holds.of(mutex).is_none();
        match thread.holds.free().filter(|_| is_usual) {
            Some(hold) => lock_with(mutex, thread, hold, caller),
            None => visit::lock(mutex, thread, caller),
        }
    }
    match thread.holds.only() {
        Some(hold) => lock_with(mutex, thread, hold, caller),
        None => nested(mutex, thread, caller),
    }
}

#[inline(always)]
fn lock_with(
    mutex: &HostMutex,
    thread: &'static Thread,
    hold: &'static Hold,
    caller: *const c_void,
) -> c_int {
    let process = Process::get();
    let kind = process.wanted();
    let is_in_order = mutex.word() == Word::new(kind, process.forks(), Standing::TRIED);
    if mutex.is_special().is_some() || !is_in_order || process.is_asked(mutex) {
        return visit::lock(mutex, thread, caller);
    }
    match process.placed(kind) {
        Some(placed) => (placed.contender.steady.lock)(mutex, thread, hold, placed),
        None => lock_own(mutex, thread, hold),
    }
}

/// Counts an acquisition of a `thread` that has a hold, and has it `take` the lock of this `kind`.
#[inline(always)]
fn counted(thread: &Thread, kind: Kind, take: impl FnOnce()) {
    // SAFETY: only a thread that has a tally has holds.
    let tally = unsafe { thread.tally.unwrap_unchecked() };
    tally.acquisitions.store(tally.acquisitions.load(Relaxed) + 1, Relaxed);
    tally.taking.store(kind + 1, Relaxed);
    take();
    tally.taking.store(0, Relaxed);
}

#[inline(never)]
fn lock_own(mutex: &HostMutex, thread: &'static Thread, hold: &'static Hold) -> c_int {
    if mutex.is_own_taken() {
        thread.count(|tally| &tally.waits);
    }
    counted(thread, OWN, || _ = mutex.own_lock());
    if mutex.word().is_still(OWN) { 0 } else { Visit::go_on(mutex, thread, hold, OWN) }
}

fn lock_contender<S: Steps, const INSIDE: bool>(
    mutex: &HostMutex,
    thread: &'static Thread,
    hold: &'static Hold,
    placed: &'static Placed,
) -> c_int {
    let lock =
        if INSIDE { placed.lock_inside(mutex) } else { Process::get().lock_of(mutex, placed) };
    hold.occupy();
    hold.grip.set((Some(placed), lock));
    // SAFETY: that is its own lock, and a seat that nothing else is using.
    let take = || unsafe { S::take(&placed.contender, lock, hold.seat(placed.kind)) };
    counted(thread, placed.kind, || thread.in_plugin_if(S::IS_FOREIGN, take));
    if !mutex.word().is_still(placed.kind) {
        return Visit::go_on(mutex, thread, hold, placed.kind);
    }
    hold.begin(mutex);
    0
}

fn unlock_contender<S: Steps>(hold: &Hold, thread: &Thread) -> c_int {
    let (placed, lock) = hold.grip.get();
    hold.end();
    // SAFETY: the hold had begun, so it has the lock that is held, and the seat that took it.
    unsafe {
        let placed = placed.unwrap_unchecked();
        thread.in_plugin_if(S::IS_FOREIGN, || {
            S::give(&placed.contender, lock, hold.seat(placed.kind))
        });
    }
    hold.vacate();
    0
}
