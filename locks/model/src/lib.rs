//! A deterministic model of cache coherence, on which the same algorithms run.
//!
//! Each thread is a coroutine under a discrete-event scheduler. Words lie where they
//! would on the real machine, and each access asks for its 64-byte line. Time exists
//! only to order events: the model says which lines move, not how fast a lock is.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod coherence;
mod machine;
mod names;
pub mod simulate;
mod words;

pub use coherence::{Rules, Traffic};
pub use machine::{
    ModelFault, TrafficCount, Update, count_traffic, first_wait, progress, run, tick,
};
pub use names::LineTraffic;
pub use words::Model;
