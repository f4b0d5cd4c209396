//! The mutexes that a thread holds under contenders, and the seats with which it took them.
//!
//! None of this is written into a mutex. Waiters read that line, so a write under the lock would
//! fetch it again, which costs a busy spinlock a sixth of its speed.

use crate::c_int;
use crate::contenders::Seat;
use crate::host_mutex::HostMutex;
use crate::process::{Placed, Thread};
use crate::switch::Kind;
use std::cell::Cell;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

/// The mutexes that a thread can hold under contenders at a time. Any further one has its own lock.
pub const DEPTH: usize = 8;

/// A thread's room for one hold. The program itself orders a hold before another thread's release
/// of it, so only `is_in_use` needs more than `Relaxed`.
pub struct Hold {
    /// The mutex, from its grant until its release begins.
    mutex: AtomicPtr<HostMutex>,
    /// Whether its seats are needed, as they are from the request until the release has ended.
    is_in_use: AtomicBool,
    /// A seat of each kind.
    seats: *mut Seat,
    /// The contender that it is for, and that one's lock.
    pub grip: Cell<(Option<&'static Placed>, *mut u8)>,
}

/// All of a thread's holds.
pub struct Holds {
    /// How many have ever been used. They are used from the first on.
    deepest: AtomicUsize,
    all: [Hold; DEPTH],
}

impl Hold {
    #[inline(always)]
    pub fn seat(&self, kind: Kind) -> *mut Seat {
        self.seats.wrapping_add(kind as usize)
    }

    /// Notes that `mutex` has been granted, under the lock of its grip.
    #[inline(always)]
    pub fn begin(&self, mutex: &HostMutex) {
        self.mutex.store(from_ref(mutex).cast_mut(), Relaxed);
    }

    /// Forgets its mutex. The seats stay in use.
    #[inline(always)]
    pub fn end(&self) {
        self.mutex.store(null_mut(), Relaxed);
    }

    #[inline(always)]
    pub fn vacate(&self) {
        // Release: pairs with finding it free, since another thread may have released the mutex.
        self.is_in_use.store(false, Release);
    }

    #[inline(always)]
    pub fn occupy(&self) {
        self.is_in_use.store(true, Relaxed);
    }

    /// Has `thread` release its mutex, and gives 0.
    #[inline(always)]
    pub fn release(&self, thread: &Thread) -> c_int {
        // SAFETY: a hold that has begun has the contender that guards its mutex.
        unsafe { (self.grip.get().0.unwrap_unchecked().contender.steady.unlock)(self, thread) }
    }
}

impl Holds {
    /// Holds whose seats begin at `seats`, with so many `kinds` for each. Without seats there are none.
    pub const fn new(seats: *mut Seat, kinds: usize) -> Self {
        let mut all = [const {
            Hold {
                mutex: AtomicPtr::new(null_mut()),
                is_in_use: AtomicBool::new(true),
                seats: null_mut(),
                grip: Cell::new((None, null_mut())),
            }
        }; DEPTH];
        let mut depth = 0;
        while depth < DEPTH && kinds > 0 {
            all[depth].is_in_use = AtomicBool::new(false);
            all[depth].seats = seats.wrapping_add(depth * kinds);
            depth += 1;
        }
        Holds { deepest: AtomicUsize::new(0), all }
    }

    #[inline(always)]
    pub fn used(&self) -> impl Iterator<Item = &Hold> {
        self.all.iter().take(self.deepest.load(Relaxed))
    }

    /// The first, if it is the hold of `mutex`.
    #[inline(always)]
    pub fn first_if_of(&self, mutex: *const HostMutex) -> Option<&Hold> {
        Some(&self.all[0]).filter(|hold| hold.mutex.load(Relaxed).cast_const() == mutex)
    }

    /// The hold of `mutex`, if there is one.
    #[inline(always)]
    pub fn of(&self, mutex: *const HostMutex) -> Option<&Hold> {
        self.used().find(|hold| hold.mutex.load(Relaxed).cast_const() == mutex)
    }

    /// The first, if it is free and the thread has never needed another.
    #[inline(always)]
    pub fn only(&self) -> Option<&Hold> {
        // Acquire: pairs with `Hold::vacate`.
        Some(&self.all[0])
            .filter(|hold| self.deepest.load(Relaxed) == 1 && !hold.is_in_use.load(Acquire))
    }

    /// One that is free, if there is any.
    #[inline(always)]
    pub fn free(&self) -> Option<&Hold> {
        // Acquire: pairs with `Hold::vacate`.
        let depth = self.all.iter().position(|hold| !hold.is_in_use.load(Acquire))?;
        if depth >= self.deepest.load(Relaxed) {
            self.deepest.store(depth + 1, Relaxed);
        }
        Some(&self.all[depth])
    }

    /// Drops an earlier hold of a `mutex` that has just been granted. That one was freed while it was
    /// held, and this lies in its place.
    pub fn drop_stale(&self, mutex: &HostMutex) {
        if let Some(hold) = self.of(mutex) {
            hold.end();
            hold.vacate();
        }
    }

    /// The mutexes that are held.
    pub fn mutexes(&self) -> impl Iterator<Item = &HostMutex> {
        // SAFETY: a program does not unmap a mutex that is held.
        self.used().filter_map(|hold| unsafe { hold.mutex.load(Relaxed).as_ref() })
    }
}
