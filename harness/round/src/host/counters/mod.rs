//! Per-thread counters: perf events where the host allows them, and the scheduler's
//! own accounts everywhere.

mod event;
mod findings;
mod group;
mod known;
mod meter;
mod plan;
mod pmu;
mod probe;
mod proof;
pub mod sampler;
mod spelling;
mod table;

pub use event::Event;
pub use findings::explain_refusal;
pub use known::{counts_per_instruction, probe_events, transfers_per_turn};
pub use meter::{Counts, Meter, TASK_CLOCK_NS};
pub use plan::CounterPlan;
pub use plan::raise_descriptor_limit;
pub(crate) use probe::Probed;
pub use spelling::parse_events;
pub use table::total::{cross_socket_transfers_per_op, transfers_per_op};
