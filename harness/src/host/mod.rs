//! The machine that measures: its topology, pinned threads, memory, clocks and counters.

pub(crate) mod activity;
pub(crate) mod arena;
pub(crate) mod core_latency;
pub(crate) mod counters;
pub(crate) mod cpu_times;
pub(crate) mod describe;
pub(crate) mod doctor;
pub(crate) mod draws;
pub(crate) mod finding;
pub(crate) mod pin;
pub(crate) mod ping_pong;
pub(crate) mod procfs;
pub(crate) mod resources;
pub(crate) mod scheduler;
pub(crate) mod sleep;
pub(crate) mod threads;
pub mod timer;
pub(crate) mod topology;
pub(crate) mod work;
