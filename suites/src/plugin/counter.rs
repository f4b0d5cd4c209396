//! A counter from a shared library, as a contender.

use super::library::{Library, within_limit};
use super::symbols::{COUNTER, COUNTER_SLACK};
use contend_locks::about::About;
use contend_locks::counter::Counter;
use contend_locks::memory::{Context, Fields, Native};
use std::ffi::c_uint;

/// A library's counter.
pub struct CounterPlugin {
    counter: *mut u8,
    increment: unsafe extern "C" fn(*mut u8, c_uint),
    read: unsafe extern "C" fn(*mut u8) -> u64,
    slack: u64,
}

// SAFETY: the pointer is only handed to the library, whose counter exists to be shared.
unsafe impl Send for CounterPlugin {}
// SAFETY: as above.
unsafe impl Sync for CounterPlugin {}

impl Fields for CounterPlugin {}

impl Counter for CounterPlugin {
    type Memory = Native;
    type Handle = c_uint;

    const ABOUT: About = About::PLUGIN;

    fn new(context: &Context) -> Self {
        let ([size, init, increment, read], threads) = (COUNTER, context.threads as c_uint);
        // SAFETY: the user vouches for the library, this is a round's process, each function has
        // the type that `contend.h` gives it, and the memory is as that promises.
        unsafe {
            let library = Library::of(context);
            let bytes = library.required::<unsafe extern "C" fn(c_uint) -> usize>(size)(threads);
            let counter = context.zeroed("plugin's counter", within_limit(bytes), None).as_ptr();
            library.required::<unsafe extern "C" fn(*mut u8, c_uint)>(init)(counter, threads);
            let slack = library.optional::<unsafe extern "C" fn(c_uint) -> u64>(COUNTER_SLACK);
            CounterPlugin {
                counter,
                increment: library.required(increment),
                read: library.required(read),
                slack: slack.map_or(0, |slack| slack(threads)),
            }
        }
    }

    fn handle(_: &Context, thread: usize) -> c_uint {
        thread as c_uint
    }

    #[inline(always)]
    fn increment(&self, &mut thread: &mut c_uint) {
        // SAFETY: the counter is initialised, and the number is this thread's own.
        unsafe { (self.increment)(self.counter, thread) }
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        // SAFETY: the counter is initialised.
        unsafe { (self.read)(self.counter) }
    }

    fn slack(&self) -> u64 {
        self.slack
    }

    fn total_slack(&self) -> u64 {
        self.slack
    }
}
