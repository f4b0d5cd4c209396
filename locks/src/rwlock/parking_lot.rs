//! The `parking_lot` crate's reader-writer lock: one word, with its queue in a global table.

super::guarded!(
    parking_lot::RwLock<()>,
    "parking_lot",
    "parking_lot::RwLock: a waiting writer stops new readers",
    std::convert::identity
);
