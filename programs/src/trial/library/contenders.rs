//! The locks that can stand in for a mutex's own, behind one set of functions.

use crate::board::{Entry, Fitting, LOCK_BYTES, NODE_BYTES};
use crate::host_mutex::{ADAPTIVE, HostMutex};
use crate::memory::{Context, Native};
use crate::mutex::{self, Split};
use crate::postgres::spinlock::SpinLock;
use crate::{c_int, dlerror, dlopen, dlsym, keeping_errno};
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// What one thread keeps for one contender, while it holds one mutex. It starts as zeros.
#[repr(C, align(128))]
pub struct Seat {
    handle: [u8; 128],
    node: [u8; NODE_BYTES],
}

impl Seat {
    pub const BLANK: Self = Seat { handle: [0; _], node: [0; _] };
}

/// What is in a [`Seat`] of one of ours.
#[repr(C)]
struct Handle<L: Split> {
    is_made: bool,
    handle: MaybeUninit<L::Handle>,
    held: MaybeUninit<L::Held>,
}

type Step<R> = unsafe fn(&Contender, *mut u8, *mut Seat) -> R;

/// A kind of lock. Each function takes the address of one such lock, which `make` must have had
/// first, and a seat that nothing else uses until the lock has been given up.
#[derive(Clone, Copy)]
pub struct Contender {
    pub bytes: usize,
    pub align: usize,
    pub make: Step<()>,
    pub take: Step<()>,
    pub try_take: Step<bool>,
    pub give: Step<()>,
    plugin: Option<Plugin>,
}

/// The handle in `seat`, which is made when it is first needed.
///
/// # Safety
/// The seat must be live, and only ever used for an `L`.
#[inline(always)]
unsafe fn handle<'a, L: Split>(
    seat: *mut Seat,
) -> (&'a mut L::Handle, &'a mut MaybeUninit<L::Held>) {
    const { assert!(size_of::<Handle<L>>() <= 128) };
    // SAFETY: by the caller's promise, and zeros are a handle that is not made.
    unsafe {
        let own = &mut *seat.cast::<Handle<L>>();
        if !own.is_made {
            let context =
                Context { seed: seat.addr() as u64, node: (&raw mut (*seat).node).cast() };
            own.handle.write(L::handle(&context, 0));
            own.is_made = true;
        }
        (own.handle.assume_init_mut(), &mut own.held)
    }
}

// SAFETY, of every block in this file that has no reason of its own: `Contender` says what its
// functions are called with.
fn ours<L: Split>() -> (&'static str, Contender) {
    let contender = Contender {
        bytes: size_of::<L>(),
        align: align_of::<L>(),
        make: |_, lock, _| unsafe {
            lock.cast::<L>().write(L::new(&Context { seed: 0, node: std::ptr::null_mut() }));
        },
        take: |_, lock, seat| unsafe {
            let (handle, held) = handle::<L>(seat);
            held.write((*lock.cast::<L>()).enter(handle));
        },
        try_take: |_, lock, seat| unsafe {
            let (handle, held) = handle::<L>(seat);
            (*lock.cast::<L>()).try_enter(handle).map(|taken| held.write(taken)).is_some()
        },
        give: |_, lock, seat| unsafe {
            let (handle, held) = handle::<L>(seat);
            (*lock.cast::<L>()).exit(handle, held.assume_init());
        },
        plugin: None,
    };
    (L::ABOUT.name, contender)
}

/// Another mutex of the C library's, of this `KIND`. Its own cannot change kind while threads use it.
fn pthread<const KIND: u32>() -> Contender {
    Contender {
        bytes: 48,
        align: 8,
        make: |_, lock, _| unsafe { HostMutex::make(lock, KIND) },
        take: |_, lock, _| _ = unsafe { &*lock.cast::<HostMutex>() }.own_lock(),
        try_take: |_, lock, _| unsafe { &*lock.cast::<HostMutex>() }.own_try_lock() == 0,
        give: |_, lock, _| _ = unsafe { &*lock.cast::<HostMutex>() }.own_unlock(),
        plugin: None,
    }
}

fn pthread_spin() -> Contender {
    Contender {
        bytes: 4,
        align: 4,
        make: |_, lock, _| _ = unsafe { crate::pthread_spin_init(lock, 0) },
        take: |_, lock, _| _ = unsafe { crate::pthread_spin_lock(lock) },
        try_take: |_, lock, _| unsafe { crate::pthread_spin_trylock(lock) == 0 },
        give: |_, lock, _| _ = unsafe { crate::pthread_spin_unlock(lock) },
        plugin: None,
    }
}

impl Contender {
    /// The one that `entry` names.
    pub fn of(entry: &Entry) -> Result<Self, Fitting> {
        if entry.path[0] != 0 {
            return Plugin::load(entry);
        }
        let all = [
            ours::<SpinLock<Native>>(),
            ours::<SpinLock<Native, 18>>(),
            ours::<mutex::tas::Tas<Native>>(),
            ours::<mutex::ttas::Ttas<Native>>(),
            ours::<mutex::backoff::Backoff<Native>>(),
            ours::<mutex::ticket::Ticket<Native>>(),
            ours::<mutex::ticket_backoff::TicketBackoff<Native>>(),
            ours::<mutex::mcs::Mcs<Native>>(),
            ours::<mutex::mcs::McsPark<Native>>(),
            ours::<mutex::hemlock::Hemlock<Native>>(),
            ours::<mutex::futex::Futex<Native>>(),
            ("pthread", pthread::<0>()),
            ("pthread-adaptive", pthread::<ADAPTIVE>()),
            ("pthread-spin", pthread_spin()),
        ];
        let wanted = CStr::from_bytes_until_nul(&entry.name).map(CStr::to_bytes);
        let found = all.into_iter().find(|(name, _)| Ok(name.as_bytes()) == wanted);
        found.map(|(_, contender)| contender).ok_or(Fitting::Unloadable)
    }

    /// Whether it is a user's code, which may lock mutexes itself.
    pub fn is_foreign(&self) -> bool {
        self.plugin.is_some()
    }
}

type PluginCall<R> = unsafe extern "C" fn(*mut u8, *mut u8) -> R;

/// The functions of a library, as `contend.h` declares them.
#[derive(Clone, Copy)]
struct Plugin {
    init: unsafe extern "C" fn(*mut u8),
    acquire: PluginCall<()>,
    release: PluginCall<()>,
    try_acquire: Option<PluginCall<c_int>>,
    /// Where, after the lock, the threads that hold or want it are counted. Without `try_acquire`, a
    /// try goes ahead only while there are none, and keeps others back until it has the lock.
    users_at: usize,
}

/// A try is under way.
const TRYING: u32 = 1 << 31;

impl Plugin {
    fn load(entry: &Entry) -> Result<Contender, Fitting> {
        const BIND_NOW: c_int = 2;
        // SAFETY: the path ends in a zero, and `contend.h` gives each function's type.
        let (plugin, lock_bytes, node_bytes) = unsafe {
            let library = dlopen(entry.path.as_ptr().cast(), BIND_NOW);
            let find = |name: &CStr| {
                let found = if library.is_null() { library } else { dlsym(library, name.as_ptr()) };
                // The program must not find our error.
                dlerror();
                found
            };
            macro_rules! function {
                ($name:literal: $type:ty) => {
                    std::mem::transmute::<*mut c_void, Option<$type>>(find($name))
                };
            }
            type Size = unsafe extern "C" fn() -> usize;
            let lock_bytes = function!(c"contend_lock_size": Size).ok_or(Fitting::Unloadable)?();
            let plugin = Plugin {
                init: function!(c"contend_lock_init": unsafe extern "C" fn(*mut u8))
                    .ok_or(Fitting::Unloadable)?,
                acquire: function!(c"contend_lock_acquire": PluginCall<()>)
                    .ok_or(Fitting::Unloadable)?,
                release: function!(c"contend_lock_release": PluginCall<()>)
                    .ok_or(Fitting::Unloadable)?,
                try_acquire: function!(c"contend_lock_try_acquire": PluginCall<c_int>),
                users_at: lock_bytes.min(LOCK_BYTES).next_multiple_of(4),
            };
            (plugin, lock_bytes, function!(c"contend_node_size": Size).map_or(0, |size| size()))
        };
        if lock_bytes > LOCK_BYTES || node_bytes > NODE_BYTES {
            return Err(Fitting::TooLarge);
        }
        Ok(Contender {
            bytes: plugin.users_at + 4,
            // `contend.h` promises it lines of its own.
            align: 128,
            make: |own, lock, _| unsafe {
                lock.write_bytes(0, own.bytes);
                keeping_errno(|| own.plugin.map(|plugin| (plugin.init)(lock)));
            },
            take: |own, lock, seat| _ = unsafe { Self::step(own, lock, seat, Self::take) },
            try_take: |own, lock, seat| unsafe { Self::step(own, lock, seat, Self::try_take) },
            give: |own, lock, seat| _ = unsafe { Self::step(own, lock, seat, Self::give) },
            plugin: Some(plugin),
        })
    }

    /// Has the plugin of `contender` do `what` to `lock`, with its count of users and the node in `seat`.
    #[inline(always)]
    unsafe fn step(
        contender: &Contender,
        lock: *mut u8,
        seat: *mut Seat,
        what: unsafe fn(&Self, *mut u8, &AtomicU32, *mut u8) -> bool,
    ) -> bool {
        contender.plugin.as_ref().is_some_and(|plugin| unsafe {
            let (users, node) =
                (&*lock.add(plugin.users_at).cast(), (&raw mut (*seat).node).cast());
            keeping_errno(|| what(plugin, lock, users, node))
        })
    }

    // Acquire and Release, on `users`: a try that finds none waits only for a release that has begun.
    unsafe fn take(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        if self.try_acquire.is_none() && users.fetch_add(1, AcqRel) & TRYING != 0 {
            while users.load(Acquire) & TRYING != 0 {
                std::thread::yield_now();
            }
        }
        unsafe { (self.acquire)(lock, node) };
        true
    }

    unsafe fn try_take(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        if let Some(try_acquire) = self.try_acquire {
            return unsafe { try_acquire(lock, node) != 0 };
        } else if users.compare_exchange(0, TRYING | 1, AcqRel, Acquire).is_err() {
            return false;
        }
        unsafe { (self.acquire)(lock, node) };
        users.fetch_and(!TRYING, Release);
        true
    }

    unsafe fn give(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        // First, since the mutex may be freed once it is released.
        if self.try_acquire.is_none() {
            users.fetch_sub(1, Release);
        }
        unsafe { (self.release)(lock, node) };
        true
    }
}
