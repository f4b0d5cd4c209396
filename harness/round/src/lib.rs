//! One round: the host, the workers that run every contender of a point, their pacer, and their
//! window. It knows no particular lock.
//!
//! It lies below `measure`, since a plan's contenders must say how they are built, whereas a round
//! needs nothing of a plan but plain-data orders.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

#[cfg(not(target_os = "linux"))]
compile_error!("contend runs on Linux only");

mod allocations;
pub mod arrivals;
mod catalog;
mod clocks;
pub mod controller;
pub mod distribution;
mod duration_file;
mod handoff;
pub mod host;
mod instance;
mod last_holder;
mod latency;
pub mod metering;
pub mod observed;
mod observer;
pub mod orders;
mod other_programs;
mod pacer;
mod parameter;
mod phase;
mod plugin_file;
pub mod remedy;
mod section;
pub mod seed;
pub mod shape;
pub mod slice;
mod tuning;
mod window;
pub mod worker;
mod workers;
pub mod workload;

pub use allocations::{ALLOCATIONS_VARIABLE, Allocation};
pub use catalog::{Contender, Experiment, Metric, Pace, Per, Suite};
pub use host::activity::mark_waiting;
pub use host::counters::sampler::WaitSamples;
pub use host::counters::{
    counts_per_instruction, explain_refusal, probe_events, raise_descriptor_limit,
    transfers_per_turn,
};
pub use host::cpu_times::{CpuTime, cpu_times_during};
pub use host::doctor::{diagnose, host_warnings, latency_matrix, share_as_the_kernel_says};
pub use host::draws::Draws;
pub use host::finding::{Finding, Severity};
pub use host::habits::CpuHabits;
pub use host::resources::{available_memory, descriptor_limit};
pub use host::scheduler::ask_for_prompt_wake_ups;
pub use host::timer;
pub use host::topology::{Placement, Topology};
pub use host::work::{Calibration, Work};
pub use instance::{Instance, instantiate};
pub use last_holder::LastHolder;
pub use metering::give_way;
pub use pacer::Pacer;
pub use parameter::{Kind, Parameter};
pub use phase::{draining, set_draining, window_is_open};
pub use plugin_file::PluginFile;
pub use section::{Section, SectionCode, SectionSource};
pub use tuning::{Knob, KnobUnit, Tuning};
pub use workload::{
    Done, HELD_ASLEEP_NS, HELD_BUSY_NS, KERNEL_NS, Probe, Role, Setup, Unobserved, Workload,
    give_up,
};
