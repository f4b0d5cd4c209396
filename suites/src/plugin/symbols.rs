//! The names that a plugin exports, as `include/contend.h` declares them.

pub(super) const LOCK: [&str; 4] =
    ["contend_lock_size", "contend_lock_init", "contend_lock_acquire", "contend_lock_release"];
pub(super) const SHARED: [&str; 2] = ["contend_lock_acquire_shared", "contend_lock_release_shared"];
pub(super) const NODE_SIZE: &str = "contend_node_size";
pub(super) const NODE_INIT: &str = "contend_node_init";
pub(super) const TRY: &str = "contend_lock_try_acquire";
pub(super) const TRY_SHARED: &str = "contend_lock_try_acquire_shared";
pub(super) const COUNTER: [&str; 4] = [
    "contend_counter_size",
    "contend_counter_init",
    "contend_counter_increment",
    "contend_counter_read",
];
pub(super) const COUNTER_SLACK: &str = "contend_counter_slack";
pub(super) const COMMIT: [&str; 3] =
    ["contend_commit_size", "contend_commit_init", "contend_commit"];
pub(super) const SECTION_SIZE: &str = "contend_section_size";
pub(super) const SECTION_INIT: &str = "contend_section_init";
pub(super) const SECTION_WRITE: &str = "contend_section_write";
pub(super) const SECTION_READ: &str = "contend_section_read";

/// Every name that a plugin may export.
pub(super) fn all() -> impl Iterator<Item = &'static str> {
    let optional = [NODE_SIZE, NODE_INIT, TRY, TRY_SHARED, COUNTER_SLACK];
    let section = [SECTION_SIZE, SECTION_INIT, SECTION_WRITE, SECTION_READ];
    [&LOCK[..], &SHARED, &COUNTER, &COMMIT, &optional, &section].concat().into_iter()
}
