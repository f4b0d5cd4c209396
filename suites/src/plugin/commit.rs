//! A commit protocol from a shared library, as a contender.

use super::library::{Library, within_limit};
use super::symbols::COMMIT;
use contend_locks::about::About;
use contend_locks::commit::user::Log;
use contend_locks::commit::{self, Lsn, Protocol, Settings};
use contend_locks::memory::{Context, Fields, Native};
use std::ffi::c_uint;

/// A `struct contend_log`, followed by the log that its functions reach.
#[repr(C)]
struct LogCalls<'a> {
    append: extern "C" fn(&LogCalls) -> u64,
    end: extern "C" fn(&LogCalls) -> u64,
    flush: extern "C" fn(&LogCalls, u64),
    log: Log<'a>,
}

extern "C" fn append(calls: &LogCalls) -> u64 {
    calls.log.append()
}

extern "C" fn end(calls: &LogCalls) -> u64 {
    calls.log.end()
}

extern "C" fn flush(calls: &LogCalls, upto: u64) {
    calls.log.flush(upto);
}

/// A library's commit protocol.
pub struct CommitPlugin {
    protocol: *mut u8,
    threads: usize,
    commit: unsafe extern "C" fn(*mut u8, c_uint, &LogCalls) -> u64,
}

// SAFETY: the pointer is only handed to the library, whose protocol exists to be shared.
unsafe impl Send for CommitPlugin {}
// SAFETY: as above.
unsafe impl Sync for CommitPlugin {}

impl Fields for CommitPlugin {}

impl Protocol for CommitPlugin {
    type Memory = Native;
    type Handle = c_uint;

    const ABOUT: About = About::PLUGIN;

    fn new(context: &Context, _: Settings) -> Self {
        let ([size, init, commit], threads) = (COMMIT, context.threads as c_uint);
        // SAFETY: the user vouches for the library, this is a round's process, each function has
        // the type that `contend.h` gives it, and the memory is as that promises.
        unsafe {
            let library = Library::of(context);
            let bytes = library.required::<unsafe extern "C" fn(c_uint) -> usize>(size)(threads);
            let protocol = context.zeroed("plugin's protocol", within_limit(bytes), None).as_ptr();
            library.required::<unsafe extern "C" fn(*mut u8, c_uint)>(init)(protocol, threads);
            CommitPlugin { protocol, threads: context.threads, commit: library.required(commit) }
        }
    }

    fn handle(_: &Context, thread: usize) -> c_uint {
        thread as c_uint
    }

    fn commit(&self, &mut thread: &mut c_uint, log: &impl commit::Log) -> Lsn {
        let calls = LogCalls { append, end, flush, log: Log::lend(log, self.threads) };
        // SAFETY: the protocol is initialised, and may use `calls` only until it returns.
        unsafe { (self.commit)(self.protocol, thread, &calls) }
    }
}
