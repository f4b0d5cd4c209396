//! A lock from a shared library, as a contender.

use super::library::{Library, within_limit};
use super::symbols::{LOCK, NODE_INIT, NODE_SIZE, SHARED, TRY, TRY_SHARED};
use contend_locks::about::About;
use contend_locks::memory::{Context, Datum, Fields, Memory, Native};
use contend_locks::mutex::Mutex;
use contend_locks::rwlock::RwLock;
use std::ffi::{c_int, c_uint};
use std::hint::black_box;
use std::sync::LazyLock;

type Word = <Native as Memory>::Cell;
type Call = unsafe extern "C" fn(*mut u8, *mut u8);
type Attempt = unsafe extern "C" fn(*mut u8, *mut u8) -> c_int;
type Size = unsafe extern "C" fn() -> usize;

/// The functions for one way of holding the lock.
#[derive(Clone, Copy)]
struct Mode {
    acquire: Call,
    release: Call,
    attempt: Option<Attempt>,
}

/// What a library says of its locks.
struct LockFunctions {
    lock_bytes: usize,
    node_bytes: usize,
    init: unsafe extern "C" fn(*mut u8),
    init_node: Option<unsafe extern "C" fn(*mut u8, *mut u8, c_uint, c_uint, c_uint)>,
    exclusive: Mode,
    shared: Mode,
}

impl LockFunctions {
    fn load(context: &Context) -> Self {
        // SAFETY: the user vouches for the library, this is a round's process, and each
        // function has the type that `contend.h` gives it.
        unsafe {
            let library = Library::of(context);
            let size = |name| within_limit(library.optional::<Size>(name).map_or(0, |size| size()));
            let mode = |[acquire, release]: [&str; 2], attempt| {
                let (acquire, release) =
                    library.optional(acquire).zip(library.optional(release))?;
                Some(Mode { acquire, release, attempt: library.optional(attempt) })
            };
            let [lock_size, init, acquire, release] = LOCK;
            let exclusive = mode([acquire, release], TRY).expect("it was inspected");
            LockFunctions {
                lock_bytes: size(lock_size),
                node_bytes: size(NODE_SIZE),
                init: library.required(init),
                init_node: library.optional(NODE_INIT),
                exclusive,
                shared: mode(SHARED, TRY_SHARED).unwrap_or(exclusive),
            }
        }
    }
}

/// One of a library's locks.
pub struct LockPlugin {
    exclusive: Mode,
    shared: Mode,
    lock: *mut u8,
    /// The queue node of each thread.
    nodes: Vec<*mut u8>,
    /// The first of its data, if that is inline.
    data: Option<&'static Datum<Word>>,
}

// SAFETY: the pointers are only handed to the library, whose locks exist to be shared.
unsafe impl Send for LockPlugin {}
// SAFETY: as above.
unsafe impl Sync for LockPlugin {}

impl Fields for LockPlugin {}

impl LockPlugin {
    fn build(context: &Context) -> Self {
        let library = context.common(|| LockFunctions::load(context));
        let offset = library.lock_bytes.next_multiple_of(align_of::<Datum<Word>>());
        let room = if context.is_inline() { size_of::<Datum<Word>>() } else { 0 };
        let lock = context.zeroed("plugin's lock", offset + room, None).as_ptr();
        // SAFETY: there is then room for it after the lock, aligned, in memory that is never freed.
        let data = context.is_inline().then(|| unsafe {
            let place = lock.add(offset).cast::<Datum<Word>>();
            place.write(Datum::zero());
            &*place
        });
        let node =
            |thread| context.zeroed("plugin's node", library.node_bytes, Some(thread)).as_ptr();
        let nodes: Vec<_> = (0..context.threads).map(node).collect();
        // SAFETY: the memory is as `contend.h` promises.
        unsafe { (library.init)(lock) };
        if let Some(init_node) = library.init_node {
            for (thread, (&node, cpu)) in (0..).zip(nodes.iter().zip(context.cpus)) {
                let (numa_node, threads) = (cpu.node.unwrap_or(0) as c_uint, nodes.len() as c_uint);
                // SAFETY: as above, and the lock is initialised.
                unsafe { init_node(lock, node, thread, numa_node, threads) };
            }
        }
        LockPlugin { exclusive: library.exclusive, shared: library.shared, lock, nodes, data }
    }

    /// If a wait is to be `marked` and the lock has no try function, all of acquiring counts as one.
    #[inline(always)]
    fn hold<R>(
        &self,
        Mode { acquire, release, attempt }: Mode,
        thread: usize,
        marked: bool,
        section: impl FnOnce() -> R,
    ) -> R {
        let (lock, node) = (self.lock, self.nodes[thread]);
        // SAFETY: the lock is initialised, and the node is this thread's for it.
        unsafe {
            if !marked || self.nodes.len() == 1 {
                acquire(lock, node);
            } else if attempt.is_none_or(|attempt| attempt(lock, node) == 0) {
                Native::contended();
                acquire(lock, node);
            }
        }
        let result = section();
        // SAFETY: this thread holds it.
        unsafe { release(lock, node) };
        result
    }
}

/// Declares a trait's methods that run a section between one pair of calls.
macro_rules! holding {
    ($($method:ident: $calls:ident, $marked:literal;)*) => {$(
        #[inline(always)]
        fn $method<R>(&self, &mut thread: &mut usize, section: impl FnOnce() -> R) -> R {
            self.hold(self.$calls, thread, $marked, section)
        }
    )*};
}

impl Mutex for LockPlugin {
    type Memory = Native;
    type Handle = usize;

    const ABOUT: About = About::PLUGIN;

    fn lines_allocated(threads: usize) -> usize {
        2 * threads + 1
    }

    fn new(context: &Context) -> Self {
        Self::build(context)
    }

    fn handle(_: &Context, thread: usize) -> usize {
        thread
    }

    fn inline_data(&self) -> Option<&'static Datum<Word>> {
        self.data
    }

    holding! {
        with: exclusive, false;
        with_marked: exclusive, true;
    }
}

impl RwLock for LockPlugin {
    type Memory = Native;
    type Handle = usize;

    const ABOUT: About = About::PLUGIN;

    fn new(context: &Context) -> Self {
        Self::build(context)
    }

    fn handle(_: &Context, thread: usize) -> usize {
        thread
    }

    fn inline_data(&self) -> Option<&'static Datum<Word>> {
        self.data
    }

    fn marks_every_read(&self) -> bool {
        self.shared.attempt.is_none()
    }

    holding! {
        read: shared, false;
        read_marked: shared, true;
        write: exclusive, false;
        write_marked: exclusive, true;
    }
}

/// The time of two calls, through pointers, of a function that does nothing.
pub fn call_cost_ns() -> f64 {
    const PAIRS: u64 = 20_000;
    extern "C" fn nothing(_: *mut u8, _: *mut u8) {}
    static COST: LazyLock<f64> = LazyLock::new(|| {
        let [acquire, release] = black_box([nothing as extern "C" fn(_, _); 2]);
        let burst = |_| {
            let (start, null) = (Native::now(), std::ptr::null_mut());
            for _ in 0..PAIRS {
                acquire(null, null);
                release(null, null);
            }
            Native::now() - start
        };
        (0..5).map(burst).min().unwrap_or(0) as f64 / PAIRS as f64
    });
    *COST
}
