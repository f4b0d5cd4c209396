//! The measuring machinery inside `contend`: topology and placement, rounds and
//! workers, counters, statistics and the result format. It knows no particular lock.
//!
//! **This crate is not an interface.** Its items are visible only so that the
//! `contend` crate, which pins its exact version, can use them. Depend on that.
//!
//! Its layers are `results`, `host`, `round`, `plan` and `measure`, and each uses only those
//! before it. A [`Request`] becomes a [`Plan`]; `measure` runs each of its points as a series
//! of child processes, each of which calls [`serve_round`]; and their slices are
//! summarised into a [`results::Run`].

#![doc(hidden)]

#[cfg(not(target_os = "linux"))]
compile_error!("contend runs on Linux only");

mod error;
pub mod files;
mod host;
pub mod input;
pub mod limits;
mod measure;
mod plan;
pub mod results;
mod round;

pub use error::{Error, Result};
pub use host::activity::mark_waiting;
pub use host::counters::sampler::WaitSamples;
pub use host::counters::{counts_per_instruction, transfers_per_turn};
pub use host::counters::{explain_refusal, raise_descriptor_limit};
pub use host::cpu_times::{CpuTime, cpu_times_during};
pub use host::doctor::{diagnose, host_warnings, latency_matrix};
pub use host::draws::Draws;
pub use host::finding::{Finding, Severity};
pub use host::resources::{available_memory, descriptor_limit};
pub use host::timer;
pub use host::topology::{Placement, Topology};
pub use host::work::Work;
pub use measure::child::serve_round;
pub use measure::protocol::ROUND_ARGUMENT;
pub use measure::run::{Watcher, measure};
pub use measure::stopwatch::{Cost, Stopwatch};
pub use measure::warnings::{answer_warnings, is_about_points};
pub use plan::catalog::{Contender, Experiment, Metric, Pace, Per, Suite};
pub use plan::params::{Kind, Parameter};
pub use plan::request::Request;
pub use plan::tune::add_variants;
pub use plan::{Plan, Point};
pub use results::load::{fingerprint, from_stored, load, run_from};
pub use results::stats::{LEAST_ROUNDS, median};
pub use results::store::Store;
pub use results::verdicts::judge;
pub use results::{Build, Cpu, Distance, Params, Value};
pub use round::allocations::{ALLOCATIONS_VARIABLE, Allocation};
pub use round::instance::instantiate;
pub use round::last_holder::LastHolder;
pub use round::metering::give_way;
pub use round::pacer::Pacer;
pub use round::phase::{draining, set_draining, window_is_open};
pub use round::plugin_file::Plugin;
pub use round::section::{Section, SectionCode, SectionSource};
pub use round::tuning::{Knob, Tuning};
pub use round::workload::{
    Done, HELD_ASLEEP_NS, HELD_BUSY_NS, KERNEL_NS, Probe, Role, Setup, Unobserved, Workload,
    give_up,
};
