//! Plans a run, and measures it. A [`Request`] becomes a [`Plan`]; [`measure`] runs each of its points
//! as a series of child processes, each of which calls [`serve_if_round`]; and their slices are
//! summarised into results.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod agenda;
mod child;
mod counted;
#[cfg(test)]
mod made_up;
mod observing;
mod plan;
mod point;
mod protocol;
mod queueing;
mod refining;
mod resting;
mod run;
mod schedule;
mod source;
mod steadiness;
mod stopwatch;
mod summary;
mod supervise;

pub use child::serve_if_round;
pub use plan::request::Request;
pub use plan::tune::add_variants;
pub use plan::{Plan, Point, Worth};
pub use protocol::{Failure, Round, Script, Turn};
pub use run::{Watcher, measure, measure_from};
pub use source::RoundSource;
pub use stopwatch::{Lap, Stopwatch};
pub use summary::HostFacts;
