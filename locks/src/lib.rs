//! The algorithms, one a file, and the [`memory`] that they are written against. They know no workload.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

pub mod about;
pub mod commit;
pub mod counter;
pub mod memory;
pub mod mutex;
pub mod postgres;
pub mod rwlock;
pub mod switch;
pub mod wait_stats;
