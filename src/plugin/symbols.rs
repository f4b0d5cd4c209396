//! The names that a plugin exports.

pub(super) const REQUIRED: [&str; 4] =
    ["contend_lock_size", "contend_lock_init", "contend_lock_acquire", "contend_lock_release"];
pub(super) const SHARED: [&str; 2] = ["contend_lock_acquire_shared", "contend_lock_release_shared"];
pub(super) const NODE_SIZE: &str = "contend_node_size";
