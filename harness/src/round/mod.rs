//! One round: the workers that run every contender of a point, and their window.

pub(crate) mod allocations;
pub(crate) mod controller;
pub(crate) mod distribution;
pub(crate) mod handoff;
pub(crate) mod instance;
pub(crate) mod latency;
pub(crate) mod observed;
pub(crate) mod pacer;
pub(crate) mod slice;
pub(crate) mod window;
pub(crate) mod workload;
