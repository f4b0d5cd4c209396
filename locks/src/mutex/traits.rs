//! What a mutex must offer.

use crate::about::About;
use crate::memory::{Context, Datum, Fields, Memory};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// Runs closures one at a time. A closure, unlike a guard, can be handed to another
/// thread to run, and cannot be leaked with its queue node still linked.
pub trait Mutex: Fields + Send + Sync + 'static {
    /// The machine that the lock runs on.
    type Memory: Memory;
    /// The state that each thread keeps. It serves any lock of this type, one at a time.
    type Handle: Send;

    /// The lock's entry in `contend list`.
    const ABOUT: About;
    /// Whether the lock excludes nobody, so that each thread needs data of its own.
    const SHARES_NOTHING: bool = false;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    /// What each lock allocates besides itself, at most, in padded lines.
    fn lines_allocated(_threads: usize) -> usize {
        1
    }

    /// Makes an unlocked lock.
    fn new(context: &Context) -> Self;

    /// Makes the handle of thread number `thread`, on that thread.
    fn handle(context: &Context, thread: usize) -> Self::Handle;

    /// Runs `section` under the lock. Not reentrant.
    fn with<R: Send>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R + Send) -> R;

    /// Runs `section` under the lock while samples are taken. A library's lock overrides this to
    /// try first, since that is the only way to see it wait.
    #[inline(always)]
    fn with_marked<R: Send>(
        &self,
        handle: &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        self.with(handle, section)
    }

    /// The first of its data, for a lock that lies elsewhere than `self` and has that beside it.
    #[inline(always)]
    fn inline_data(&self) -> Option<&'static Datum<<Self::Memory as Memory>::Cell>> {
        None
    }

    /// How the thread has waited, if this is built on PostgreSQL's locks.
    fn stats(_handle: &Self::Handle) -> Option<WaitStats> {
        None
    }
}

/// A mutex that is entered and left by separate calls, and can be tried, as a `pthread_mutex_t` can.
/// A new one is small, and refers to nothing, so it can stand in for one of those.
pub trait Split: Mutex {
    /// What a holder keeps until it leaves.
    type Held: Copy;

    /// Takes the lock.
    fn enter(&self, handle: &mut Self::Handle) -> Self::Held;

    /// Takes the lock unless somebody holds it or waits for it.
    fn try_enter(&self, handle: &mut Self::Handle) -> Option<Self::Held>;

    /// Releases it, with the `handle` that took it. It touches the lock no more once another may have that.
    fn exit(&self, handle: &mut Self::Handle, held: Self::Held);

    /// Does what [`Mutex::with`] must.
    #[inline(always)]
    fn around<R>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R) -> R {
        let held = self.enter(handle);
        let result = section();
        self.exit(handle, held);
        result
    }
}
