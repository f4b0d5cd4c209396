//! What each thread keeps for the pool.

use contend_locks::memory::{Context, Memory};
use contend_locks::postgres::backend::Backend;
use contend_round::Draws;

/// The state that each thread keeps for the pool.
pub struct Session<M: Memory> {
    pub backend: Backend<M>,
    /// What reading a page takes, once the pool is warm.
    pub io: Option<Draws>,
    pub stats: Stats,
    /// The positions of the clock hand that the thread has claimed, and has yet to visit.
    pub(super) claimed: std::ops::Range<u64>,
}

/// What one [`Session`] has done so far.
#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub misses: u64,
    /// The buffers that were taken as victims, from the freelist or the clock.
    pub victims: u64,
    /// The victims that came from the freelist.
    pub listed: u64,
    /// Buffers that the clock hand visited.
    pub swept: u64,
    /// Under an auditing probe: holds of the strategy's lock and their total time, when the
    /// freelist served and when it did not.
    pub holds: [(u64, u64); 2],
    /// Whether a buffer held another page than it should.
    pub wrong_page: bool,
}

impl<M: Memory> Session<M> {
    pub fn new(context: &Context, io: Option<Draws>) -> Self {
        Session { backend: Backend::new(context), io, stats: Stats::default(), claimed: 0..0 }
    }
}
