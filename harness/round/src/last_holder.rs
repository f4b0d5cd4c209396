//! A mark, beside a lock's data, of who held the lock last.

use contend_results::{Cpu, Distance};
use crossbeam::utils::CachePadded;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The low bits of a [`LastHolder`], which hold a worker's index plus one. The rest are the time
/// of its release.
const HOLDER_BITS: u32 = 16;

/// Remembers a lock's last holder. It belongs on a line that the holder writes anyway.
#[derive(Default)]
pub struct LastHolder(AtomicU64);

/// When a lock last left each socket. Sockets beyond the table's length share its entries.
static DEPARTURES: [CachePadded<AtomicU64>; 64] =
    [const { CachePadded::new(AtomicU64::new(0)) }; 64];

thread_local! {
    /// The worker that this thread is, plus one. A delegated section runs on the
    /// combiner's thread, and it is the combiner that holds the lock.
    static HOLDER: Cell<u64> = const { Cell::new(0) };
}

/// Says that the calling thread is worker number `index`.
pub(super) fn identify(index: usize) {
    HOLDER.set(index as u64 + 1);
}

// Relaxed throughout: only the lock's holder touches the mark.
impl Clone for LastHolder {
    fn clone(&self) -> Self {
        LastHolder(self.0.load(Relaxed).into())
    }
}

impl LastHolder {
    /// If another worker held the lock last, gives how far away it is and when it released.
    #[inline(always)]
    pub(super) fn other(&self, cpus: &[Cpu]) -> Option<(Distance, u64)> {
        let word = self.0.load(Relaxed);
        let (last, us) = (word % (1 << HOLDER_BITS), HOLDER.get());
        if last == us {
            return None;
        }
        let cpu = |holder: u64| cpus.get((holder as usize).wrapping_sub(1));
        Some((Distance::between(cpu(last)?, cpu(us)?), word >> HOLDER_BITS))
    }

    /// Notes that the lock has left its last holder's socket for the calling worker's, and gives the
    /// time at which it left that one.
    pub(super) fn change_sockets(&self, cpus: &[Cpu]) -> u64 {
        let word = self.0.load(Relaxed);
        let departure =
            |holder: u64| &DEPARTURES[cpus[holder as usize - 1].socket % DEPARTURES.len()];
        departure(word % (1 << HOLDER_BITS)).store(word >> HOLDER_BITS, Relaxed);
        departure(HOLDER.get()).load(Relaxed)
    }

    /// Marks the calling worker as the last holder, which released at `now_ns`.
    #[inline(always)]
    pub(super) fn mark(&self, now_ns: u64) {
        self.0.store(now_ns << HOLDER_BITS | HOLDER.get(), Relaxed);
    }
}
