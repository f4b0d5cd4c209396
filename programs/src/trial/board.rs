//! The memory that `contend try` shares with every process of its command. Both sides compile this
//! file. All of it starts as zeros. Every access is `Relaxed` unless it says otherwise, since each word
//! means something by itself.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

/// The most locks of a mutex, with its own.
pub const KINDS: usize = 16;
/// The most threads that are tallied at a time, over all processes.
pub const THREADS: usize = 4096;
/// The recorder's groups of locks.
pub const GROUPS: usize = 1 << 13;
/// The most mutexes of a process, where some contender does not fit inside one.
pub const MUTEXES_APART: usize = 1 << 16;
/// The most bytes of a plugin's lock.
pub const LOCK_BYTES: usize = 4096;
/// The most bytes of a plugin's node.
pub const NODE_BYTES: usize = 384;

/// Why a mutex is left as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spared {
    Recursive,
    ErrorChecking,
    Robust,
    Priority,
    ProcessShared,
    /// It has been waited for with a time limit, which no contender can do.
    Timed,
    /// It is not one that `--lock` names.
    NotChosen,
    /// There was no room for its locks.
    NoRoom,
}

/// What became of a contender in some process.
#[derive(Clone, Copy, PartialEq)]
pub enum Fitting {
    /// Its state is inside each mutex.
    Inside = 1,
    /// Its state is on a cache line of its own.
    Apart,
    /// Its library could not be loaded.
    Unloadable,
    /// Its lock or its node is over the limit.
    TooLarge,
}

/// One contender. Its strings end in a zero, and are written before the command starts.
#[repr(C)]
pub struct Entry {
    /// The name of one of ours.
    pub name: [u8; 32],
    /// The path of a plugin, or nothing.
    pub path: [u8; 4096],
    /// A [`Fitting`], once a process has looked. The greatest stands.
    pub fitting: AtomicU8,
}

/// One thread's counts. Only that thread writes them, and the next to have its place adds to them.
#[repr(C, align(128))]
pub struct Tally {
    /// Its acquisitions of mutexes that are tried.
    pub acquisitions: AtomicU64,
    /// Its calls of `contend_progress`.
    pub progress: AtomicU64,
    /// How often it found a mutex's own lock taken.
    pub waits: AtomicU64,
    /// Its acquisitions of the others, by why they are [`Spared`].
    pub spared: [AtomicU64; 8],
    /// One more than the kind of lock that it is taking, or 0.
    pub taking: AtomicU32,
    /// The thread's process, or 0 while the place is free.
    pub process: AtomicU32,
}

/// What every acquisition reads, and only contend writes.
#[repr(C, align(128))]
pub struct Orders {
    /// A robust `pthread_mutex_t` that contend holds. If contend dies, the kernel marks its first word.
    pub lease: [AtomicU32; 16],
    /// The kind of lock that mutexes are to have.
    pub wanted: AtomicU32,
}

#[repr(C)]
pub struct Board {
    pub orders: Orders,
    /// The contender of each kind. The first is blank, since that is a mutex's own lock.
    pub entries: [Entry; KINDS],
    /// How many kinds there are.
    pub kinds: u32,
    /// How many programs have loaded the library.
    pub programs: AtomicU32,
    /// Whether a process has ended the trial, since some of its code would not see the contenders.
    pub is_withdrawn: AtomicBool,
    /// How many threads found no place for a tally.
    pub untallied: AtomicU32,
    /// How many places have ever been taken. They are taken from the first on.
    pub places: AtomicU32,
    /// Whether `--lock` names the mutexes of each of the recorder's groups.
    pub chosen: [AtomicU8; GROUPS],
    pub tallies: [Tally; THREADS],
}

impl Board {
    /// Has mutexes take the lock of this `kind`, unless a process has withdrawn.
    pub fn order(&self, kind: u32) {
        // SeqCst, here and in `withdraw`: whichever comes second sees the other.
        self.orders.wanted.store(kind, SeqCst);
        if self.is_withdrawn.load(SeqCst) {
            self.withdraw();
        }
    }

    /// Gives mutexes their own locks for good.
    pub fn withdraw(&self) {
        self.is_withdrawn.store(true, SeqCst);
        self.orders.wanted.store(0, SeqCst);
    }
}
