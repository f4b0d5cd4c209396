//! The little that the locks' files, and this library, need from other crates.

#![allow(non_camel_case_types, non_upper_case_globals, reason = "these are the libc crate's names")]

use std::ffi::{c_char, c_long, c_void};
use std::ops::RangeInclusive;

// ---- contend-round ----

/// A constant of an algorithm, which here always has its default.
#[derive(Clone)]
pub struct Knob {
    pub name: &'static str,
    pub default: u32,
}

impl Knob {
    pub const fn count(name: &'static str, default: u32, _: RangeInclusive<u32>, _: &str) -> Self {
        Knob { name, default }
    }

    pub const fn duration(name: &'static str, default: u32, _: u32, _: &str) -> Self {
        Knob { name, default }
    }

    pub const fn between(self, _: &Knob, _: &Knob) -> Self {
        self
    }

    pub const fn at_most(self, _: &Knob) -> Self {
        self
    }
}

/// A mutex does no work of the harness's, so none can be made.
pub enum Work {}

impl Work {
    pub fn run(self) {}
}

pub enum LastHolder {}

pub fn mark_waiting() {}

/// A program has no slice that ends.
pub fn draining() -> bool {
    false
}

pub fn give_way() {}

// ---- crossbeam ----

pub mod utils {
    pub struct CachePadded<T>(T);

    impl<T> std::ops::Deref for CachePadded<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.0
        }
    }
}

// ---- fastrand ----

/// Knuth's linear congruential generator from MMIX, which is enough to keep waiters out of step.
pub struct Rng(u64);

impl Rng {
    pub fn with_seed(seed: u64) -> Self {
        Rng(seed)
    }

    pub fn f64(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn u32(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.start() + (self.f64() * f64::from(range.end() - range.start() + 1)) as u32
    }
}

// ---- libc ----

pub use std::ffi::c_int;

pub type sem_t = [c_long; 4];

pub const SYS_futex: c_long = if cfg!(target_arch = "x86_64") {
    202
} else if cfg!(target_arch = "powerpc64") {
    221
} else {
    98
};
pub const FUTEX_WAIT: c_int = 0;
pub const FUTEX_WAKE: c_int = 1;
pub const FUTEX_PRIVATE_FLAG: c_int = 128;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
#[repr(C)]
pub struct timespec {
    pub seconds: c_long,
    pub nanoseconds: c_long,
}

unsafe extern "C" {
    pub fn sem_init(semaphore: *mut sem_t, shared: c_int, count: u32) -> c_int;
    pub fn sem_wait(semaphore: *mut sem_t) -> c_int;
    pub fn sem_post(semaphore: *mut sem_t) -> c_int;
    pub fn sched_getcpu() -> c_int;
    pub fn pthread_spin_init(lock: *mut u8, shared: c_int) -> c_int;
    pub fn pthread_spin_lock(lock: *mut u8) -> c_int;
    pub fn pthread_spin_trylock(lock: *mut u8) -> c_int;
    pub fn pthread_spin_unlock(lock: *mut u8) -> c_int;
    pub fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub safe fn dlerror() -> *mut c_char;
    pub safe fn getpid() -> c_int;
    safe fn clock_gettime(clock: c_int, time: &mut timespec) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    #[link_name = "syscall"]
    fn raw_syscall(number: c_long, ...) -> c_long;
}

impl timespec {
    pub fn now(clock: c_int) -> Self {
        let mut time = timespec::default();
        clock_gettime(clock, &mut time);
        time
    }
}

/// Runs `call`, and puts `errno` back as it was.
#[inline(always)]
pub fn keeping_errno<R>(call: impl FnOnce() -> R) -> R {
    let errno = __errno_location();
    // SAFETY: it is this thread's own, and lives as long as the thread.
    let before = unsafe { *errno };
    let result = call();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// The futex call, which is the only one that the locks make.
///
/// # Safety
/// As for that call.
pub unsafe fn syscall(
    number: c_long,
    word: *mut u32,
    what: c_int,
    value: u32,
    limit: *const timespec,
) {
    // SAFETY: by the caller's promise.
    keeping_errno(|| unsafe { raw_syscall(number, word, what, value, limit) });
}

/// So many `bytes` of zeros that are never freed, if there is room. It asks the kernel itself, since a
/// program's allocator may stand in for `mmap`, and lock.
pub fn new_pages(bytes: usize) -> Option<*mut u8> {
    const SYS_MMAP: c_long = if cfg!(target_arch = "x86_64") {
        9
    } else if cfg!(target_arch = "powerpc64") {
        90
    } else {
        222
    };
    let (read_write, private_anonymous): (c_long, c_long) = (3, 0x22);
    // SAFETY: it maps new memory, wherever the kernel likes.
    let address = keeping_errno(|| unsafe {
        raw_syscall(SYS_MMAP, 0usize, bytes, read_write, private_anonymous, -1isize, 0usize)
    });
    (address != -1).then(|| std::ptr::with_exposed_provenance_mut(address as usize))
}

// ---- The locks crate's own `Context` ----

/// What an algorithm is told when it is built.
pub struct Context {
    pub seed: u64,
    /// Room for the one node that a handle may have.
    pub node: *mut u8,
}

impl Context {
    pub fn knob(&self, knob: &Knob) -> u32 {
        // PostgreSQL aborts when a spinlock seems stuck, but a program may hold a mutex for as long as it likes.
        if knob.name == "num_delays" { u32::MAX } else { knob.default }
    }

    pub fn given(&self, _: &Knob) -> Option<u32> {
        None
    }

    pub fn place<T>(&self, _: &'static str, value: T) -> &'static T {
        const { assert!(size_of::<T>() <= crate::board::NODE_BYTES && align_of::<T>() <= 128) };
        // SAFETY: the room is large enough and aligned, and lasts as long as the handle is used.
        unsafe {
            self.node.cast::<T>().write(value);
            &*self.node.cast()
        }
    }
}

pub struct Datum<C>(C);
