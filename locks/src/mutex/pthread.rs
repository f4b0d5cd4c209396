//! The C library's locks. In glibc the default mutex sleeps on a futex without
//! spinning; the adaptive one first spins up to 100 times, by its recent luck; and the
//! spinlock is test-and-test-and-set.
//!
//! Guarantees: mutual exclusion, in no order.
//! Costs: a call into the library at each end.

use super::Mutex;
use crate::about::{About, Guarantee::Exclusion};
use crate::memory::{Context, Fields, Native};
use std::cell::UnsafeCell;

/// A `pthread_mutex_t`, of the default kind or the adaptive.
pub type PthreadMutex<const ADAPTIVE: bool> = Pthread<RawMutex<ADAPTIVE>>;
/// A `pthread_spinlock_t`.
pub type PthreadSpin = Pthread<libc::pthread_spinlock_t>;

type Call<T> = unsafe extern "C" fn(*mut T) -> libc::c_int;

/// A kind of lock, and the library's functions for it.
pub trait Kind: Send + 'static {
    type Raw: Send;
    const ABOUT: About;
    /// The functions that lock, try and unlock, in that order.
    const CALLS: [Call<Self::Raw>; 3];

    /// Makes an unlocked lock, which may still be moved.
    fn unlocked() -> Self::Raw;
}

pub struct RawMutex<const ADAPTIVE: bool>;

impl<const ADAPTIVE: bool> Kind for RawMutex<ADAPTIVE> {
    type Raw = libc::pthread_mutex_t;

    const ABOUT: About = match ADAPTIVE {
        false => About {
            name: "pthread",
            summary: "the C library's default pthread_mutex_t: sleeps on a futex",
            guarantees: &[Exclusion],
        },
        true => About {
            name: "pthread-adaptive",
            summary: "glibc's adaptive mutex: spins briefly, then sleeps",
            guarantees: &[Exclusion],
        },
    };
    const CALLS: [Call<Self::Raw>; 3] =
        [libc::pthread_mutex_lock, libc::pthread_mutex_trylock, libc::pthread_mutex_unlock];

    fn unlocked() -> Self::Raw {
        if ADAPTIVE {
            libc::PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
        } else {
            libc::PTHREAD_MUTEX_INITIALIZER
        }
    }
}

impl Kind for libc::pthread_spinlock_t {
    type Raw = Self;

    const ABOUT: About = About {
        name: "pthread-spin",
        summary: "the C library's pthread_spinlock_t",
        guarantees: &[Exclusion],
    };
    const CALLS: [Call<Self>; 3] =
        [libc::pthread_spin_lock, libc::pthread_spin_trylock, libc::pthread_spin_unlock];

    fn unlocked() -> Self {
        let mut lock = 0;
        // SAFETY: it is a live integer, and the library keeps nothing of its address.
        unsafe { libc::pthread_spin_init(&mut lock, libc::PTHREAD_PROCESS_PRIVATE) };
        lock
    }
}

/// One of the C library's locks.
pub struct Pthread<K: Kind>(UnsafeCell<K::Raw>);

// SAFETY: these locks exist to be used from several threads.
unsafe impl<K: Kind> Sync for Pthread<K> {}

impl<K: Kind> Fields for Pthread<K> {}

/// Runs `section` between the `lock` and `unlock` of `raw`, trying first if the wait is to be `marked`.
///
/// # Safety
/// `raw` must be initialised and stay in place, and the calls must be the right ones for it.
#[inline(always)]
pub unsafe fn hold<T, R>(
    raw: *mut T,
    [lock, attempt, unlock]: [Call<T>; 3],
    marked: bool,
    section: impl FnOnce() -> R,
) -> R {
    // SAFETY: by the caller's promise.
    unsafe {
        match marked {
            true => Native::try_first((attempt(raw) == 0).then_some(0), || lock(raw)),
            false => lock(raw),
        };
    }
    let result = section();
    // SAFETY: this thread holds it.
    unsafe { unlock(raw) };
    result
}

impl<K: Kind> Mutex for Pthread<K> {
    type Memory = Native;
    type Handle = ();

    const ABOUT: About = K::ABOUT;

    fn new(_: &Context) -> Self {
        Pthread(K::unlocked().into())
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        // SAFETY: it is initialised, and the borrow keeps it in place.
        unsafe { hold(self.0.get(), K::CALLS, false, section) }
    }

    #[inline(always)]
    fn with_marked<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        // SAFETY: as above.
        unsafe { hold(self.0.get(), K::CALLS, true, section) }
    }
}
