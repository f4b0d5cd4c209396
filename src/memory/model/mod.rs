//! A deterministic model of cache coherence, on which the same algorithms run.
//!
//! Each thread is a coroutine under a discrete-event scheduler. Words lie where they
//! would on the real machine, and each access asks for its 64-byte line. Time exists
//! only to order events: the model says which lines move, not how fast a lock is.

mod coherence;
mod machine;
mod names;
mod words;

pub use coherence::{Rules, Traffic};
#[cfg(test)]
pub use machine::Update;
pub use machine::{ModelFault, TrafficCount, count_traffic, first_wait, progress, run, tick};
pub use names::LineTraffic;
pub use words::Model;
