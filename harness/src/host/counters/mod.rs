//! Per-thread counters: perf events where the host allows them, and the scheduler's
//! own accounts everywhere.

mod event;
mod findings;
mod group;
mod meter;
mod plan;
mod pmu;
mod probe;
mod proof;
mod rates;
mod scheduler;
mod spelling;
mod table;

pub(crate) use event::Event;
pub use findings::explain_refusal;
pub(crate) use meter::Meter;
pub(crate) use plan::CounterPlan;
pub use plan::raise_descriptor_limit;
pub(crate) use probe::Probed;
pub(crate) use rates::{Rates, Usage, per_op};
pub(crate) use spelling::parse_events;
