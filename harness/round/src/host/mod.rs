//! The machine that measures: its topology, pinned threads, memory, clocks and counters.

pub mod activity;
pub(crate) mod arena;
pub(crate) mod core_latency;
pub mod counters;
pub(crate) mod cpu_times;
pub(crate) mod describe;
pub mod doctor;
pub(crate) mod draws;
pub mod file_system;
pub(crate) mod finding;
pub(crate) mod habits;
pub(crate) mod pin;
pub(crate) mod ping_pong;
pub(crate) mod procfs;
pub mod resources;
pub(crate) mod scheduler;
pub(crate) mod sleep;
pub(crate) mod threads;
pub mod timer;
pub mod topology;
pub(crate) mod work;
