//! The buffer manager: headers, the partitioned mapping from tags to buffers, and
//! replacement. Nothing is ever dirty, and a page's contents are one word.

mod header;
mod mapping;
mod pool;
mod relations;
mod session;
mod strategy;
mod tag;

pub use pool::{BYTES_PER_BUFFER, Dropping, Pool};
pub use session::Session;
pub use strategy::{Feeder, Victims};
pub use tag::{Tag, tag};
