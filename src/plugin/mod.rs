//! A user's lock in a shared library, with the interface of `include/contend.h`.

mod inspect;
mod library;
mod lock;
mod symbols;

pub use inspect::{Inspected, Offer};
pub use lock::{Plugin, call_cost_ns};
