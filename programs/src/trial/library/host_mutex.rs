//! A program's `pthread_mutex_t`, and the bytes in it that a plain mutex leaves unused.
//!
//! Static initialisers make this layout part of glibc's ABI. Only a recursive or robust mutex uses
//! `__count`, and only a robust one `__list`.

use crate::board::Spared;
use crate::switch::{Kind, OWN};
use crate::{c_int, timespec};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The bytes of a mutex that contenders may have.
pub const ROOM: usize = 16;
/// `PTHREAD_MUTEX_ADAPTIVE_NP`.
pub const ADAPTIVE: u32 = 3;

#[repr(C, align(8))]
pub struct HostMutex {
    lock: AtomicU32,
    /// `__count`, which has our [`Word`].
    word: AtomicU32,
    owner: AtomicU32,
    users: AtomicU32,
    kind: AtomicU32,
    spins: AtomicU32,
    /// `__list`.
    room: UnsafeCell<[u8; ROOM]>,
}

/// What is known of a mutex. Only its holder writes this, and a new mutex has zeros.
/// From its lowest byte up, it has the current lock, how many forks deep it was last taken, and its standing.
#[derive(Clone, Copy, PartialEq)]
pub struct Word(u32);

/// Whether a mutex is tried.
#[derive(Clone, Copy, PartialEq)]
pub struct Standing(u8);

impl Standing {
    /// Its contenders have not been set up.
    pub const NEW: Self = Standing(0);
    pub const TRIED: Self = Standing(1);
    pub const TIMED: Self = Standing(2);
    pub const NO_ROOM: Self = Standing(3);
}

impl Word {
    pub const fn new(kind: Kind, forks: u8, standing: Standing) -> Self {
        Word(kind | (forks as u32) << 8 | (standing.0 as u32) << 16)
    }

    /// A mutex in a file may have the recorder's stamp here, which reads as new.
    pub fn kind(self) -> Kind {
        if self.standing() == Standing::NEW { OWN } else { self.0 & 0xFF }
    }

    /// Whether a mutex that is known to be tried has the lock of this `kind`.
    #[inline(always)]
    pub fn is_still(self, kind: Kind) -> bool {
        self.0 & 0xFF == kind
    }

    pub fn forks(self) -> u8 {
        (self.0 >> 8) as u8
    }

    pub fn standing(self) -> Standing {
        Standing((self.0 >> 16) as u8)
    }
}

type Call = unsafe extern "C" fn(*const HostMutex) -> c_int;

unsafe extern "C" {
    /// The C library's functions that lock, try and unlock.
    safe static trial_own: [Call; 3];
    safe fn trial_own_timed_lock(mutex: &HostMutex, clock: c_int, limit: &timespec) -> c_int;
}

impl HostMutex {
    /// Makes an unlocked mutex of this `kind` at `place`, which has room for the C library's.
    ///
    /// # Safety
    /// Nobody else may be using that memory.
    pub unsafe fn make(place: *mut u8, kind: u32) {
        // SAFETY: by the caller's promise. All zeros is the C library's initialiser.
        unsafe {
            place.write_bytes(0, size_of::<Self>());
            (*place.cast::<Self>()).kind.store(kind, Relaxed);
        }
    }

    /// Why it must be left alone, if its kind says so. The bits are from glibc's `nptl/pthreadP.h`.
    #[inline(always)]
    pub fn is_special(&self) -> Option<Spared> {
        // Relaxed: it does not change while the mutex is in use.
        match self.kind.load(Relaxed) & 0xFF {
            0 | ADAPTIVE => None,
            bits if bits & 16 != 0 => Some(Spared::Robust),
            bits if bits & (32 | 64) != 0 => Some(Spared::Priority),
            bits if bits & 128 != 0 => Some(Spared::ProcessShared),
            1 => Some(Spared::Recursive),
            _ => Some(Spared::ErrorChecking),
        }
    }

    #[inline(always)]
    pub fn word(&self) -> Word {
        // Acquire: pairs with `set_word`, after which the mutex's contenders are set up.
        Word(self.word.load(Acquire))
    }

    #[inline(always)]
    pub fn set_word(&self, word: Word) {
        self.word.store(word.0, Release);
    }

    pub fn room(&self) -> *mut u8 {
        self.room.get().cast()
    }

    /// Whether its own lock is taken. Relaxed: it is only counted.
    #[inline(always)]
    pub fn is_own_taken(&self) -> bool {
        self.lock.load(Relaxed) != 0
    }

    /// Frees its own lock of a thread that a fork left behind. Relaxed: the process has no other.
    pub fn clear_own(&self) {
        [&self.lock, &self.owner, &self.users].iter().for_each(|word| word.store(0, Relaxed));
    }

    #[inline(always)]
    fn call(&self, function: usize) -> c_int {
        // SAFETY: it is a live mutex of the C library's.
        unsafe { trial_own[function](self) }
    }

    #[inline(always)]
    pub fn own_lock(&self) -> c_int {
        self.call(0)
    }

    #[inline(always)]
    pub fn own_try_lock(&self) -> c_int {
        self.call(1)
    }

    #[inline(always)]
    pub fn own_unlock(&self) -> c_int {
        self.call(2)
    }

    pub fn own_timed_lock(&self, clock: c_int, limit: &timespec) -> c_int {
        trial_own_timed_lock(self, clock, limit)
    }
}
