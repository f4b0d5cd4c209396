//! Slices whose contents are known, for tests.

use contend_round::Done;
use contend_round::slice::Slice;

/// A throughput slice in which each of `threads` did `ops`, and nothing was observed.
pub fn slice(window_ns: f64, threads: usize, ops: u64) -> Slice {
    Slice { window_ns, done: vec![Done { ops, writes: 0 }; threads], ..Slice::default() }
}
