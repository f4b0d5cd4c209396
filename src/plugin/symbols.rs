//! The names that a plugin exports, as `include/contend.h` declares them.

pub(super) const LOCK: [&str; 4] =
    ["contend_lock_size", "contend_lock_init", "contend_lock_acquire", "contend_lock_release"];
pub(super) const SHARED: [&str; 2] = ["contend_lock_acquire_shared", "contend_lock_release_shared"];
pub(super) const NODE_SIZE: &str = "contend_node_size";
pub(super) const NODE_INIT: &str = "contend_node_init";
pub(super) const TRY: &str = "contend_lock_try_acquire";
pub(super) const TRY_SHARED: &str = "contend_lock_try_acquire_shared";

/// Every name that a plugin may export.
pub(super) fn all() -> impl Iterator<Item = &'static str> {
    [&LOCK[..], &SHARED, &[NODE_SIZE, NODE_INIT, TRY, TRY_SHARED]].concat().into_iter()
}
