//! The Rust part of the library that `contend try` preloads. `build.rs` compiles it alone, from the
//! same files of the locks crate that `contend run` measures.
//!
//! It runs inside a user's calls to lock a mutex. So it calls no allocator once it has begun, keeps
//! `errno`, and has no cancellation point.
//!
//! Cargo cannot make one package's library for another to carry, which is why `build.rs` calls
//! rustc itself.

#![allow(dead_code, unused_imports, reason = "it uses only a part of the locks crate's files")]

// Those files name these crates, of which they need the little that `stand_ins` has.
extern crate self as contend_round;
extern crate self as crossbeam;
extern crate self as fastrand;
extern crate self as libc;

#[path = "../board.rs"]
mod board;
mod contenders;
mod holds;
mod host_mutex;
mod process;
mod stand_ins;
mod steady;
mod visit;

#[path = "../../../../locks/src/about.rs"]
mod about;
#[path = "../../../../locks/src/switch.rs"]
mod switch;
#[path = "../../../../locks/src/wait_stats.rs"]
mod wait_stats;

#[path = "../../../../locks/src/memory"]
mod memory {
    pub mod fields;
    mod link;
    #[cfg(target_arch = "aarch64")]
    mod lse;
    mod native;
    mod traits;
    mod context {
        pub use crate::Context;
    }
    pub use crate::{Context, Datum};
    pub use {fields::*, link::Link, native::Native, traits::*};
}

#[path = "../../../../locks/src/mutex"]
mod mutex {
    pub mod backoff;
    pub mod futex;
    pub mod hemlock;
    pub mod mcs;
    mod queue;
    mod s_lock;
    pub mod tas;
    pub mod ticket;
    pub mod ticket_backoff;
    mod traits;
    pub mod ttas;
    pub use traits::{Mutex, Split};
}

#[path = "../../../../locks/src/postgres"]
mod postgres {
    pub mod spinlock;
}

pub use stand_ins::*;

use board::Board;
use host_mutex::HostMutex;
use process::{Process, Thread, ThreadSlot};
use std::ffi::c_void;
use switch::{OWN, Switch};
use visit::{Visit, spared};

const EBUSY: c_int = 16;
const EINVAL: c_int = 22;
const ETIMEDOUT: c_int = 110;

/// The bytes to map.
#[unsafe(no_mangle)]
extern "C" fn trial_board_size() -> usize {
    size_of::<Board>()
}

/// Sets the process up, and tells whether it takes part. No other function is called unless it does.
#[unsafe(no_mangle)]
extern "C" fn trial_begin(board: &'static Board) -> bool {
    Process::begin(board)
}

/// Ends the trial for all processes. It may be called before [`trial_begin`].
#[unsafe(no_mangle)]
extern "C" fn trial_withdraw(board: &Board) {
    board.withdraw();
}

/// Is called in the child of a fork, which has one thread.
#[unsafe(no_mangle)]
extern "C" fn trial_after_fork(slot: &ThreadSlot) {
    Process::get().after_fork(slot).inspect(|forker| visit::renew_held(forker));
}

#[unsafe(no_mangle)]
extern "C" fn trial_end_thread(slot: &ThreadSlot) {
    Process::get().end_thread(slot);
}

#[unsafe(no_mangle)]
extern "C" fn trial_progress(slot: &ThreadSlot) {
    Thread::of(slot).count(|tally| &tally.progress);
}

#[unsafe(no_mangle)]
extern "C" fn trial_thread(slot: &ThreadSlot) -> &'static Thread {
    Thread::of(slot)
}

#[unsafe(no_mangle)]
extern "C" fn trial_lock(
    mutex: &HostMutex,
    thread: &'static Thread,
    caller: *const c_void,
) -> c_int {
    steady::lock(mutex, thread, caller)
}

#[unsafe(no_mangle)]
extern "C" fn trial_try_lock(mutex: &HostMutex, slot: &ThreadSlot, caller: *const c_void) -> c_int {
    if let Some(why) = mutex.is_special() {
        return spared(mutex, Thread::of(slot), why, mutex.own_try_lock());
    }
    let mut result = EBUSY;
    Visit::make(mutex, Thread::of(slot), &mut |visit| {
        let kind = visit.try_lock()?;
        result = 0;
        Some(visit.follow_orders(kind, caller))
    });
    result
}

/// No contender can wait with a time limit, so the mutex goes back to its own lock for good. Until
/// its holder has seen to that, this thread polls.
#[unsafe(no_mangle)]
extern "C" fn trial_timed_lock(
    mutex: &HostMutex,
    slot: &ThreadSlot,
    clock: c_int,
    limit: &timespec,
) -> c_int {
    if let Some(why) = mutex.is_special() {
        return spared(mutex, Thread::of(slot), why, mutex.own_timed_lock(clock, limit));
    }
    let mut result = 0;
    Visit::make(mutex, Thread::of(slot), &mut |visit| {
        let kind = loop {
            if visit.current() == OWN {
                result = mutex.own_timed_lock(clock, limit);
                if result != 0 {
                    return None;
                } else if visit.current() == OWN {
                    break OWN;
                }
                visit.give(OWN);
            } else if let Some(kind) = visit.try_lock() {
                break kind;
            } else {
                Process::get().ask_to_spare(mutex);
                let is_valid = (0..1_000_000_000).contains(&limit.nanoseconds);
                if !is_valid || timespec::now(clock) >= *limit {
                    result = if is_valid { ETIMEDOUT } else { EINVAL };
                    return None;
                }
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        };
        Some(visit.spare_as_timed(kind))
    });
    result
}

#[unsafe(no_mangle)]
extern "C" fn trial_unlock(mutex: *const HostMutex, thread: &Thread) -> c_int {
    // Apart, so that the usual case saves no registers.
    #[inline(never)]
    fn look_further(mutex: *const HostMutex, thread: &Thread) -> c_int {
        // SAFETY: the caller holds it. The reference is not used once another thread could free it.
        let held = unsafe { &*mutex };
        let hold = thread.holds.of(mutex).or_else(|| visit::contenders_hold(held));
        hold.map_or_else(|| held.own_unlock(), |hold| hold.release(thread))
    }
    thread
        .holds
        .first_if_of(mutex)
        .map_or_else(|| look_further(mutex, thread), |hold| hold.release(thread))
}

/// Gives a mutex that is tried its own lock, for a condition wait. False if it is not tried.
#[unsafe(no_mangle)]
extern "C" fn trial_before_wait(mutex: &HostMutex, slot: &ThreadSlot) -> bool {
    let is_tried = mutex.is_special().is_none();
    if is_tried {
        visit::change_holder_to_own(mutex, slot);
    }
    is_tried
}

/// Goes from having its own lock to holding it. It follows no orders, since the thread may wait again.
#[unsafe(no_mangle)]
extern "C" fn trial_after_wait(mutex: &HostMutex, slot: &ThreadSlot) {
    if mutex.is_special().is_none() {
        Visit::make(mutex, Thread::of(slot), &mut |visit| Some(visit.settle(OWN)));
    }
}
