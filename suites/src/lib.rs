//! The workload of each suite, which joins algorithms to the harness, and the one
//! list of contenders.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod added;
pub mod catcache;
mod catcache_clock;
pub mod clog;
pub mod commit;
pub mod common;
pub mod counter;
mod data;
pub mod entry;
pub mod freelist;
pub mod list;
pub mod lockmgr;
mod log;
mod log_file;
pub mod mutex;
pub mod pgss;
pub mod plugin;
mod pool;
pub mod postgres;
pub mod relbuffers;
pub mod rwlock;
mod section;
pub mod variant;
mod wait_stats;
pub mod walinsert;

pub use added::{Added, set_section, suite_named, with_plugins};
pub use list::catalog;
pub use section::Closures;
