//! A user's lock in a shared library, with the interface of `include/contend.h`.

mod inspect;
mod lock;
mod symbols;

pub use inspect::{Inspected, inspect};
pub use lock::{Plugin, call_cost_ns};
