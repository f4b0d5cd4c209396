//! One round: the workers that run every contender of a point, their pacer, and their window.

pub(crate) mod allocations;
pub(crate) mod arrivals;
pub(crate) mod clocks;
pub(crate) mod controller;
pub(crate) mod distribution;
mod handoff;
pub(crate) mod instance;
pub(crate) mod last_holder;
mod latency;
pub(crate) mod metering;
pub(crate) mod observed;
mod observer;
pub(crate) mod orders;
mod other_programs;
pub(crate) mod pacer;
pub(crate) mod phase;
pub(crate) mod plugin_file;
pub(crate) mod section;
pub(crate) mod seed;
pub(crate) mod slice;
pub(crate) mod tuning;
mod window;
pub(crate) mod worker;
mod workers;
pub(crate) mod workload;
