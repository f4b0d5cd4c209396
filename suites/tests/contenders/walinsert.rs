//! Runs `walinsert` under loom, where a page has room for 40 bytes of records and there are two
//! insertion locks.

use super::{explore_seeds, params};
use crate::loom_memory::{Bug, Loom, plant};
use contend_suites::postgres::wal::Design;
use contend_suites::variant::{On, Variant};
use contend_suites::walinsert::{LockFree8, Spinlock8, WalInsertWorkload};

/// Explores threads that insert as many records as `cast` says, into two buffers.
fn explore<V: Variant<Design>>(record: f64, commits: f64, cast: &'static [u64]) {
    let changes = [("record", record), ("commits", commits), ("wal_buffers", 2.0), ("think", 0.0)];
    explore_seeds::<WalInsertWorkload<On<V, Loom>>>(
        &params("walinsert", &changes),
        [0, 1, 2],
        cast,
    );
}

#[test]
fn a_commit_waits_for_earlier_insertions() {
    explore::<Spinlock8>(32.0, 100.0, &[1, 1]);
    explore::<LockFree8>(32.0, 100.0, &[1, 1]);
}

#[test]
fn inserters_that_fill_the_buffers_write_old_pages_without_deadlock() {
    explore::<Spinlock8>(56.0, 0.0, &[1, 1]);
    explore::<LockFree8>(56.0, 0.0, &[1, 1]);
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_writer_that_is_never_told_of_progress_is_found() {
    plant(Bug::DroppedWakeUps);
    explore::<Spinlock8>(32.0, 100.0, &[1, 1]);
}
