//! Loads a library, in a round's process, and makes a contender of it.

use super::symbols::{NODE_SIZE, REQUIRED, SHARED};
use crate::about::About;
use crate::memory::{Context, Datum, Fields, Memory, Native};
use crate::mutex::Mutex;
use crate::rwlock::RwLock;
use std::hint::black_box;
use std::sync::LazyLock;

const MOST_BYTES: usize = 64 << 20;

type Word = <Native as Memory>::Cell;
type Call = unsafe extern "C" fn(*mut u8, *mut u8);

/// A library's functions. A panic here fails the contender, with its message.
struct Library {
    lock_bytes: usize,
    node_bytes: usize,
    init: unsafe extern "C" fn(*mut u8),
    /// The functions that acquire and release the lock exclusively.
    exclusive: [Call; 2],
    shared: [Call; 2],
}

impl Library {
    /// # Safety
    /// The library must keep to `contend.h`. If it does not, only this round's process suffers.
    unsafe fn load(plugin: &contend_harness::Plugin) -> Self {
        let unchanged = std::fs::read(&plugin.path)
            .is_ok_and(|bytes| contend_harness::fingerprint(&bytes) == plugin.fingerprint);
        assert!(unchanged, "the library changed during the run");
        // SAFETY: by the caller's promise, for the loading and for the type of each function.
        unsafe {
            let loaded = libloading::Library::new(&plugin.path);
            let library = Box::leak(Box::new(
                loaded.unwrap_or_else(|error| panic!("cannot load it: {error:?}")),
            ));
            let size = |name: &str| {
                library.get::<unsafe extern "C" fn() -> usize>(name).map_or(0, |size| size())
            };
            let calls = |names: [&str; 2]| {
                Some([*library.get::<Call>(names[0]).ok()?, *library.get::<Call>(names[1]).ok()?])
            };
            let [lock_size, init, acquire, release] = REQUIRED;
            let (lock_bytes, node_bytes) = (size(lock_size), size(NODE_SIZE));
            assert!(
                lock_bytes.max(node_bytes) <= MOST_BYTES,
                "a lock or a node may be at most 64 MiB"
            );
            let exclusive = calls([acquire, release]).expect("it was inspected");
            let init = *library.get(init).expect("it was inspected");
            Library {
                lock_bytes,
                node_bytes,
                init,
                exclusive,
                shared: calls(SHARED).unwrap_or(exclusive),
            }
        }
    }
}

/// One of a library's locks.
pub struct Plugin {
    exclusive: [Call; 2],
    shared: [Call; 2],
    lock: *mut u8,
    /// The queue node of each thread.
    nodes: Vec<*mut u8>,
    /// The first of its data, if that is inline.
    data: Option<&'static Datum<Word>>,
}

// SAFETY: the pointers are only handed to the library, whose locks exist to be shared.
unsafe impl Send for Plugin {}
// SAFETY: as above.
unsafe impl Sync for Plugin {}

impl Fields for Plugin {}

impl Plugin {
    const ENTRY: About =
        About { name: "", summary: "your own, from a shared library", guarantees: &[] };

    fn build(context: &Context) -> Self {
        // SAFETY: the user vouches for the library, and this is a round's process.
        let library = context.common(|| unsafe {
            Library::load(context.plugin().expect("a plugin has its library"))
        });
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
        let nodes = (0..context.threads).map(node).collect();
        // SAFETY: the memory is as `contend.h` promises.
        unsafe { (library.init)(lock) };
        Plugin { exclusive: library.exclusive, shared: library.shared, lock, nodes, data }
    }

    /// There is no way to try the lock, so if `marked`, all of acquiring counts as waiting.
    #[inline(always)]
    fn hold<R>(
        &self,
        [acquire, release]: [Call; 2],
        thread: usize,
        marked: bool,
        section: impl FnOnce() -> R,
    ) -> R {
        let (lock, node) = (self.lock, self.nodes[thread]);
        if marked && self.nodes.len() > 1 {
            Native::contended();
        }
        // SAFETY: the lock is initialised, and the node is this thread's for it.
        unsafe { acquire(lock, node) };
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

impl Mutex for Plugin {
    type Memory = Native;
    type Handle = usize;

    const ABOUT: About = Self::ENTRY;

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

impl RwLock for Plugin {
    type Memory = Native;
    type Handle = usize;

    const ABOUT: About = Self::ENTRY;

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
