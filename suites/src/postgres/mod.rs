//! PostgreSQL's shared structures, as of release 15 unless said otherwise. The
//! protocols and constants are PostgreSQL's; threads stand in for its processes.

pub mod buffers;
pub mod catcache;
pub mod clog;
pub mod lockmgr;
pub mod slru;
pub mod statements;
pub mod wal;

use contend_round::Probe;

/// Tells the sampling pass that a wait is over. An operation that takes many locks would
/// otherwise count as waiting from the first that it found taken until its end.
#[inline(always)]
fn end_wait<P: Probe>(probe: &mut P) {
    if P::SAMPLED {
        probe.request();
    }
}

/// MurmurHash3's finaliser, with which the server hashes integers.
#[inline(always)]
fn murmur(key: u64) -> u64 {
    let key = (key ^ (key >> 33)).wrapping_mul(0xFF51_AFD7_ED55_8CCD);
    let key = (key ^ (key >> 33)).wrapping_mul(0xC4CE_B9FE_1A85_EC53);
    key ^ (key >> 33)
}
