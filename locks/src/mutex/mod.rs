//! Mutual exclusion, one algorithm a file.

pub mod anderson;
pub mod backoff;
pub mod cc_synch;
pub mod clh;
pub mod cna;
pub mod cohort;
pub mod flat_combining;
pub mod futex;
pub mod hemlock;
pub mod hmcs;
mod job;
pub mod lwlock;
pub mod malthusian;
pub mod mcs;
mod node_table;
pub mod none;
pub mod parking_lot;
pub mod pthread;
pub mod qspinlock;
mod queue;
pub mod reciprocating;
pub mod s_lock;
pub mod standard;
pub mod tas;
pub mod ticket;
pub mod ticket_backoff;
mod traits;
pub mod ttas;
pub mod twa;
pub mod user;

pub use traits::{Mutex, Split};

use contend_round::Knob;

/// The holds in a row that every NUMA-aware lock allows one node. Throughput rises with it as
/// fairness falls, so locks can be compared only at the same value.
pub const NUMA_BATCH: Knob =
    Knob::count("batch", 64, 1..=1 << 30, "the most holds in a row for one NUMA node");
