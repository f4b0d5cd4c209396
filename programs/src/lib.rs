//! Real programs: recording their locks, profiling them, and driving PostgreSQL with pgbench.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod inspect;
pub mod launch;
pub mod pgbench;
pub mod profile;
pub mod record;
pub mod trial;
