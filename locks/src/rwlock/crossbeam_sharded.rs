//! Crossbeam's `ShardedLock`: eight of std's locks, of which a reader takes one and a
//! writer all.
//!
//! It allocates its shards itself, so they are not on the node chosen for shared state.

super::guarded!(
    crossbeam::sync::ShardedLock<()>,
    "crossbeam-sharded",
    "crossbeam's ShardedLock: a reader takes one of 8 locks, a writer all",
    super::unpoisoned
);
