//! The standard library's reader-writer lock: two futex words, preferring writers.

super::guarded!(
    std::sync::RwLock<()>,
    "std",
    "Rust's std::sync::RwLock: prefers writers, sleeps on a futex",
    super::unpoisoned
);
