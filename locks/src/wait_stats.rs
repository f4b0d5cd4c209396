//! The counts of waiting that an algorithm may keep for each thread.

/// How a thread has waited so far, as PostgreSQL's `LWLOCK_STATS` counts it.
#[derive(Clone, Copy, Default)]
pub struct WaitStats {
    /// Turns of a spin.
    pub spins: u64,
    /// Timed sleeps, after spinning in vain.
    pub delays: u64,
    /// Waits on its semaphore.
    pub blocks: u64,
}
