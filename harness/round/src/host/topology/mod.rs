//! The machine's CPUs, and what they share.

mod cpus;
mod kinds;
mod load;
mod placement;

pub(crate) use load::{memory_node_for, reload};
pub use placement::Placement;

pub use cpus::Topology;
pub use cpus::count_distinct;
