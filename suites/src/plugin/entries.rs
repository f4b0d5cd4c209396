//! A library's lock on each entry of `pg_stat_statements`.

use super::lock::LockPlugin;
use crate::postgres::statements::{Client, CounterLayout, EntryLock};
use contend_locks::about::About;
use contend_locks::memory::{Context, Native};
use contend_locks::mutex::Mutex;
use crossbeam::utils::CachePadded;

/// The layout of the released server, with a plugin in the place of its spinlock.
pub struct PluginEntries;

impl CounterLayout for PluginEntries {
    type Memory = Native;
    /// Padded, so that finding the library's lock reads no line that a holder writes.
    type Lock = CachePadded<LockPlugin>;

    const ABOUT: About = About::PLUGIN;
    const COUNTS_WAITS: bool = false;
}

impl EntryLock<Native> for CachePadded<LockPlugin> {
    fn new(context: &Context) -> Self {
        <LockPlugin as Mutex>::new(context).into()
    }

    fn lines_allocated(threads: usize) -> usize {
        LockPlugin::lines_allocated(threads)
    }

    #[inline(always)]
    fn guard<R: Send>(
        &self,
        client: &mut Client<Native>,
        marked: bool,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        match marked {
            true => self.with_marked(&mut client.thread, section),
            false => self.with(&mut client.thread, section),
        }
    }
}
