//! The locks that can stand in for a mutex's own, behind one set of functions.

use crate::board::{Entry, Fitting, LOCK_BYTES, NODE_BYTES};
use crate::host_mutex::{ADAPTIVE, HostMutex};
use crate::memory::{Context, Native};
use crate::mutex::{self, Split};
use crate::postgres::spinlock::SpinLock;
use crate::steady::Steady;
use crate::{c_int, dlerror, dlopen, dlsym, keeping_errno};
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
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
    pub steady: Steady,
    /// The same, for a lock that lies inside its mutex.
    pub steady_inside: Steady,
    plugin: Option<Plugin>,
}

/// What becomes the functions of a [`Contender`].
pub trait Steps {
    /// Whether it is a user's code, which may lock mutexes itself.
    const IS_FOREIGN: bool = false;

    unsafe fn make(own: &Contender, lock: *mut u8, seat: *mut Seat);
    unsafe fn take(own: &Contender, lock: *mut u8, seat: *mut Seat);
    unsafe fn try_take(own: &Contender, lock: *mut u8, seat: *mut Seat) -> bool;
    unsafe fn give(own: &Contender, lock: *mut u8, seat: *mut Seat);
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
        if size_of::<L::Handle>() > 0 && !own.is_made {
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
struct Ours<L>(PhantomData<L>);

impl<L: Split> Steps for Ours<L> {
    unsafe fn make(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { lock.cast::<L>().write(L::new(&Context { seed: 0, node: std::ptr::null_mut() })) }
    }

    #[inline(always)]
    unsafe fn take(_: &Contender, lock: *mut u8, seat: *mut Seat) {
        let (handle, held) = unsafe { handle::<L>(seat) };
        held.write(unsafe { &*lock.cast::<L>() }.enter(handle));
    }

    unsafe fn try_take(_: &Contender, lock: *mut u8, seat: *mut Seat) -> bool {
        let (handle, held) = unsafe { handle::<L>(seat) };
        unsafe { &*lock.cast::<L>() }.try_enter(handle).map(|taken| held.write(taken)).is_some()
    }

    #[inline(always)]
    unsafe fn give(_: &Contender, lock: *mut u8, seat: *mut Seat) {
        unsafe {
            let Handle { handle, held, .. } = &mut *seat.cast::<Handle<L>>();
            (*lock.cast::<L>()).exit(handle.assume_init_mut(), held.assume_init());
        }
    }
}

fn ours<L: Split>() -> (&'static str, Contender) {
    (L::ABOUT.name, Contender::new::<Ours<L>>(size_of::<L>(), align_of::<L>()))
}

/// Another mutex of the C library's, of this `KIND`. Its own cannot change kind while threads use it.
struct Pthread<const KIND: u32>;

impl<const KIND: u32> Steps for Pthread<KIND> {
    unsafe fn make(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { HostMutex::make(lock, KIND) }
    }

    unsafe fn take(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { &*lock.cast::<HostMutex>() }.own_lock();
    }

    unsafe fn try_take(_: &Contender, lock: *mut u8, _: *mut Seat) -> bool {
        unsafe { &*lock.cast::<HostMutex>() }.own_try_lock() == 0
    }

    unsafe fn give(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { &*lock.cast::<HostMutex>() }.own_unlock();
    }
}

struct PthreadSpin;

impl Steps for PthreadSpin {
    unsafe fn make(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { crate::pthread_spin_init(lock, 0) };
    }

    unsafe fn take(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { crate::pthread_spin_lock(lock) };
    }

    unsafe fn try_take(_: &Contender, lock: *mut u8, _: *mut Seat) -> bool {
        unsafe { crate::pthread_spin_trylock(lock) == 0 }
    }

    unsafe fn give(_: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { crate::pthread_spin_unlock(lock) };
    }
}

impl Contender {
    fn new<S: Steps>(bytes: usize, align: usize) -> Self {
        Contender {
            bytes,
            align,
            make: S::make,
            take: S::take,
            try_take: S::try_take,
            give: S::give,
            steady: Steady::of::<S, false>(),
            steady_inside: Steady::of::<S, true>(),
            plugin: None,
        }
    }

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
            ("pthread", Self::new::<Pthread<0>>(48, 8)),
            ("pthread-adaptive", Self::new::<Pthread<ADAPTIVE>>(48, 8)),
            ("pthread-spin", Self::new::<PthreadSpin>(4, 4)),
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

impl Steps for Plugin {
    const IS_FOREIGN: bool = true;

    unsafe fn make(own: &Contender, lock: *mut u8, _: *mut Seat) {
        unsafe { lock.write_bytes(0, own.bytes) };
        keeping_errno(|| own.plugin.map(|plugin| unsafe { (plugin.init)(lock) }));
    }

    unsafe fn take(own: &Contender, lock: *mut u8, seat: *mut Seat) {
        unsafe { Self::step(own, lock, seat, Self::enter) };
    }

    unsafe fn try_take(own: &Contender, lock: *mut u8, seat: *mut Seat) -> bool {
        unsafe { Self::step(own, lock, seat, Self::try_enter) }
    }

    unsafe fn give(own: &Contender, lock: *mut u8, seat: *mut Seat) {
        unsafe { Self::step(own, lock, seat, Self::exit) };
    }
}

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
        // `contend.h` promises it lines of its own.
        Ok(Contender { plugin: Some(plugin), ..Contender::new::<Self>(plugin.users_at + 4, 128) })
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
    unsafe fn enter(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        if self.try_acquire.is_none() && users.fetch_add(1, AcqRel) & TRYING != 0 {
            while users.load(Acquire) & TRYING != 0 {
                std::thread::yield_now();
            }
        }
        unsafe { (self.acquire)(lock, node) };
        true
    }

    unsafe fn try_enter(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        if let Some(try_acquire) = self.try_acquire {
            return unsafe { try_acquire(lock, node) != 0 };
        } else if users.compare_exchange(0, TRYING | 1, AcqRel, Acquire).is_err() {
            return false;
        }
        unsafe { (self.acquire)(lock, node) };
        users.fetch_and(!TRYING, Release);
        true
    }

    unsafe fn exit(&self, lock: *mut u8, users: &AtomicU32, node: *mut u8) -> bool {
        // First, since the mutex may be freed once it is released.
        if self.try_acquire.is_none() {
            users.fetch_sub(1, Release);
        }
        unsafe { (self.release)(lock, node) };
        true
    }
}
